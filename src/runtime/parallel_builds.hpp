#pragma once

#include <atomic>
#include <future>
#include <vector>

#include "device/opencl/compiler_pool.hpp"
#include "device/opencl/device.hpp"
#include "runtime/dispatcher.hpp"

namespace pdlb::runtime {

/// Gives a device compile servers while many of its programs wait to be compiled, each with a thread that takes build
/// orders. It belongs to the device's builder, and waits for those threads when it goes.
class ParallelBuilds {
public:
    ParallelBuilds(Dispatcher& dispatcher, std::size_t index, device::Device& device)
        : dispatcher_(dispatcher), index_(index), device_(device) {}

    /// Starts the servers that the orders repay, with the one that the builder has `taken`, if any.
    void review(std::size_t taken = 0);

private:
    void build_with(std::unique_ptr<device::CompilerPool::Member> server);

    Dispatcher& dispatcher_;
    const std::size_t index_;
    device::Device& device_;
    std::atomic<bool> has_failed_ = false;
    std::vector<std::future<void>> threads_;
};

}  // namespace pdlb::runtime
