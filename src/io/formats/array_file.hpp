#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/formats/array.hpp"
#include "io/formats/file_stamp.hpp"
#include "io/formats/known_format.hpp"
#include "io/formats/picture.hpp"
#include "io/formats/slice.hpp"
#include "job/buffer.hpp"
#include "support/files.hpp"

namespace pdlb::io {

/// Which of a file's contents are wanted.
struct ArrayPart {
    /// For raw bytes. With one, they are taken for raw whatever they look like.
    std::optional<std::uint64_t> offset;
    std::string dataset;  ///< Empty for the file's only one.
    std::optional<Slice> slice;
};

/// An array whose data has not been loaded.
struct ArrayFile {
    ArrayLayout layout;
    std::shared_ptr<const Source> source;  ///< Holds no descriptor, and throws if the file has changed.
    FileStamp stamp;
    PictureTraits picture;
    bool is_complex = false;
    std::size_t frames = 0;           ///< Of the whole array, in a format that has slices.
    std::vector<StampedFile> linked;  ///< Other files that its data comes from.
};

/// How an array is saved. A format ignores what it lacks.
struct Encoding {
    std::string dataset;
    int compression = 0;      ///< zlib's level, for all but pictures.
    bool is_complex = false;  ///< Each float2 or double2 is a complex number.
    PictureEncoding picture;
};

struct SavedArray {
    ArrayLayout layout;
    std::span<const std::byte> memory;
    Encoding encoding;
};

/// A format that pdlb reads and writes. `array_formats` has one entry for each.
struct ArrayFormat : KnownFormat {
    enum Trait : unsigned {
        text = 1U << 0U,
        typed = 1U << 1U,       ///< It stores its type, which may be complex, and its shape. It can be sliced.
        datasets = 1U << 2U,    ///< It holds any number of arrays, by name.
        compresses = 1U << 3U,  ///< At `Encoding::compression`.
        links = 1U << 4U,       ///< Its data may lie in other files.
        image = 1U << 5U,       ///< Cameras write it, also with an extension in upper case.
    };

    /// Reads only the header.
    ArrayFile (*open)(const StampedFile& file, const ArrayHints& hints, const ArrayPart& part) = nullptr;
    /// Gets one array, unless the format has datasets. What it writes reads back as the same values, given the layout,
    /// unless it is a picture. Its errors are worded to follow the file's name.
    void (*write)(File& file, std::span<const SavedArray> arrays) = nullptr;
    unsigned traits = 0;
    std::optional<PictureFormat> picture;
    /// Throws InputError if the arrays, whose memory may be empty, cannot be saved at `path` or would make the file
    /// there lose other data. May be null. Its errors are worded to follow the file's name.
    void (*check_save)(const std::filesystem::path& path, std::span<const SavedArray> arrays) = nullptr;

    bool has(Trait trait) const { return (traits & trait) != 0; }
    bool is_raw() const { return extensions.empty(); }
};

/// The last is that of raw bytes.
std::span<const ArrayFormat> array_formats();

/// By the extension, in either case. Raw bytes if it is none that pdlb reads.
const ArrayFormat& format_named_by(const std::filesystem::path& path);
/// The format to save in. Throws InputError for a well-known format that is not supported.
const ArrayFormat& array_format_of(const std::filesystem::path& path);

/// Throws InputError, with the fix, if the file's name or its first bytes show a well-known format that is not text.
void refuse_unless_text(const std::filesystem::path& path);

/// Throws Error.
ArrayFile open_array_file(const std::filesystem::path& path, const ArrayHints& hints, const ArrayPart& part = {});

}  // namespace pdlb::io
