#include "formats/value.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

namespace pdlb::core {
namespace {

template <class Parsed, class... Base>
std::optional<Number> parse_all_as(std::string_view text, Base... base) {
    Parsed parsed{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), parsed, base...);
    if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
    return parsed;
}

}  // namespace

std::string format_value(const Value& value) {
    const auto* number = std::get_if<Number>(&value);
    return number != nullptr ? format_number(*number) : std::get<std::string>(value);
}

std::optional<Number> parse_number(std::string_view text) {
    const bool negative = text.starts_with('-');
    if (negative || text.starts_with('+')) text.remove_prefix(1);
    if (text.starts_with('-')) return std::nullopt;
    const bool hex = text.starts_with("0x") || text.starts_with("0X");
    auto size = parse_all_as<std::uint64_t>(text.substr(hex ? 2 : 0), hex ? 16 : 10);
    if (!size) size = parse_all_as<double>(text);
    return size && negative ? -*size : size;
}

std::string format_scalar(Scalar scalar, const std::byte* in) {
    const Number number = decode_scalar(scalar, in);
    if (!is_floating(scalar)) return format_number(number);
    if (std::isnan(number)) return "nan";
    return scalar == Scalar::f64 ? fmt::format("{}", double(number)) : fmt::format("{}", float(number));
}

}  // namespace pdlb::core
