#pragma once

#include <memory>
#include <thread>

#include "device/opencl/copy_pool.hpp"
#include "worker/protocol.hpp"

namespace pdlb::worker {

/// A client's thread, which copies between its own memory and a worker's SharedStaging when that asks.
class ClientCopier {
public:
    /// `staging` is as `map_shared_staging` gives it. Throws std::system_error if no thread can start.
    ClientCopier(std::shared_ptr<std::byte> staging, Descriptor socket, device::CopyPool& copy_pool);
    /// It makes no copy afterwards.
    ~ClientCopier();

    /// Call it before a job is sent, and after its end has come. Sockets already order those with the job's copies, but
    /// C++'s memory model and ThreadSanitizer cannot see that.
    static void order_with_copies();

private:
    void serve() const;
    bool copy(const CopyRequest& request) const;

    const std::shared_ptr<std::byte> staging_;
    const Descriptor socket_;
    device::CopyPool& copy_pool_;
    std::thread thread_;
};

}  // namespace pdlb::worker
