#include "device/opencl/compiler_pool.hpp"

#include <algorithm>

namespace pdlb::device {

std::size_t compile_servers_for(std::size_t programs, const DeviceInfo& device, unsigned cores) {
    // A server's context takes up to 0.5 GiB, which must fit in the part of a card that jobs do not get.
    constexpr std::size_t memory_for_each = std::size_t{4} << 30U;
    const bool is_nvidia = device.is_nvidia();
    if (!is_nvidia && device.platform != pocl_platform) return 0;
    // NVIDIA's driver takes as long to start as to compile five small programs, and its contexts open one at a time.
    const std::size_t programs_for_each = is_nvidia ? 5 : 2;
    const std::size_t compilers = std::max<std::size_t>(programs / programs_for_each, 1);
    return std::min({compilers - 1, std::size_t{cores / 2}, device.memory_bytes / memory_for_each});
}

CompilerPool::Member::Member(CompilerPool& pool, const DeviceInfo& device) : pool_(pool), server_(device) {
    const std::lock_guard lock(pool_.mutex_);
    ++pool_.members_;
}

CompilerPool::Member::~Member() {
    std::unique_lock lock(pool_.mutex_);
    pool_.changed_.wait(lock, [&] { return !pool_.busy_.contains(&server_); });
    pool_.idle_.erase(&server_);
    --pool_.members_;
    pool_.changed_.notify_all();
}

bool CompilerPool::Member::join() {
    if (!server_.wait_until_open()) return false;
    const std::lock_guard lock(pool_.mutex_);
    pool_.idle_.insert(&server_);
    pool_.changed_.notify_all();
    return true;
}

CompilerPool::Turn::Turn(CompilerPool& pool) : pool_(pool) {
    std::unique_lock lock(pool_.mutex_);
    pool_.changed_.wait(lock, [&] { return pool_.members_ == 0 || pool_.own_compiles_ == 0 || !pool_.idle_.empty(); });
    if (pool_.idle_.empty()) {
        ++pool_.own_compiles_;
    } else {
        server_ = *pool_.busy_.insert(pool_.idle_.extract(pool_.idle_.begin())).position;
    }
}

CompilerPool::Turn::~Turn() {
    const std::lock_guard lock(pool_.mutex_);
    if (server_ == nullptr) {
        --pool_.own_compiles_;
    } else {
        pool_.busy_.erase(server_);
        if (!server_->has_ended()) pool_.idle_.insert(server_);
    }
    pool_.changed_.notify_all();
}

}  // namespace pdlb::device
