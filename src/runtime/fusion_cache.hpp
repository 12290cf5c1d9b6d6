#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>

#include "device/opencl/lane.hpp"
#include "kernel/rewrite/fusion.hpp"
#include "runtime/dispatcher.hpp"

namespace pdlb::runtime {

/// Decides which kernels' launches one GPU fuses. Fusion needs a wrapper program, so that is built only for a kernel
/// that many tiny jobs have used, and no job waits for it. Safe from any thread.
class FusionCache {
public:
    explicit FusionCache(Dispatcher& dispatcher) : dispatcher_(dispatcher) {}

    /// Gives the attempts of a batch their fusions, where the programs are built.
    void equip(const Batch& batch, const device::Device& device, std::span<device::Attempt> attempts);

private:
    struct Entry {
        std::size_t jobs = 0;
        std::shared_ptr<const kernel::Fusion> fusion;
    };

    std::shared_ptr<const kernel::Fusion> fusion_for(const Work& work, std::size_t jobs, std::size_t device);

    Dispatcher& dispatcher_;
    std::mutex mutex_;
    std::map<std::tuple<Digest, std::string, std::size_t>, Entry> entries_;  // By program, kernel and dimensions.
};

}  // namespace pdlb::runtime
