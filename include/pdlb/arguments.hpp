#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

#include "pdlb/detail.hpp"

namespace pdlb {

namespace detail {

/// The OpenCL C type that matches a C++ type. Structs have none, and count as bytes.
template <class T>
constexpr pdlb_type type_of() {
    static_assert(std::is_trivially_copyable_v<T>, "a device can only be given trivially copyable data");
    if (!std::is_arithmetic_v<T> || std::is_same_v<T, char> || sizeof(T) > 8) return PDLB_BYTES;
    if (std::is_floating_point_v<T>) return sizeof(T) == 8 ? PDLB_DOUBLE : sizeof(T) == 4 ? PDLB_FLOAT : PDLB_HALF;
    return (std::is_signed_v<T> ? PDLB_CHAR : PDLB_UCHAR) + 2 * std::countr_zero(sizeof(T));
}

/// The element type that a device sees: an array of structs or bytes gives its element, anything else itself.
template <class T>
struct Element {
    using Type = T;
};
template <class T, std::size_t size>
    requires(!std::is_arithmetic_v<T> || std::is_same_v<T, char>)
struct Element<std::array<T, size>> : Element<T> {};
template <class T, std::size_t size>
struct Element<T[size]> : Element<std::array<T, size>> {};

/// The numbers that make up an array or a complex number. Any other type stands for itself.
template <class T>
struct Numbers {
    using Type = T;
};
template <class T, std::size_t size>
struct Numbers<std::array<T, size>> : Numbers<T> {};
template <class T>
struct Numbers<std::complex<T>> : Numbers<T> {};

template <class T>
pdlb_type new_struct_type() {
    using Number = typename Numbers<T>::Type;
    pdlb_type made = PDLB_BYTES;
    constexpr std::size_t number_bytes = sizeof(Number);
    // Narrow integers often stand for packed pixels, or for `half`.
    constexpr bool is_known = type_of<Number>() != PDLB_BYTES && number_bytes > 2;
    const pdlb_field all{"", 0, type_of<Number>(), sizeof(T) / number_bytes};
    check(pdlb_struct_type(sizeof(T), &all, is_known ? 1 : 0, &made));
    return made;
}

/// Like `type_of`, but a struct has a type of its own, which holds its size.
template <class T>
pdlb_type element_type_of() {
    if constexpr (type_of<T>() != PDLB_BYTES || sizeof(typename Element<T>::Type) == 1) {
        return type_of<T>();
    } else {
        static const pdlb_type type = new_struct_type<typename Element<T>::Type>();
        return type;
    }
}

/// `count` objects, in elements of their `element_type_of`.
template <class T>
std::size_t count_of(std::size_t count) {
    if (count > SIZE_MAX / sizeof(T)) throw InputError("no memory can hold " + std::to_string(count) + " elements");
    return count * sizeof(T) / sizeof(typename Element<T>::Type);
}

template <class T>
inline constexpr bool is_vector = false;
template <class T, std::size_t width>
inline constexpr bool is_vector<std::array<T, width>> =
    std::is_arithmetic_v<T> && (width == 2 || width == 3 || width == 4 || width == 8 || width == 16);

/// Contiguous memory that outlives the expression: a variable, or a view such as std::span.
template <class R>
concept Borrowable = std::ranges::contiguous_range<R> && std::ranges::sized_range<R> && std::ranges::borrowed_range<R>;

template <class R>
concept Writable = Borrowable<R> && !std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<R>>>;

template <class R>
pdlb_arg borrow(std::int32_t kind, R& range) {
    using T = std::ranges::range_value_t<R>;
    return {kind, element_type_of<T>(), count_of<T>(std::ranges::size(range)), {std::ranges::data(range)}};
}

}  // namespace detail

/// The caller's memory, as a job uses it. It is borrowed until the job ends. Made by `in`, `out` and `inout`.
struct Memory {
    pdlb_arg native;
};

/// Read, and never changed: a kernel that writes to it writes to a copy.
template <detail::Borrowable R>
Memory in(R&& range) {
    return {detail::borrow(PDLB_ARG_IN, range)};
}

/// Written. Elements that the job does not write keep their values.
template <detail::Writable R>
Memory out(R&& range) {
    return {detail::borrow(PDLB_ARG_OUT, range)};
}

template <detail::Writable R>
Memory inout(R&& range) {
    return {detail::borrow(PDLB_ARG_INOUT, range)};
}

/// A work-group's local memory. Made by `local`.
struct Local {
    pdlb_arg native;
};

template <class T>
Local local(std::size_t count) {
    return {pdlb_arg_local(detail::element_type_of<T>(), detail::count_of<T>(count))};
}

/// A buffer that exists only on the device, for one job. Made by `Job::scratch`.
struct ScratchBuffer {
    pdlb_arg native;
};

/// Data for many jobs, which goes to each device once and stays while this object, or a job that uses it, exists. Made
/// by `shared`, which is read-only, and by `Job::keep` and `Pool::upload`. Cheap to copy, and safe to share between
/// threads.
class Shared {
public:
    /// `owner` is kept for as long as the memory may be read.
    explicit Shared(const Memory& memory, std::shared_ptr<const void> owner = nullptr)
        : Shared(detail::create<pdlb_shared>(pdlb_shared_create, memory.native.type, memory.native.as.pointer,
                                             memory.native.count, &detail::delete_as<std::shared_ptr<const void>>,
                                             new std::shared_ptr<const void>(std::move(owner)))) {}

private:
    friend class Argument;
    friend class Job;
    friend class Pool;
    explicit Shared(pdlb_shared* shared) : shared_(shared, pdlb_shared_destroy) {}

