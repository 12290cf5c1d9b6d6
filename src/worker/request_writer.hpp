#pragma once

#include "worker/supervised_job.hpp"

namespace pdlb::worker {

/// Turns jobs into requests for one worker.
class RequestWriter {
public:
    RequestWriter(WorkerId worker, SharedTable& shared) : worker_(worker), shared_(shared) {}

    /// A job that cannot be described gets a request that fails.
    JobRequest request_for(SupervisedJob& job, std::string device);

private:
    StepJobRequest describe_steps(SupervisedJob& job);
    FileJobRequest describe_file_job(const SupervisedJob& job);
    template <class Value>
    Cached<Value> cached(const std::shared_ptr<const void>& thing, const auto& describe);

    WorkerId worker_;
    SharedTable& shared_;
    std::map<std::uintptr_t, std::weak_ptr<const void>> cached_;  // By address.
    std::size_t sweep_at_ = 0;
};

}  // namespace pdlb::worker
