#include "io/formats/array_file.hpp"

#include <algorithm>
#include <array>

#include "io/formats/container_file.hpp"
#include "io/formats/file_source.hpp"
#include "io/formats/format_files.hpp"

namespace pdlb::io {
namespace {

namespace fs = std::filesystem;

template <char separator>
constexpr ArrayFormat table_format(std::string_view extensions) {
    return {{"a table of numbers", extensions},
            open_number_table,
            [](File& file, std::span<const SavedArray> arrays) { write_number_table(file, separator, arrays[0]); },
            ArrayFormat::text};
}

template <PictureFormat format>
constexpr ArrayFormat picture_format(KnownFormat names) {
    const auto write = [](File& file, std::span<const SavedArray> arrays) {
        file.write(encode_picture(format, arrays[0].layout, arrays[0].memory, arrays[0].encoding.picture));
    };
    const auto check = [](const fs::path&, std::span<const SavedArray> arrays) {
        check_picture_layout(format, arrays[0].layout);
    };
    return {names, open_picture, write, ArrayFormat::image, format, check};
}

template <Container container>
constexpr ArrayFormat container_format(KnownFormat names, unsigned traits) {
    return {names,
            [](const StampedFile& file, const ArrayHints& hints, const ArrayPart& part) {
                return open_container(container, file, hints, part);
            },
            [](File& file, std::span<const SavedArray> arrays) { write_container(container, file, arrays); },
            traits | ArrayFormat::typed | ArrayFormat::compresses,
            std::nullopt,
            [](const fs::path& path, std::span<const SavedArray> arrays) {
                check_container_save(container, path, arrays);
            }};
}

constexpr auto supported_formats = std::to_array<ArrayFormat>({
    {{"a NumPy array", ".npy "}, open_npy, write_npy, ArrayFormat::typed},
    container_format<Container::npz>({"a NumPy archive", ".npz "}, ArrayFormat::datasets),
    container_format<Container::hdf5>({"an HDF5 file", ".h5 .hdf5 .hdf .he5 .h5ad .nxs .nx5 .cxi "},
                                      ArrayFormat::datasets | ArrayFormat::links),
    container_format<Container::tiff>({"a TIFF image", ".tif .tiff .btf "}, ArrayFormat::image),
    picture_format<PictureFormat::png>({"a PNG image", ".png "}),
    picture_format<PictureFormat::jpeg>({"a JPEG image", ".jpg .jpeg .jpe .jfif "}),
    picture_format<PictureFormat::bmp>({"a BMP image", ".bmp .dib "}),
    table_format<','>(".csv "),
    table_format<'\t'>(".tsv "),
    table_format<' '>(".txt "),
    {{"raw bytes"}, open_raw, write_raw},
});

}  // namespace

std::span<const ArrayFormat> array_formats() {
    return supported_formats;
}

const ArrayFormat& format_named_by(const fs::path& path) {
    const std::string extension = lowercase_extension(path);
    return *std::ranges::find_if(supported_formats, [&](const ArrayFormat& format) {
        return format.is_raw() || format.has_extension(extension);
    });
}

const ArrayFormat& array_format_of(const fs::path& path) {
    if (const KnownFormat* known = known_format_of(path); known != nullptr && !known->fix.empty()) {
        throw InputError(
            fmt::format("{} would be {}, and {} files are not supported: use .npy, .npz, .h5, .tif, .csv, .txt, .png, "
                        ".jpg, .bmp, or .bin for raw bytes",
                        path.string(), known->name, lowercase_extension(path)));
    }
    return format_named_by(path);
}

void refuse_unless_text(const fs::path& path) {
    const KnownFormat* format = known_format_of(path);
    std::error_code missing;
    const std::uint64_t size = format == nullptr ? fs::file_size(path, missing) : 0;  // A pipe has none.
    if (format == nullptr && !missing) format = known_format_in(read_signature(path, size));
    if (format != nullptr) refuse_to_read(path, *format);
}

ArrayFile open_array_file(const fs::path& path, const ArrayHints& hints, const ArrayPart& part) {
    if (const KnownFormat* known = known_format_of(path); known != nullptr && !known->fix.empty()) {
        refuse_to_read(path, *known, ". If it holds only raw bytes, name it .bin");
    }
    const ArrayFormat& format = format_named_by(path);
    const StampedFile file{path.string(), FileStamp::of(path)};
    const auto refuse_key = [&](std::string_view key, std::string_view use) {
        if (format.is_raw() && !part.offset) refuse_if_misnamed(file);
        throw InputError(fmt::format("\"{}\" is for {}: leave it out for {}", key, use, file.path));
    };
    if (part.offset && !format.is_raw()) refuse_key("offset", "raw bytes");
    if (!part.dataset.empty() && !format.has(ArrayFormat::datasets)) refuse_key("dataset", "HDF5 and .npz files");
    if (part.slice && !format.has(ArrayFormat::typed)) refuse_key("slice", "HDF5, TIFF, .npy and .npz files");
    return format.open(file, hints, part);
}

}  // namespace pdlb::io
