#pragma once

#include <string>
#include <string_view>

namespace pdlb::inline support {

/// With a '?' for each control character but the newline and the tab, so that users' text cannot steer a terminal.
inline std::string printable(std::string_view text) {
    std::string safe;
    for (const unsigned char byte : text) {
        if (byte >= 0x80 && byte < 0xA0 && safe.ends_with('\xC2')) {
            safe.back() = '?';
        } else if (byte != '\r') {
            safe += (byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7F ? '?' : char(byte);
        }
    }
    return safe;
}

}  // namespace pdlb::inline support
