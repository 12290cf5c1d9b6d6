#pragma once

#include <string_view>

namespace pdlb::inline support {

/// A file compiled into the program by pdlb_embed (cmake/Embed.cmake). Its bytes are aligned to 16.
struct EmbeddedFile {
    std::string_view name;
    std::string_view contents;
};

}  // namespace pdlb::inline support
