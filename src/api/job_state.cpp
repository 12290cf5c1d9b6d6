#include "api/job_state.hpp"

#include <fmt/core.h>

namespace pdlb {
namespace detail {

void JobState::finish(const core::Outcome& outcome) noexcept {
    std::unique_lock lock(mutex_);
    outcome_ = &outcome;
    if (callbacks_.empty()) return;
    calling_back_ = std::this_thread::get_id();
    std::vector<Callback> callbacks = std::exchange(callbacks_, {});
    lock.unlock();
    const JobResult result = result_of(outcome);
    for (const Callback& callback : callbacks) callback(result);
    callbacks.clear();  // They may own the handle.
    lock.lock();
    calling_back_ = {};
}

void JobState::on_completion(Callback callback) {
    std::unique_lock lock(mutex_);
    if (outcome_ == nullptr) return callbacks_.push_back(std::move(callback));
    lock.unlock();
    callback(result_of(*outcome_));
}

const core::Outcome& JobState::wait() const {
    {
        const std::lock_guard lock(mutex_);
        if (calling_back_ == std::this_thread::get_id()) return *outcome_;
    }
    return core::wait_for(*ticket);
}

bool JobState::cancel() const {
    const std::shared_ptr<core::Engine> engine = pool_->engine.lock();
    return engine && engine->cancel(ticket);
}

JobResult JobState::result_of(const core::Outcome& outcome) const {
    JobResult result{name_, outcome.status, outcome.error};
    if (outcome.device) {
        result.device = pool_->device_ids[*outcome.device];
        result.stolen = outcome.stolen;
        result.start_s = outcome.start_s - pool_->opened_s;
        result.end_s = outcome.end_s - pool_->opened_s;
    }
    for (std::size_t device = 0; device < outcome.predicted.size(); ++device) {
        if (outcome.predicted[device])
            result.predicted_s[pool_->device_ids[device]] = outcome.predicted[device]->total_s();
    }
    if (values && outcome.status == Status::done) result.values = values();
    return result;
}

}  // namespace detail

JobError::JobError(JobResult result)
    : Error(fmt::format("job '{}' {}: {}", result.name, to_string(result.status), result.error)),
      result_(std::make_shared<const JobResult>(std::move(result))) {}

JobHandle& JobHandle::operator=(JobHandle&& other) noexcept {
    const JobHandle earlier(std::exchange(state_, std::move(other.state_)));  // Waits as it goes.
    return *this;
}

JobHandle::~JobHandle() {
    if (state_) state_->wait();
}

detail::JobState& JobHandle::state() const {
    if (!state_) throw InputError("this handle is empty: it was detached, moved from or never given a job");
    return *state_;
}

JobResult JobHandle::get() const {
    JobResult result = wait();
    if (result.status != Status::done) throw JobError(std::move(result));
    return result;
}

JobResult JobHandle::wait() const {
    return state().result_of(state().wait());
}

bool JobHandle::ready() const {
    return core::has_ended(*state().ticket);
}

bool JobHandle::cancel() const {
    return state().cancel();
}

void JobHandle::on_completion(std::function<void(const JobResult&)> callback) const {
    state().on_completion(std::move(callback));
}

void JobHandle::detach() {
    state_.reset();
}

}  // namespace pdlb
