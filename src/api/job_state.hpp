#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "pdlb/result.hpp"
#include "pool/engine.hpp"

namespace pdlb::detail {

/// What handles need of their pool, which they may outlive.
struct PoolLink {
    std::weak_ptr<core::Engine> engine;
    std::vector<std::string> device_ids;
    double opened_s = 0;
};

/// Behind a `JobHandle`.
class JobState {
public:
    using Callback = std::function<void(const JobResult&)>;
    using Values = decltype(JobResult::values);

    JobState(std::shared_ptr<const PoolLink> pool, std::string name) : pool_(std::move(pool)), name_(std::move(name)) {}

    /// The submission's `on_finish`.
    void finish(const core::Outcome& outcome) noexcept;
    void on_completion(Callback callback);
    /// Returns when the job has ended and its callbacks have run, or at once from within those.
    const core::Outcome& wait() const;
    JobResult result_of(const core::Outcome& outcome) const;
    bool cancel() const;

    std::shared_ptr<core::Ticket> ticket;
    std::function<Values()> values;  ///< What a job file's job reports. Set before the job is submitted.

private:
    std::shared_ptr<const PoolLink> pool_;
    std::string name_;
    mutable std::mutex mutex_;
    const core::Outcome* outcome_ = nullptr;  // The ticket's, once the job has ended.
    std::thread::id calling_back_;
    std::vector<Callback> callbacks_;
};

}  // namespace pdlb::detail
