#include "job/data_type.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "job/visit_scalar.hpp"
#include "pdlb/error.hpp"

namespace pdlb::inline job {
namespace {

constexpr std::array<std::string_view, 11> scalar_names{"char", "uchar", "short", "ushort", "int",   "uint",
                                                        "long", "ulong", "half",  "float",  "double"};

template <class Stored>
void check_representable(Number value, Scalar scalar) {
    if constexpr (std::is_integral_v<Stored>) {
        using Limits = std::numeric_limits<Stored>;
        if (value == std::floor(value) && value >= Limits::min() && value <= Limits::max()) return;
        throw InputError(fmt::format("{} does not fit {}, which holds whole numbers from {} to {}",
                                     format_number(value), DataType{scalar}.name(), +Limits::min(), +Limits::max()));
    } else {
        bool overflows = false;
        if constexpr (std::is_same_v<Stored, Half>) {
            overflows = std::fabs(value) > Half::max;
        } else {
            overflows = std::isinf(static_cast<Stored>(value));
        }
        if (!overflows || !std::isfinite(value)) return;
        throw InputError(fmt::format("{} is too large for {}", format_number(value), DataType{scalar}.name()));
    }
}

}  // namespace

std::size_t size_of(Scalar scalar) {
    return visit_scalar(scalar, [](auto zero) { return sizeof zero; });
}

bool is_floating(Scalar scalar) {
    return scalar >= Scalar::f16;
}

std::optional<DataType> DataType::parse(std::string_view name) {
    for (std::size_t index = 0; index < scalar_names.size(); ++index) {
        if (!name.starts_with(scalar_names[index])) continue;
        for (const std::uint8_t width : {1, 2, 3, 4, 8, 16}) {
            const DataType type{static_cast<Scalar>(index), width};
            if (type.name() == name) return type;
        }
    }
    return std::nullopt;
}

std::string DataType::name() const {
    std::string text(scalar_names.at(static_cast<std::size_t>(scalar)));
    return width == 1 ? text : text + std::to_string(width);
}

void encode_scalar(Number value, Scalar scalar, std::byte* out) {
    visit_scalar(scalar, [&]<class Stored>(Stored) {
        if constexpr (std::is_integral_v<Stored> && sizeof(Stored) >= sizeof(std::int32_t)) {
            if (const std::optional<std::int32_t> count = as_small_count(value)) {
                const auto stored = Stored(*count);
                return void(std::memcpy(out, &stored, sizeof stored));
            }
        }
        check_representable<Stored>(value, scalar);
        const auto stored = static_cast<Stored>(value);
        std::memcpy(out, &stored, sizeof stored);
    });
}

Number decode_scalar(Scalar scalar, const std::byte* in) {
    return visit_scalar(scalar, [&](auto stored) {
        std::memcpy(&stored, in, sizeof stored);
        return static_cast<Number>(stored);
    });
}

std::string format_number(Number value) {
    if (value == std::floor(value) && value >= -0x1p63L && value < 0x1p64L) {
        return value < 0 ? std::to_string(std::int64_t(value)) : std::to_string(std::uint64_t(value));
    }
    return fmt::format("{}", static_cast<double>(value));
}

}  // namespace pdlb::inline job
