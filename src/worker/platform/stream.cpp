#include "worker/platform/stream.hpp"

#include "support/clock.hpp"

namespace pdlb::worker::platform {
namespace {

constexpr std::size_t commands_in_round = 256;
constexpr double longest_busy_wait_s = 300e-6;

bool has_ended(const cl::Event& event) {
    return event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() <= CL_COMPLETE;
}

}  // namespace

const cl::CommandQueue& Stream::queue() {
    is_busy_ = ends_without_event_ = true;
    return transfers_->queue();
}

device::TransferQueue& Stream::transfers() {
    is_busy_ = true;
    return *transfers_;
}

void Stream::note_event(cl::Event event, OnTime on_time) {
    timed_.push_back({std::move(event), std::move(on_time)});
    ends_without_event_ = false;
}

void Stream::keep(std::shared_ptr<const void> owner) {
    if (is_busy_) kept_.push_back(std::move(owner));
}

void Stream::limit_depth() {
    if (++commands_ % commands_in_round != 0) return;
    transfers_->end_round();
    if (timed_before_last_round_ > 0) transfers_->wait(timed_[timed_before_last_round_ - 1].event);
    take_times(timed_before_last_round_);
    timed_before_last_round_ = timed_.size();
}

void Stream::take_times(std::size_t count) {
    timed_before_last_round_ -= std::min(timed_before_last_round_, count);
    for (; count > 0; --count) {
        const TimedCommand command = std::move(timed_.front());
        timed_.pop_front();
        command.on_time(device::seconds_by_device(command.event));
    }
}

void Stream::take_times() {
    while (!timed_.empty() && has_ended(timed_.front().event)) take_times(1);
}

void Stream::flush() {
    if (is_busy_) transfers_->queue().flush();
}

bool Stream::has_caught_up() {
    if (!is_busy_) return true;
    if (polled_() == nullptr) polled_ = transfers_->fence();
    return has_ended(polled_);
}

void Stream::drain() {
    if (!is_busy_) return;
    Stopwatch watch;
    if (!timed_.empty()) transfers_->wait(timed_.back().event);
    // A GPU's driver ends a short wait sooner than an event does, but keeps a core busy during a long one.
    if (ends_without_event_ && last_wait_s_ > longest_busy_wait_s && context().info.kind == DeviceKind::gpu)
        transfers_->wait(transfers_->fence());
    transfers_->drain();
    last_wait_s_ = watch.lap();
    take_times(timed_.size());
    polled_ = cl::Event();
    kept_.clear();
    commands_ = 0;
    is_busy_ = ends_without_event_ = false;
}

bool Stream::close() {
    if (!transfers_) return true;
    const bool is_usable = !is_busy_ || transfers_->abandon();
    timed_.clear();
    kept_.clear();
    is_busy_ = false;
    device_.give_back(std::move(transfers_));
    return is_usable;
}

}  // namespace pdlb::worker::platform
