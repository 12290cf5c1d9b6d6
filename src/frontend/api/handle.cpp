#include "frontend/api/handle.hpp"

#include <fmt/core.h>

#include <chrono>
#include <deque>

#include "frontend/api/boundary.hpp"
#include "frontend/api/job_log.hpp"

namespace pdlb::api {
namespace {

static_assert(int(Status::done) == PDLB_DONE && int(Status::failed) == PDLB_FAILED &&
              int(Status::timeout) == PDLB_TIMEOUT && int(Status::skipped) == PDLB_SKIPPED &&
              int(Status::cancelled) == PDLB_CANCELLED);

/// Longer waits would overflow the clock.
constexpr double forever_s = 1e9;

template <class Condition>
bool wait_up_to(double seconds, std::condition_variable& change, std::unique_lock<std::mutex>& lock,
                const Condition& holds) {
    if (!(seconds > 0)) return holds();
    return change.wait_for(lock, std::chrono::duration<double>(std::min(seconds, forever_s)), holds);
}

}  // namespace

void JobState::describe(const Outcome& outcome) {
    error_ = outcome.error;
    result_ = {.name = name_.c_str(), .status = int(outcome.status), .error = error_.c_str(), .device = ""};
    if (outcome.device) {
        result_.device = pool_->device_ids[*outcome.device].c_str();
        result_.stolen = outcome.stolen ? 1 : 0;
        result_.start_s = outcome.start_s - pool_->opened_s;
        result_.end_s = outcome.end_s - pool_->opened_s;
    }
    for (std::size_t device = 0; device < outcome.predicted.size(); ++device) {
        if (!outcome.predicted[device]) continue;
        predicted_devices_.push_back(pool_->device_ids[device].c_str());
        predicted_s_.push_back(outcome.predicted[device]->total_s());
    }
    result_.predicted_devices = predicted_devices_.data();
    result_.predicted_s = predicted_s_.data();
    result_.predicted_count = predicted_s_.size();
    describe_values();
}

void JobState::describe_values() {
    arrays_.reserve(reported_.size());  // The views must not move.
    for (const auto& [name, layout, bytes] : reported_) {
        auto& [shape, packed, view] = arrays_.emplace_back(Array{layout.scalar_shape()});
        for (std::size_t position = 0; position < layout.size() * layout.type.width; ++position) {
            const std::byte* scalar = &bytes[layout.offset_of(position)];
            packed.insert(packed.end(), scalar, scalar + size_of(layout.type.scalar));
        }
        view = {
            name.c_str(), public_type_of(layout.type.scalar), std::uint32_t(shape.size()), shape.data(), packed.data(),
            packed.size()};
        array_views_.push_back(&view);
    }
    result_.values = array_views_.data();
    result_.value_count = array_views_.size();
}

void JobState::finish(const Outcome& outcome, std::vector<io::NamedArray> values) noexcept {
    reported_ = std::move(values);
    describe(outcome);
    pool_->log->add(name_, outcome);
    if (const auto arrays = std::move(strided)) arrays->close(outcome.status == Status::done);
    std::unique_lock lock(mutex_);
    stage_ = Stage::calling_back;
    calling_back_ = std::this_thread::get_id();
    const std::vector<Callback> callbacks = std::exchange(callbacks_, {});
    const bool is_seen = is_seen_;
    const bool is_done = outcome.status == Status::done;
    const std::shared_ptr<void> released = is_seen || is_done ? std::move(owned) : nullptr;
    lock.unlock();
    if (node && is_seen && !is_done) JobOrder::of_process().note_seen(*node);
    for (const Callback& callback : callbacks) callback(result_);
    lock.lock();
    stage_ = Stage::over;
    called_back_.notify_all();
    lock.unlock();
    if (node) JobOrder::of_process().end(node, outcome.status, name_);
}

std::shared_ptr<void> JobState::note_seen() {
    std::unique_lock lock(mutex_);
    if (std::exchange(is_seen_, true) || stage_ == Stage::unfinished || result_.status == PDLB_DONE) return nullptr;
    std::shared_ptr<void> released = std::move(owned);
    lock.unlock();
    if (node) JobOrder::of_process().note_seen(*node);
    return released;
}

void JobState::on_completion(Callback callback) {
    std::unique_lock lock(mutex_);
    if (stage_ == Stage::unfinished) return callbacks_.push_back(std::move(callback));
    lock.unlock();
    callback(result_);
}

void JobState::wait() const {
    {
        // The thread that finished the job may still be at it, calling back or releasing what the job owns.
        const std::lock_guard lock(mutex_);
        if (calling_back_ == std::this_thread::get_id()) return;
    }
    submitted->wait();
}

bool JobState::wait_for(double seconds) const {
    std::unique_lock lock(mutex_);
    return wait_up_to(seconds, called_back_, lock,
                      [&] { return stage_ == Stage::over || calling_back_ == std::this_thread::get_id(); });
}

bool JobState::cancel() {
    const std::shared_ptr<runtime::Executor> executor = pool_->executor.lock();
    if (!executor || executor->cancel({submitted}) == 0) return false;
    if (node) JobOrder::of_process().note_seen(*node);  // At once, though the job may not have ended yet.
    note_seen();
    return true;
}

}  // namespace pdlb::api

