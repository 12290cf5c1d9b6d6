#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "worker/protocol.hpp"

namespace pdlb::worker {

/// Staging memory that a worker shares with its client, and the worker's side of the client's copies to and from it.
/// Linux copies between processes at as little as half the speed of a copy within one. Safe from any thread.
class SharedStaging {
public:
    /// `offer` sends the client a `CopyOffer` with the two descriptors.
    explicit SharedStaging(std::function<void(int memory, int socket)> offer) : offer_(std::move(offer)) {}

    /// Null if there is no room, or no such memory can be made.
    std::shared_ptr<std::byte> allocate(std::size_t size);
    /// Has the client make the copy, and waits for that. False if the worker must make it, as when `staged` is small
    /// or lies elsewhere.
    bool copy(CopyRequest::Way way, const std::byte* address, std::span<const std::byte> staged);

private:
    Descriptor take_socket();

    const std::function<void(int, int)> offer_;
    std::mutex mutex_;
    Descriptor file_;
    std::shared_ptr<std::byte> memory_;
    std::size_t used_ = 0;
    std::vector<Descriptor> idle_sockets_;  // Each has a thread of the client's.
    bool is_given_up_ = false;
};

/// Maps all of a file of shared staging memory, which no forked child inherits. Null if it cannot.
std::shared_ptr<std::byte> map_shared_staging(int file);

}  // namespace pdlb::worker
