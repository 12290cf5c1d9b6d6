#include "runtime/job_handle.hpp"

#include <fmt/core.h>

namespace pdlb::runtime {

void SubmittedJob::announce_end() {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    ended_.notify_all();
}

const Outcome& SubmittedJob::wait() const {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [&] { return has_ended_; });
    return outcome;
}

bool SubmittedJob::has_ended() const {
    const std::lock_guard lock(mutex_);
    return has_ended_;
}

JobHandle ended_job(std::string name, Status status) {
    auto job = std::make_shared<SubmittedJob>(std::move(name));
    job->outcome.status = status;
    job->announce_end();
    return job;
}

std::string explain_skip(const std::string& needed_job, Status status) {
    const bool failed = status == Status::failed || status == Status::timeout;
    return fmt::format("it needs job '{}', which {}{}", needed_job, failed ? "" : "was ",
                       to_string(failed ? Status::failed : status));
}

}  // namespace pdlb::runtime