using namespace pdlb;
using namespace pdlb::api;

const char* pdlb_handle_name(const pdlb_handle* handle) {
    return handle != nullptr ? handle->state->name().c_str() : "";
}

int pdlb_handle_get(const pdlb_handle* handle, const pdlb_result** result) {
    const int code = pdlb_handle_peek(handle, result);
    if (code == PDLB_ERROR_JOB) handle->state->note_seen();
    return code;
}

int pdlb_handle_peek(const pdlb_handle* handle, const pdlb_result** result) {
    if (result != nullptr) *result = nullptr;
    return guarded([&]() -> int {
        need_own(handle, "handle")->state->wait();
        const pdlb_result& ended = handle->state->result();
        if (result != nullptr) *result = &ended;
        if (ended.status == PDLB_DONE) return PDLB_OK;
        const std::string message =
            fmt::format("job '{}' {}: {}", ended.name, to_string(pdlb::Status(ended.status)), ended.error);
        return report_error(PDLB_ERROR_JOB, message.c_str());
    });
}

int pdlb_handle_wait_for(const pdlb_handle* handle, double seconds) {
    return guarded([&] {
        if (!need_own(handle, "handle")->state->wait_for(seconds)) return 0;
        handle->state->note_seen();
        return 1;
    });
}

int pdlb_handle_cancel(const pdlb_handle* handle) {
    return guarded([&] { return need_own(handle, "handle")->state->cancel() ? 1 : 0; });
}

int pdlb_handle_on_completion(const pdlb_handle* handle, pdlb_completion_fn* callback, void* user) {
    return guarded([&] {
        need(callback, "callback");
        const std::shared_ptr<JobState> state = need_own(handle, "handle")->state;  // The callback may free the handle.
        state->on_completion([=, seen = state.get()](const pdlb_result& result) {
            const std::shared_ptr<void> owned = seen->note_seen();  // The callback may read it.
            callback(user, &result);
        });
    });
}

void pdlb_handle_destroy(pdlb_handle* handle) {
    if (handle != nullptr && !is_forked_child()) handle->state->wait();
    pdlb_handle_detach(handle);
}

void pdlb_handle_detach(pdlb_handle* handle) {
    if (handle == nullptr || is_forked_child()) return;
    handle->state->note_seen();
    delete handle;
}

struct pdlb_queue {
    /// Shared with the jobs that are watched.
    struct Tags {
        std::mutex mutex;
        std::condition_variable added;
        std::deque<std::uint64_t> ended;
    };
    const std::shared_ptr<Tags> tags = std::make_shared<Tags>();
};

int pdlb_queue_create(pdlb_queue** queue) {
    return creating(queue, [] { return new pdlb_queue; });
}

int pdlb_queue_watch(pdlb_queue* queue, const pdlb_handle* handle, uint64_t tag) {
    return guarded([&] {
        need_own(handle, "handle")
            ->state->on_completion([tag, tags = need_own(queue, "queue")->tags](const pdlb_result&) {
                const std::lock_guard lock(tags->mutex);
                tags->ended.push_back(tag);
                tags->added.notify_one();
            });
    });
}

int pdlb_queue_take(pdlb_queue* queue, double seconds, uint64_t* tag) {
    return guarded([&] {
        need(tag, "tag");
        pdlb_queue::Tags& tags = *need_own(queue, "queue")->tags;
        std::unique_lock lock(tags.mutex);
        if (!wait_up_to(seconds, tags.added, lock, [&] { return !tags.ended.empty(); })) return 0;
        *tag = tags.ended.front();
        tags.ended.pop_front();
        return 1;
    });
}

void pdlb_queue_destroy(pdlb_queue* queue) {
    if (!is_forked_child()) delete queue;
}
