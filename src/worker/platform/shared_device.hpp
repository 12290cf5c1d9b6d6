#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "device/opencl/transfer_queue.hpp"
#include "predict/history.hpp"
#include "runtime/program_catalog.hpp"

namespace pdlb::worker::platform {

/// A worker's open device, and all else that its sessions share. Safe from any thread.
class SharedDevice {
public:
    /// From now on, what the process prints to stdout is kept for `take_printed`. Throws Error.
    explicit SharedDevice(const device::FoundDevice& found);

    device::DeviceContext& context() const { return device_.context(); }
    const Home& home() const { return home_; }

    /// The program as the device compiles it. It waits for the analysis, and holds up no other program's.
    std::shared_ptr<const runtime::DeviceProgram> know(const std::shared_ptr<const ProgramSource>& program);

    /// Throws device::Refusal.
    std::shared_ptr<device::BuiltProgram> build(const ProgramSource& source) const {
        return context().programs.get(source, false, device::ProgramCache::Saving::when_it_pays);
    }

    /// Queues are reused, since pinning their memory is slow.
    std::unique_ptr<device::TransferQueue> borrow_queue();
    void give_back(std::unique_ptr<device::TransferQueue> queue);
    void trim_spare_memory();

    /// Held from the launch of a kernel that may print until its text has been taken.
    std::mutex printing;
    std::string take_printed();

    /// Saves what tuning has learned.
    void close() { device_.end_tuning(); }

private:
    struct Known {
        std::once_flag once;
        std::shared_ptr<const runtime::KnownProgram> program;
    };

    const Home home_ = Home::from_environment();
    predict::History history_;
    device::CopyPool copy_pool_;
    device::Device device_;
    std::mutex mutex_;
    std::map<Digest, std::shared_ptr<Known>> known_;
    std::vector<std::unique_ptr<device::TransferQueue>> spare_queues_;
};

}  // namespace pdlb::worker::platform
