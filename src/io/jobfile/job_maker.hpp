#pragma once

#include <memory>
#include <span>
#include <vector>

#include "io/jobfile/job_file.hpp"
#include "io/jobfile/prepared_job.hpp"

namespace pdlb::io {

/// Makes a job file's entries into jobs, each when it is needed. Jobs from one maker share their programs and their
/// read-only inputs. For one thread at a time; the jobs may outlive it.
class JobMaker {
public:
    /// Only the file's path and options are looked at.
    explicit JobMaker(const JobFile& file);
    ~JobMaker();

    /// `upstream` has one product for each of `entry.from`. Throws Error for whatever is wrong with this one job.
    PreparedJob make(const JobEntry& entry, std::span<const Product> upstream = {});
    /// Those that can be worked out, for a job that cannot be made.
    std::vector<NamedValue> parameters(const JobEntry& entry);

private:
    class State;
    std::unique_ptr<State> state_;
};

/// A job that fails with `error` when it is run, so that the jobs which need it are skipped.
JobSpec failing_job(std::string name, std::string error);

}  // namespace pdlb::io
