#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>

#include "io/formats/array.hpp"
#include "io/formats/file_stamp.hpp"
#include "io/formats/picture.hpp"
#include "job/buffer.hpp"
#include "support/files.hpp"

namespace pdlb::io {

enum class ArrayFormat { npy, csv, tsv, txt, raw, png, jpeg };

/// The format to save in, by the extension, in either case. Throws InputError for a well-known format that is not
/// supported, which would otherwise be taken for raw bytes.
ArrayFormat array_format_of(const std::filesystem::path& path);

/// Likewise. None if the path names no image; nothing is thrown.
std::optional<PictureFormat> picture_format_of(const std::filesystem::path& path);

/// An array whose data has not been loaded.
struct ArrayFile {
    ArrayLayout layout;
    std::shared_ptr<const Source> source;  ///< Holds no descriptor, and throws if the file has changed.
    FileStamp stamp;
    PictureTraits picture;
};

/// Throws InputError, with the fix, if the file's name or its first bytes show a well-known format that is not text.
void refuse_unless_text(const std::filesystem::path& path);

/// `offset` is for raw bytes; with one, they are taken for raw whatever they look like. Throws Error.
ArrayFile open_array_file(const std::filesystem::path& path, const ArrayHints& hints,
                          std::optional<std::uint64_t> offset = std::nullopt);

/// What is written reads back as the same values, given the layout, unless it is an image.
void write_array(File& file, ArrayFormat format, const ArrayLayout& layout, std::span<const std::byte> memory,
                 const PictureEncoding& encoding = {});

}  // namespace pdlb::io
