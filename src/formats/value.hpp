#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "job/data_type.hpp"

namespace pdlb::core {

/// What a job's parameter holds.
using Value = std::variant<Number, std::string>;

struct NamedValue {
    std::string name;
    Value value;

    bool operator==(const NamedValue&) const = default;
};

std::string format_value(const Value& value);

/// The number that is all of `text`: a 64-bit integer exactly, anything else as the nearest double.
std::optional<Number> parse_number(std::string_view text);

/// The shortest text that reads back as the same `scalar`.
std::string format_scalar(Scalar scalar, const std::byte* in);

}  // namespace pdlb::core
