#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "io/jobfile/job_file.hpp"
#include "job/profile.hpp"
#include "kernel/analysis/analysis.hpp"

namespace pdlb::bench {

struct HostJob {
    JobSpec spec;  ///< Each buffer is Borrowed, or Filled if it never leaves the device.
    JobProfile profile;
    std::shared_ptr<const kernel::ProgramAnalysis> analysis;
};

/// A job file's jobs with their data in ordinary host memory, as a program that calls the library has it. Every
/// contender runs these same jobs on this same memory.
class HostPool {
public:
    /// Throws InputError for jobs that depend on each other or swap buffers, which the baselines cannot run.
    explicit HostPool(const io::JobFile& file);

    const std::vector<HostJob>& jobs() const { return jobs_; }
    /// The smallest job of each program: running these builds every kernel.
    std::vector<const HostJob*> smallest_jobs() const;

    /// Before a run: restores the inputs that jobs change, and overwrites the results with nonsense.
    void reset();
    /// After a run: throws Error unless the results agree, within rounding, with those of the first run checked.
    void check(const std::string& contender);

private:
    struct Result {
        std::string name;
        Scalar scalar;
        std::span<std::byte> bytes;
        std::vector<std::byte> initial;  // Empty unless it is an input too.
        std::vector<std::byte> expected;
    };

    void borrow_buffers(JobSpec& job);

    std::vector<HostJob> jobs_;
    std::vector<std::vector<std::byte>> memory_;
    std::vector<Result> results_;
    std::string reference_;
};

}  // namespace pdlb::bench
