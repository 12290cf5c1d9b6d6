#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pdlb::inline support {

/// "1.5 GiB", "512 bytes".
std::string format_bytes(std::uint64_t bytes);
/// "2.31 s", "4.5 ms", "80 µs".
std::string format_seconds(double seconds);
/// For UTF-8 text, as some editors save it.
constexpr std::string_view without_byte_order_mark(std::string_view text) {
    constexpr std::string_view mark = "\xEF\xBB\xBF";
    return text.substr(text.starts_with(mark) ? mark.size() : 0);
}
/// Whether it can be part of a name or a number in C.
bool is_in_word(char letter);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// The known name with the smallest edit distance to `name`; empty if none is known.
std::string nearest_name(std::string_view name, const std::vector<std::string>& known);
/// Whether the edit distance is at most a third of `name`'s length.
bool is_near_name(std::string_view name, std::string_view other);

}  // namespace pdlb::inline support
