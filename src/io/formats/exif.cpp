#include "io/formats/exif.hpp"

#include <array>
#include <cstddef>

namespace pdlb::io {

Orientation orientation_in(std::string_view exif) {
    constexpr std::size_t orientation_tag = 0x112;
    constexpr std::size_t entry_bytes = 12;
    constexpr std::size_t long_type = 4;
    constexpr std::array<Orientation, 9> by_value{{{},
                                                   {},
                                                   {true, false, false},
                                                   {true, true, false},
                                                   {false, true, false},
                                                   {false, false, true},
                                                   {false, true, true},
                                                   {true, true, true},
                                                   {true, false, true}}};
    const bool is_big_endian = exif.starts_with("MM");
    const auto number_at = [&](std::size_t offset, std::size_t bytes) {
        std::size_t number = 0;
        for (std::size_t index = 0; index < bytes && offset + bytes <= exif.size(); ++index) {
            number =
                number << 8U | static_cast<unsigned char>(exif[offset + (is_big_endian ? index : bytes - 1 - index)]);
        }
        return number;
    };
    if (number_at(2, 2) != 42) return {};
    const std::size_t directory = number_at(4, 4);
    for (std::size_t index = 0, entries = number_at(directory, 2); index < entries; ++index) {
        const std::size_t entry = directory + 2 + index * entry_bytes;
        if (number_at(entry, 2) != orientation_tag) continue;
        const std::size_t value = number_at(entry + 8, number_at(entry + 2, 2) == long_type ? 4 : 2);
        return by_value.at(value < by_value.size() ? value : 0);
    }
    return {};
}

}  // namespace pdlb::io
