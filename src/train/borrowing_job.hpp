#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "analysis/analysis.hpp"
#include "job/job.hpp"
#include "opencl/copy_crew.hpp"

namespace pdlb::core {

/// Gives the contents that another job publishes.
using FindPublished = std::function<std::shared_ptr<const Source>(const std::shared_ptr<SharedData>&)>;

/// The job standing alone: it loads each input itself, and publishes, checks and saves nothing.
JobSpec detached_job(JobSpec job, const FindPublished& find_published);

/// A job as a library user would write it: its inputs and results lie in ordinary host memory.
class BorrowingJob {
public:
    /// `job` is detached. `analysis` may be null.
    BorrowingJob(JobSpec job, const ProgramAnalysis* analysis, CopyCrew& crew);

    const JobSpec& spec() const { return spec_; }
    /// Puts back the first contents of the buffers that a run overwrites.
    void restore();

private:
    struct Array {
        std::unique_ptr<std::byte, void (*)(void*)> memory;
        std::size_t bytes = 0;
        std::shared_ptr<const Source> source;
        bool overwritten = false;
    };

    JobSpec spec_;
    CopyCrew& crew_;
    std::vector<Array> arrays_;
};

}  // namespace pdlb::core
