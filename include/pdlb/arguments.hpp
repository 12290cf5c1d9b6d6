#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <variant>
#include <vector>

#include "pdlb/export.hpp"

namespace pdlb {

namespace detail {

/// A C++ type, as far as OpenCL C has a match for it. Structs and plain bytes fit any pointer.
struct ElementType {
    enum class Kind : std::uint8_t { other, signed_integer, unsigned_integer, floating };
    Kind kind = Kind::other;
    std::size_t size = 1;

    template <class T>
    static constexpr ElementType of() {
        static_assert(std::is_trivially_copyable_v<T>, "a device can only be given trivially copyable data");
        if (!std::is_arithmetic_v<T> || std::is_same_v<T, char> || sizeof(T) > 8) return {Kind::other, sizeof(T)};
        if (std::is_floating_point_v<T>) return {Kind::floating, sizeof(T)};
        return {std::is_signed_v<T> ? Kind::signed_integer : Kind::unsigned_integer, sizeof(T)};
    }
};

/// Contiguous memory that outlives the expression: a variable, or a view such as std::span.
template <class R>
concept Borrowable = std::ranges::contiguous_range<R> && std::ranges::sized_range<R> && std::ranges::borrowed_range<R>;

template <class R>
concept Writable = Borrowable<R> && !std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<R>>>;

struct SharedState;

}  // namespace detail

/// The caller's memory, as a job uses it. It is borrowed until the job ends. Made by `in`, `out` and `inout`.
struct Memory {
    std::span<const std::byte> bytes;
    detail::ElementType element;
    bool is_read = false;
    bool is_written = false;

    template <class R>
    static Memory of(R& range, bool read, bool written) {
        return {std::as_bytes(std::span(std::ranges::data(range), std::ranges::size(range))),
                detail::ElementType::of<std::ranges::range_value_t<R>>(), read, written};
    }
};

/// Read, and never changed: a kernel that writes to it writes to a copy.
template <detail::Borrowable R>
Memory in(R&& range) {
    return Memory::of(range, true, false);
}

/// Written and not read. Elements that the job does not write end up unspecified.
template <detail::Writable R>
Memory out(R&& range) {
    return Memory::of(range, false, true);
}

template <detail::Writable R>
Memory inout(R&& range) {
    return Memory::of(range, true, true);
}

/// A work-group's local memory.
struct Local {
    std::size_t bytes = 0;
};

template <class T>
Local local(std::size_t count) {
    return {count * sizeof(T)};
}

/// A buffer that exists only on the device, for one job. Made by `Job::scratch`.
class ScratchBuffer {
private:
    friend class Job;
    ScratchBuffer(std::uint64_t job, std::size_t buffer) : job_(job), buffer_(buffer) {}

    std::uint64_t job_;
    std::size_t buffer_;
};

/// Read-only data for many jobs, which goes to each device once and stays while this object, or a job that uses it,
/// exists. Made by `shared` and `Job::keep`. Cheap to copy, and safe to share between threads.
class PDLB_API Shared {
public:
    /// `owner` is kept for as long as the memory may be read.
    explicit Shared(const Memory& memory, std::shared_ptr<const void> owner = nullptr);

private:
    friend class Job;
    explicit Shared(std::shared_ptr<detail::SharedState> state) : state_(std::move(state)) {}

    std::shared_ptr<detail::SharedState> state_;
};

/// Shares a range, which must not change or go until the last job that uses it has ended. A container that is moved
/// in is kept alive.
template <std::ranges::contiguous_range R>
Shared shared(R&& range) {
    if constexpr (std::ranges::borrowed_range<R>) {
        return Shared(in(range));
    } else {
        const auto owner = std::make_shared<const std::remove_cvref_t<R>>(std::forward<R>(range));
        return Shared(in(*owner), owner);
    }
}

/// Anything that a kernel can be given. A number is converted to the parameter's type, if it fits; a struct, or a
/// vector such as cl_float4 or std::array<float, 4>, is passed by value.
class Argument {
public:
    Argument(const Memory& memory) : value_(memory) {}
    Argument(const Local& memory) : value_(memory) {}
    Argument(const ScratchBuffer& buffer) : value_(buffer) {}
    Argument(const Shared& data) : value_(data) {}

    template <class T>
    Argument(const T& value) {
        static_assert(
            std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::is_array_v<T> && !std::ranges::view<T>,
            "pass memory as pdlb::in(...), pdlb::out(...) or pdlb::inout(...)");
        if constexpr (std::is_enum_v<T>) {
            *this = Argument(static_cast<std::underlying_type_t<T>>(value));
        } else if constexpr (std::is_arithmetic_v<T>) {
            value_ = Number{static_cast<long double>(value), detail::ElementType::of<T>()};
        } else {
            const auto bytes = std::as_bytes(std::span(&value, 1));
            value_ = std::vector<std::byte>(bytes.begin(), bytes.end());
        }
    }

private:
    friend class Job;

    struct Number {
        long double value;
        detail::ElementType type;
    };

    std::variant<Local, Memory, ScratchBuffer, Shared, Number, std::vector<std::byte>> value_;
};

}  // namespace pdlb
