#include "runtime/parallel_builds.hpp"

#include <algorithm>

#include "support/log.hpp"

namespace pdlb::runtime {

void ParallelBuilds::review(std::size_t taken) {
    constexpr std::size_t most_counted = 64;
    if (has_failed_) return;
    const auto needs_compiler = [&](const BuildOrder& order) {
        const auto program = order.program.lock();
        return program && device_.needs_compiler(*program, order.is_analyzed);
    };
    const auto waiting =
        std::size_t(std::ranges::count_if(dispatcher_.next_builds(index_, most_counted), needs_compiler));
    const DeviceInfo& info = dispatcher_.machine().devices[index_];
    const std::size_t wanted = device::compile_servers_for(waiting + taken, info, dispatcher_.machine().cores);
    std::erase_if(threads_, [](const std::future<void>& thread) {
        return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    try {
        while (threads_.size() < wanted) {
            auto server = std::make_unique<device::CompilerPool::Member>(device_.compilers(), info);
            threads_.push_back(std::async(std::launch::async, &ParallelBuilds::build_with, this, std::move(server)));
        }
    } catch (const std::exception& error) {
        PDLB_LOG(info, "build", "a compile server cannot be started: {}", error.what());
        has_failed_ = true;
    }
}

void ParallelBuilds::build_with(std::unique_ptr<device::CompilerPool::Member> server) {
    mark_executor_thread();
    const bool is_open = server->join();
    PDLB_LOG(info, "build", "a compile server {} {}", is_open ? "has opened" : "cannot open",
             dispatcher_.machine().devices[index_].id);
    if (!is_open) has_failed_ = true;
    while (const std::optional<BuildOrder> order = is_open ? dispatcher_.take_build(index_) : std::nullopt) {
        if (const auto program = order->program.lock()) device_.build(*program, order->is_analyzed);
    }
}

}  // namespace pdlb::runtime