    std::shared_ptr<pdlb_shared> shared_;
};

/// Shares a range, which must stay alive, and change only through jobs, until the last job that uses it has ended. A
/// container that is moved in is kept alive.
template <std::ranges::contiguous_range R>
Shared shared(R&& range) {
    if constexpr (std::ranges::borrowed_range<R>) {
        return Shared(in(range));
    } else {
        const auto owner = std::make_shared<const std::remove_cvref_t<R>>(std::forward<R>(range));
        return Shared(in(*owner), owner);
    }
}

/// How a kernel reads an image.
struct Sampler {
    /// What it gives outside the image. The last two need `normalized`.
    enum class Address : std::uint8_t { clamp_to_edge, clamp, none, repeat, mirrored_repeat };

    bool linear = false;      ///< It interpolates, and does not take the nearest pixel.
    bool normalized = false;  ///< Coordinates run from 0 to 1, and not in pixels.
    Address address = Address::clamp_to_edge;
};

/// Anything that a kernel can be given. A number, or a vector such as std::array<float, 4>, is converted to the
/// parameter's type if it fits. A struct, cl_float4 included, is passed as its bytes, and must have the size of the
/// kernel's. `nullptr` is a null pointer.
class Argument {
public:
    Argument(const Memory& memory) : native_(memory.native) {}
    Argument(const Local& memory) : native_(memory.native) {}
    Argument(std::nullptr_t) : native_(pdlb_arg_null()) {}
    Argument(const Sampler& sampler)
        : native_(pdlb_arg_sampler(int(sampler.address) | (sampler.linear ? PDLB_SAMPLER_LINEAR : 0) |
                                   (sampler.normalized ? PDLB_SAMPLER_NORMALIZED : 0))) {}
    Argument(const ScratchBuffer& buffer) : native_(buffer.native) {}
    Argument(const Shared& data) : native_(pdlb_arg_shared(data.shared_.get())), shared_(data.shared_) {}

    template <class T>
    Argument(const T& value) {
        static_assert(
            std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::is_array_v<T> && !std::ranges::view<T>,
            "pass memory as pdlb::in(...), pdlb::out(...) or pdlb::inout(...)");
        if constexpr (std::is_enum_v<T>) {
            *this = Argument(static_cast<std::underlying_type_t<T>>(value));
        } else if constexpr (std::is_same_v<T, char>) {
            *this = Argument(static_cast<signed char>(value));
        } else if constexpr (std::is_same_v<T, long double>) {
            const bool is_wide_integer =
                std::abs(value) > 0x1p53L && value == std::floor(value) && value >= -0x1p63L && value < 0x1p64L;
            *this = !is_wide_integer ? Argument(static_cast<double>(value))
                    : value < 0      ? Argument(static_cast<std::int64_t>(value))
                                     : Argument(static_cast<std::uint64_t>(value));
        } else if constexpr (detail::is_vector<T>) {
            hold(std::span(value));
        } else {
            hold(std::span(&value, 1));
        }
    }

private:
    friend class Job;

    void hold(auto values) {
        native_ = detail::borrow(PDLB_ARG_VALUE, values);
        const auto bytes = std::as_bytes(values);
        value_.assign(bytes.begin(), bytes.end());
    }

    /// Valid for as long as this object.
    pdlb_arg native() const {
        return native_.kind == PDLB_ARG_VALUE ? pdlb_arg_value(native_.type, value_.data(), native_.count) : native_;
    }

    pdlb_arg native_{};
    std::vector<std::byte> value_;
    std::shared_ptr<pdlb_shared> shared_;
};

}  // namespace pdlb
