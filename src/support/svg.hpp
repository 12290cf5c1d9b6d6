#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

// Pieces of SVG images. Their words are the project's own, and are not escaped.

namespace pdlb::inline support {

inline std::string svg_picture(double width, double height, std::string_view title, std::string_view body) {
    return fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
                       R"(font-family="sans-serif" font-size="11" fill="#222"><title>{2}</title>)"
                       R"(<rect width="{0}" height="{1}" fill="white"/>{3}</svg>)"
                       "\n",
                       width, height, title, body);
}

/// `more` is further attributes.
inline std::string svg_text(double x, double y, std::string_view anchor, std::string_view text,
                            std::string_view more = "") {
    return fmt::format("<text x=\"{:.0f}\" y=\"{:.0f}\" text-anchor=\"{}\" {}>{}</text>\n", x, y, anchor, more, text);
}

/// The attribute that turns an element about a point.
inline std::string svg_turned(double x, double y, int degrees) {
    return fmt::format(R"x(transform="rotate({} {:.0f} {:.0f})" )x", degrees, x, y);
}

}  // namespace pdlb::inline support
