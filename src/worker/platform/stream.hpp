#pragma once

#include <cmath>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "worker/platform/calls.hpp"
#include "worker/platform/shared_device.hpp"

namespace pdlb::worker::platform {

/// A session's in-order queue. It knows which commands have ended, and keeps what they use until then.
class Stream {
public:
    using OnTime = std::function<void(std::optional<double> seconds)>;

    explicit Stream(SharedDevice& device) : device_(device), transfers_(device.borrow_queue()) {}
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    ~Stream() { close(); }

    device::DeviceContext& context() const { return device_.context(); }
    /// For a command that is to follow those so far.
    const cl::CommandQueue& queue();
    /// Likewise, for a transfer.
    device::TransferQueue& transfers();
    /// For one that is queued through a reference that was kept.
    void note_transfer() { is_busy_ = true; }

    /// The last command has this event. `on_time` is called once it has ended, in the order of the commands.
    void note_event(cl::Event event, OnTime on_time);
    /// Keeps `owner` until the commands so far have ended.
    void keep(std::shared_ptr<const void> owner);
    /// Call it after each command. It waits if too many are queued, which would pile up in the driver.
    void limit_depth();
    /// Lets the device start on what is queued.
    void flush();
    bool is_idle() const { return !is_busy_; }
    /// Calls back for the commands that have ended. It does not wait.
    void take_times();
    /// Whether the commands have ended that were queued when this was first asked. It does not wait.
    bool has_caught_up();
    /// Waits until all commands have ended, and their data has arrived.
    void drain();
    /// Waits for what still runs, and drops its results. False if the device is lost.
    bool close();

private:
    struct TimedCommand {
        cl::Event event;
        OnTime on_time;
    };

    void take_times(std::size_t count);

    SharedDevice& device_;
    std::unique_ptr<device::TransferQueue> transfers_;
    std::deque<TimedCommand> timed_;
    std::size_t timed_before_last_round_ = 0;
    std::size_t commands_ = 0;  // Since it was drained.
    std::vector<std::shared_ptr<const void>> kept_;
    cl::Event polled_;
    double last_wait_s_ = HUGE_VAL;
    bool is_busy_ = false;
    bool ends_without_event_ = false;
};

}  // namespace pdlb::worker::platform
