#include "support/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <utility>

namespace pdlb::inline support {
namespace {

/// Case costs nothing.
std::size_t edit_distance(std::string_view from, std::string_view to) {
    constexpr std::size_t compared = 64;  // Keeps a megabyte-long name from costing seconds.
    from = from.substr(0, compared);
    to = to.substr(0, compared);
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t column = 1; column <= to.size(); ++column) {
            const std::size_t replaced = diagonal + (lower(letter) == lower(to[column - 1]) ? 0 : 1);
            diagonal = std::exchange(row[column], std::min({replaced, row[column] + 1, row[column - 1] + 1}));
        }
    }
    return row.back();
}

}  // namespace

std::string format_bytes(std::uint64_t bytes) {
    constexpr std::array units{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    auto amount = static_cast<double>(bytes);
    std::size_t unit = 0;
    for (; amount >= 1024; ++unit) amount /= 1024;
    return fmt::format("{:.4g} {}", amount, units.at(unit));
}

std::string format_seconds(double seconds) {
    if (seconds >= 100) return fmt::format("{:.0f} s", seconds);
    if (seconds >= 0.9995) return fmt::format("{:.3g} s", seconds);
    if (seconds >= 0.9995e-3) return fmt::format("{:.3g} ms", seconds * 1e3);
    return fmt::format("{:.0f} µs", seconds * 1e6);
}

bool is_in_word(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
    return fmt::format("{}", fmt::join(parts, separator));
}

std::string nearest_name(std::string_view name, const std::vector<std::string>& known) {
    const auto nearest =
        std::ranges::min_element(known, {}, [&](std::string_view candidate) { return edit_distance(name, candidate); });
    return nearest == known.end() ? std::string() : *nearest;
}

bool is_near_name(std::string_view name, std::string_view other) {
    return edit_distance(name, other) <= name.size() / 3;
}

}  // namespace pdlb::inline support
