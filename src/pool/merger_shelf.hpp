#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>

#include "job/merger.hpp"
#include "opencl/lane.hpp"
#include "pool/dispatcher.hpp"

namespace pdlb::core {

/// Decides which kernels' launches one GPU merges. That takes a program of its own, so it is built only for a kernel
/// that has come in many tiny jobs, and no job waits for it. Safe from any thread.
class MergerShelf {
public:
    explicit MergerShelf(Dispatcher& dispatcher) : dispatcher_(dispatcher) {}

    /// Gives the attempts of a batch those mergers whose programs are built.
    void equip(const Shift& batch, const Device& device, std::span<Attempt> attempts);

private:
    struct Entry {
        std::size_t jobs = 0;
        std::shared_ptr<const Merger> merger;
    };

    std::shared_ptr<const Merger> merger_for(const Work& work, std::size_t jobs, std::size_t device);

    Dispatcher& dispatcher_;
    std::mutex mutex_;
    std::map<std::tuple<Digest, std::string, std::size_t>, Entry> entries_;  // By program, kernel and dimensions.
};

}  // namespace pdlb::core
