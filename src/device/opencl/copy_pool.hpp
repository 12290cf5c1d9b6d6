#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "job/buffer.hpp"

namespace pdlb::device {

/// Gives whole pages of memory, or null.
using PageSource = std::function<std::shared_ptr<std::byte>(std::size_t size)>;

/// Threads that help with large copies, since one thread cannot fill a GPU's link. They join in only while fewer than
/// `threads` are copying, callers included, so a machine whose lanes are all busy is left alone.
class CopyPool {
public:
    explicit CopyPool(unsigned threads) : limit_(threads) {}
    ~CopyPool();

    using Piece = std::function<void(std::size_t start, std::size_t size)>;

    /// Calls `piece` for ranges that together make up `size` bytes. Like all here, it is safe from any thread.
    void share_out(std::size_t size, const Piece& piece);
    /// As `source.read`.
    void read(const Source& source, std::size_t offset, std::span<std::byte> out);
    /// As `memory.write`.
    void write(ForeignMemory& memory, std::byte* address, std::span<const std::byte> bytes);
    /// Faults in large untouched memory before many small `read`s, whose threads would contend for each page.
    void make_pages(std::span<std::byte> memory);

private:
    struct Copy;

    void help();
    Copy* copy_in_need() const;
    void wait_for_copy(std::unique_lock<std::mutex>& lock);

    const unsigned limit_;
    std::mutex mutex_;
    std::condition_variable wanted_;
    std::condition_variable helper_left_;
    std::vector<Copy*> copies_;
    std::atomic<unsigned> copying_ = 0;
    std::atomic<std::size_t> copies_begun_ = 0;
    std::size_t spinning_ = 0;  // Helpers that will see the next copy without being woken.
    bool closing_ = false;
    std::vector<std::thread> helpers_;  // Started on first need.
};

}  // namespace pdlb::device
