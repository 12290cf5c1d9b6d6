#include "io/formats/value.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

namespace pdlb::io {
namespace {

template <class Parsed, class... Base>
std::optional<Number> parse_all_as(std::string_view text, Base... base) {
    Parsed parsed{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), parsed, base...);
    if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
    return parsed;
}

}  // namespace

std::optional<Number> number_in(const Value& value) {
    if (const auto* spelled = std::get_if<SpelledNumber>(&value)) return spelled->number;
    const auto* number = std::get_if<Number>(&value);
    return number != nullptr ? std::optional(*number) : std::nullopt;
}

std::string format_value(const Value& value) {
    const auto* spelled = std::get_if<SpelledNumber>(&value);
    return spelled != nullptr ? spelled->text : format_plain_value(value);
}

std::string format_plain_value(const Value& value) {
    const auto number = number_in(value);
    return number ? format_number(*number) : std::get<std::string>(value);
}

std::optional<Number> parse_number(std::string_view text) {
    const bool negative = text.starts_with('-');
    if (negative || text.starts_with('+')) text.remove_prefix(1);
    if (text.starts_with('-')) return std::nullopt;
    const bool hex = text.starts_with("0x") || text.starts_with("0X");
    auto size = parse_all_as<std::uint64_t>(text.substr(hex ? 2 : 0), hex ? 16 : 10);
    if (!size) {
        size = parse_all_as<double>(text);
        // From here up a double has no fractions, and soon lacks integers too.
        if (size >= 0x1p52L && size <= 0x1p64L) size = parse_all_as<Number>(text);
    }
    return size && negative ? -*size : size;
}

std::string format_scalar(Scalar scalar, const std::byte* in) {
    const Number number = decode_scalar(scalar, in);
    if (!is_floating(scalar)) return format_number(number);
    if (std::isnan(number)) return "nan";
    return scalar == Scalar::f64 ? fmt::format("{}", double(number)) : fmt::format("{}", float(number));
}

}  // namespace pdlb::io
