#pragma once

#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

#include "pdlb/detail.hpp"

namespace pdlb {

/// An array of a fixed size in host memory that a GPU reads and writes directly, with no copy by the CPU. Use it as
/// any other range. Made by `Pool::pinned`, and may outlive the pool.
template <class T>
class Pinned {
    static_assert(std::is_trivially_copyable_v<T>, "a device can only be given trivially copyable data");

public:
    Pinned() = default;
    Pinned(Pinned&& other) noexcept
        : memory_(std::move(other.memory_)), elements_(std::exchange(other.elements_, {})) {}
    Pinned& operator=(Pinned&& other) noexcept {
        memory_ = std::move(other.memory_);
        elements_ = std::exchange(other.elements_, {});
        return *this;
    }
    ~Pinned() = default;

    std::size_t size() const { return elements_.size(); }
    T* data() { return elements_.data(); }
    const T* data() const { return elements_.data(); }
    T* begin() { return data(); }
    const T* begin() const { return data(); }
    T* end() { return data() + size(); }
    const T* end() const { return data() + size(); }
    T& operator[](std::size_t index) { return elements_[index]; }
    const T& operator[](std::size_t index) const { return elements_[index]; }

private:
    friend class Pool;
    Pinned(pdlb_pinned* memory, std::size_t size)
        : memory_(memory), elements_(static_cast<T*>(pdlb_pinned_data(memory)), size) {}

    detail::Owned<pdlb_pinned, pdlb_pinned_destroy> memory_;
    std::span<T> elements_;
};

}  // namespace pdlb
