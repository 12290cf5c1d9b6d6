#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "device/opencl/copy_pool.hpp"
#include "job/job.hpp"
#include "kernel/analysis/analysis.hpp"

namespace pdlb::train {

/// Gives the contents that another job publishes.
using FindPublished = std::function<std::shared_ptr<const Source>(const std::shared_ptr<SharedData>&)>;

/// The job standing alone: it loads each input itself, and publishes, checks and saves nothing.
JobSpec detached_job(JobSpec job, const FindPublished& find_published);

/// A job as a library user would write it: its inputs and results lie in ordinary host memory.
class BorrowingJob {
public:
    /// `job` is detached. `analysis` may be null.
    BorrowingJob(JobSpec job, const kernel::ProgramAnalysis* analysis, device::CopyPool& copy_pool);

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
    device::CopyPool& copy_pool_;
    std::vector<Array> arrays_;
};

}  // namespace pdlb::train
