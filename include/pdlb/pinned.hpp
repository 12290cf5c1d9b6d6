#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

namespace pdlb {

/// An array of a fixed size in host memory that a GPU reads and writes directly, with no copy by the CPU. Use it as
/// any other range. Made by `Pool::pinned`, and may outlive the pool.
template <class T>
class Pinned {
    static_assert(std::is_trivially_copyable_v<T>, "a device can only be given trivially copyable data");

public:
    Pinned() = default;
    Pinned(Pinned&& other) noexcept : memory_(std::move(other.memory_)), size_(std::exchange(other.size_, 0)) {}
    Pinned& operator=(Pinned&& other) noexcept {
        memory_ = std::move(other.memory_);
        size_ = std::exchange(other.size_, 0);
        return *this;
    }
    ~Pinned() = default;

    std::size_t size() const { return size_; }
    T* data() { return static_cast<T*>(memory_.get()); }
    const T* data() const { return static_cast<const T*>(memory_.get()); }
    T* begin() { return data(); }
    const T* begin() const { return data(); }
    T* end() { return data() + size_; }
    const T* end() const { return data() + size_; }
    T& operator[](std::size_t index) { return data()[index]; }
    const T& operator[](std::size_t index) const { return data()[index]; }

private:
    friend class Pool;
    Pinned(std::shared_ptr<void> memory, std::size_t size) : memory_(std::move(memory)), size_(size) {}

    std::shared_ptr<void> memory_;
    std::size_t size_ = 0;
};

}  // namespace pdlb
