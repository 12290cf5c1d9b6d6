#pragma once

#include <condition_variable>
#include <mutex>
#include <set>

#include "device/opencl/compile_server.hpp"

namespace pdlb::device {

/// How many compile servers so many programs repay, beside this process's own compiler.
std::size_t compile_servers_for(std::size_t programs, const DeviceInfo& device, unsigned cores);

/// NVIDIA's driver and PoCL compile one program at a time in a process. This shares one device's compiles between that
/// process and its compile servers. Safe from any thread.
class CompilerPool {
public:
    /// A server that belongs to the pool while this object lasts.
    class Member {
    public:
        /// Throws as CompileServer does.
        Member(CompilerPool& pool, const DeviceInfo& device);
        Member(const Member&) = delete;
        Member& operator=(const Member&) = delete;
        /// Waits for its compile, if it has one.
        ~Member();

        /// Waits for the server to open its device, and then offers it to the pool. False if it cannot open it.
        bool join();

    private:
        CompilerPool& pool_;
        CompileServer server_;
    };

    /// The use of the first compiler that is free. If the pool has no member, that is this process's own, at once.
    class Turn {
    public:
        explicit Turn(CompilerPool& pool);
        Turn(const Turn&) = delete;
        Turn& operator=(const Turn&) = delete;
        ~Turn();

        /// Null for this process's own compiler.
        CompileServer* server() const { return server_; }

    private:
        CompilerPool& pool_;
        CompileServer* server_ = nullptr;
    };

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::size_t members_ = 0;
    std::size_t own_compiles_ = 0;
    std::set<CompileServer*> idle_;
    std::set<CompileServer*> busy_;
};

}  // namespace pdlb::device
