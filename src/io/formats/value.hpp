#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "job/data_type.hpp"

namespace pdlb::io {

/// A table's cell that is a number, but is not written as `format_number` would write it. It may be an identifier, such
/// as 1.10 or 2E4, so in text it stays as it was typed.
struct SpelledNumber {
    Number number = 0;
    std::string text;

    bool operator==(const SpelledNumber&) const = default;
};

/// What a job's parameter holds.
using Value = std::variant<Number, std::string, SpelledNumber>;

struct NamedValue {
    std::string name;
    Value value;

    bool operator==(const NamedValue&) const = default;
};

/// None for text.
std::optional<Number> number_in(const Value& value);
std::string format_value(const Value& value);
/// As format_value, but a number is written in one way, however it was typed.
std::string format_plain_value(const Value& value);

/// The number that is all of `text`: a 64-bit integer exactly, however it is written, and anything else as the nearest
/// double.
std::optional<Number> parse_number(std::string_view text);

/// The shortest text that reads back as the same `scalar`.
std::string format_scalar(Scalar scalar, const std::byte* in);

}  // namespace pdlb::io
