#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace pdlb::io {

/// A well-known file format, which must never be taken for raw bytes or for text.
struct KnownFormat {
    std::string_view name;        ///< With its article, as in "a TIFF image".
    std::string_view extensions;  ///< In lower case, each followed by a space.
    std::string_view fix;         ///< For reading. Empty if pdlb reads it, given one of those extensions.

    bool has_extension(std::string_view extension) const;
};

/// Enough of a file's start for `known_format_in`.
constexpr std::size_t format_signature_bytes = 520;

/// By the extension, in either case. Null if it is none that is known, or is that of a table of numbers.
const KnownFormat* known_format_of(const std::filesystem::path& path);
/// By the first bytes. Null if they are none that are known.
const KnownFormat* known_format_in(std::string_view start);

/// Whether the first bytes are lines of text with numbers in them.
bool looks_like_number_table(std::string_view start);

std::string lowercase_extension(const std::filesystem::path& path);

}  // namespace pdlb::io
