#include "io/formats/array_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <mutex>

#include "io/formats/known_format.hpp"
#include "io/formats/npy.hpp"
#include "io/formats/number_table.hpp"
#include "io/formats/picture_codecs.hpp"
#include "io/formats/value.hpp"
#include "pdlb/error.hpp"

namespace pdlb::io {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t max_number_table_bytes = std::uint64_t{1} << 30U;
constexpr std::uint64_t max_picture_file_bytes = std::uint64_t{4} << 30U;
constexpr std::size_t write_block_bytes = std::size_t{1} << 20U;

/// Runs `action`, and puts the path before its complaint.
template <class Action>
auto about_file(const fs::path& path, const Action& action) {
    try {
        return action();
    } catch (const InputError& error) {
        throw InputError(fmt::format("{} {}", path.string(), error.what()));
    }
}

std::string read_bytes(const File& file, std::uint64_t offset, std::size_t count) {
    std::string bytes(count, '\0');
    file.read_at(offset, std::as_writable_bytes(std::span(bytes)));
    return bytes;
}

[[noreturn]] void refuse_to_read(const fs::path& path, const KnownFormat& format, std::string_view otherwise = {}) {
    const std::string_view extension = format.extensions.substr(0, format.extensions.find(' '));
    const std::string fix = format.fix.empty() ? fmt::format(", whatever its name says: name it {}", extension)
                                               : fmt::format(", which pdlb cannot read: {}", format.fix);
    throw InputError(fmt::format("{} is {}{}{}", path.string(), format.name, fix, otherwise));
}

std::string read_signature(const fs::path& path, std::uint64_t size) {
    return read_bytes(File(path, O_RDONLY), 0, std::min<std::uint64_t>(size, format_signature_bytes));
}

void refuse_unless_raw(const fs::path& path, std::uint64_t size, std::optional<DataType> type) {
    constexpr std::string_view otherwise = R"(. To read its bytes as they are, give "offset": 0)";
    const std::string start = read_signature(path, size);
    if (const KnownFormat* format = known_format_in(start)) refuse_to_read(path, *format, otherwise);
    const bool takes_letters = type && size_of(type->scalar) == 1;
    if (!takes_letters && looks_like_number_table(start))
        refuse_to_read(path, {"a table of numbers", ".txt ", ""}, otherwise);
}

class FileSource final : public Source {
public:
    using Load = std::function<void(const fs::path&, std::size_t offset, std::span<std::byte> out)>;

    FileSource(fs::path path, FileStamp stamp, bool pieces, Load load, double decoding_s = 0)
        : path_(std::move(path)), stamp_(stamp), pieces_(pieces), load_(std::move(load)), decoding_s_(decoding_s) {}

    void read(std::size_t offset, std::span<std::byte> out) const override {
        if (const Decoded ready = take_decoded()) {
            std::copy_n(ready.get(), out.size(), out.data());
        } else {
            load_(path_, offset, out);
        }
        const FileStamp now = FileStamp::of(path_);
        // Some network file systems renumber their files, so a new inode alone proves nothing.
        const bool is_swapped = now.inode != stamp_.inode && now.changed_ns != stamp_.changed_ns;
        if (now.size != stamp_.size || now.modified_ns != stamp_.modified_ns || is_swapped) refuse_changed(path_);
    }
    bool reads_pieces() const override { return pieces_; }
    double decoding_s() const override { return decoding_s_; }

    void decode_ahead(std::size_t size) const override {
        const std::lock_guard lock(mutex_);
        if (decoding_s_ == 0 || decoded_ || was_read_) return;
        try {
            Decoded bytes = std::make_unique_for_overwrite<std::byte[]>(size);
            load_(path_, 0, {bytes.get(), size});
            decoded_ = std::move(bytes);
        } catch (const std::exception&) {
            // `read` meets it again, and has a job to fail.
        }
    }

private:
    using Decoded = std::unique_ptr<std::byte[]>;

    Decoded take_decoded() const {
        const std::lock_guard lock(mutex_);
        was_read_ = true;
        return std::move(decoded_);
    }

    fs::path path_;
    FileStamp stamp_;
    bool pieces_;
    Load load_;
    double decoding_s_;
    mutable std::mutex mutex_;
    mutable Decoded decoded_;
    mutable bool was_read_ = false;
};

NpyHeader read_npy_header(const fs::path& path, std::uint64_t size) {
    const std::string start = read_bytes(File(path, O_RDONLY), 0, std::min<std::uint64_t>(size, max_npy_header_bytes));
    const KnownFormat* format = known_format_in(start);
    if (format != nullptr && format != known_format_of(path)) refuse_to_read(path, *format);
    return about_file(path, [&] {
        NpyHeader header = parse_npy_header(start);
        const std::uint64_t held = size - header.data_offset;
        if (held == header.data_bytes()) return header;
        throw InputError(fmt::format("has {} bytes of data where its shape {} needs {}: {}", held,
                                     format_shape(header.shape), header.data_bytes(),
                                     held < header.data_bytes() ? "it is cut short" : "save one array in each file"));
    });
}

ArrayFile open_npy(const fs::path& path, const FileStamp& stamp, const ArrayHints& hints) {
    const NpyHeader header = read_npy_header(path, stamp.size);
    const ArrayLayout layout = fit_layout(header.scalar, header.shape, hints, path.string());
    const auto load = [header, layout](const fs::path& file, std::size_t offset, std::span<std::byte> out) {
        const auto stored = out.first(std::min(out.size(), header.data_bytes()));
        File(file, O_RDONLY).read_at(header.data_offset + offset, stored);
        normalize_npy_data(header, stored);
        pad_vectors(layout, out);
    };
    const bool pieces = !header.fortran_order && layout.type.width != 3;
    return {layout, std::make_shared<FileSource>(path, stamp, pieces, load), stamp};
}

/// The text is parsed now for its shape and again for its numbers, so that a waiting job holds none of them.
ArrayFile open_number_table(const fs::path& path, const FileStamp& stamp, const ArrayHints& hints) {
    const Scalar scalar = hints.type->scalar;
    const auto expected = hints.shape ? std::optional(count_elements(*hints.shape) * hints.type->width) : std::nullopt;
    const auto parse = [scalar, expected](const fs::path& file) {
        return parse_number_table(read_text_file(file, max_number_table_bytes), scalar, file.string(), expected);
    };
    const ArrayLayout layout = fit_layout(scalar, parse(path).shape, hints, path.string());
    const auto load = [parse, layout](const fs::path& file, std::size_t, std::span<std::byte> out) {
        const std::vector<std::byte> scalars = parse(file).scalars;
        std::copy_n(scalars.begin(), std::min(scalars.size(), out.size()), out.begin());
        pad_vectors(layout, out);
    };
    return {layout, std::make_shared<FileSource>(path, stamp, false, load), stamp};
}

/// Only parsing tells how much a camera has put before the pixels, so ever more of the file is tried.
PictureHeader read_picture_header(const fs::path& path, std::uint64_t size) {
    if (size > max_picture_file_bytes) throw InputError("is larger than the limit of 4 GiB for a picture");
    const File file(path, O_RDONLY);
    const auto read = [&](std::uint64_t at, std::size_t count) { return read_bytes(file, at, count); };
    const bool is_png = picture_format_in(read_signature(path, size)) == PictureFormat::png;
    const bool needs_all = is_png && !find_png_chunk("eXIf", size, read).empty();
    for (std::uint64_t tried = needs_all ? size : 4096;; tried *= 16) {
        try {
            return parse_picture_header(read(0, std::min(size, tried)));
        } catch (const UnreadablePicture&) {
            if (tried >= size) throw;
        }
    }
}

ArrayFile open_picture(const fs::path& path, const FileStamp& stamp, const ArrayHints& hints) {
    PictureHeader header = about_file(path, [&] { return read_picture_header(path, stamp.size); });
    const ArrayLayout layout = about_file(path, [&] { return picture_layout(header, hints); });
    const PictureTraits traits{header.traits.has_16_bits, std::move(header.traits.profile)};
    const auto load = [header, type = layout.type](const fs::path& file, std::size_t, std::span<std::byte> out) {
        const std::string bytes = read_file(file, max_picture_file_bytes);
        about_file(file, [&] {
            const PictureHeader now = parse_picture_header(bytes);
            if (now.format != header.format || now.shape != header.shape || now.orientation != header.orientation)
                refuse_changed(file);
            decode_picture(bytes, header, type, out);
        });
    };
    return {layout, std::make_shared<FileSource>(path, stamp, false, load, picture_decoding_s(header)), stamp, traits};
}

ArrayFile open_raw(const fs::path& path, const FileStamp& stamp, const ArrayHints& hints,
                   std::optional<std::uint64_t> skipped) {
    const std::uint64_t start = skipped.value_or(0);
    if (start > stamp.size) {
        throw InputError(fmt::format("the offset {} is past the {} bytes of {}", start, stamp.size, path.string()));
    }
    const std::uint64_t held = stamp.size - start;
    const ArrayLayout layout{*hints.type, hints.shape.value_or(Shape{held / hints.type->size()})};
    const bool takes_a_part = skipped && hints.shape && layout.bytes() < held;
    if (layout.bytes() != held && !takes_a_part) {
        throw InputError(
            fmt::format("{} has {} bytes from offset {}, but {} of shape {} takes {}: check the type, or "
                        "give both \"offset\" and \"shape\" to read a part",
                        path.string(), held, start, layout.type.name(), format_shape(layout.shape), layout.bytes()));
    }
    const auto load = [start](const fs::path& file, std::size_t offset, std::span<std::byte> out) {
        File(file, O_RDONLY).read_at(start + offset, out);
    };
    return {layout, std::make_shared<FileSource>(path, stamp, true, load), stamp};
}

/// Writes what `append` makes of each scalar, a block at a time.
template <class Append>
void write_scalars(File& file, const ArrayLayout& layout, std::span<const std::byte> memory, const Append& append) {
    std::string block;
    const std::size_t count = layout.size() * layout.type.width;
    for (std::size_t position = 0; position < count; ++position) {
        append(block, position, &memory[layout.offset_of(position)]);
        if (block.size() < write_block_bytes) continue;
        file.write(block);
        block.clear();
    }
    file.write(block);
}

void write_npy(File& file, const ArrayLayout& layout, std::span<const std::byte> memory) {
    file.write(format_npy_header(layout.type.scalar, layout.scalar_shape()));
    if (layout.type.width != 3) return file.write(memory);
    write_scalars(file, layout, memory, [&](std::string& block, std::size_t, const std::byte* scalar) {
        block.append(reinterpret_cast<const char*>(scalar), size_of(layout.type.scalar));
    });
}

void write_number_table(File& file, char separator, const ArrayLayout& layout, std::span<const std::byte> memory) {
    const Shape shape = layout.scalar_shape();
    const std::size_t columns = shape.size() > 1 ? shape.back() : 1;
    const auto row = [&](std::size_t number) {
        Cells cells;
        for (std::size_t at = number * columns; at < (number + 1) * columns; ++at) {
            cells.push_back(format_scalar(layout.type.scalar, &memory[layout.offset_of(at)]));
        }
        return cells;
    };
    // With 0.0 for its 0, a first row cannot be mistaken for a header.
    const bool marks_as_data = is_floating(layout.type.scalar) && count_elements(shape) > columns &&
                               may_be_column_numbers(row(0), row(1), separator == ' ');
    write_scalars(file, layout, memory, [&](std::string& block, std::size_t position, const std::byte* scalar) {
        block += format_scalar(layout.type.scalar, scalar);
        if (position == 0 && marks_as_data) block += ".0";
        block += (position + 1) % columns == 0 ? '\n' : separator;
    });
}

}  // namespace

std::optional<PictureFormat> picture_format_of(const fs::path& path) {
    const std::string extension = lowercase_extension(path);
    if (extension == ".png") return PictureFormat::png;
    const bool is_jpeg = extension == ".jpg" || extension == ".jpeg" || extension == ".jpe" || extension == ".jfif";
    return is_jpeg ? std::optional(PictureFormat::jpeg) : std::nullopt;
}

ArrayFormat array_format_of(const fs::path& path) {
    if (const auto picture = picture_format_of(path))
        return picture == PictureFormat::png ? ArrayFormat::png : ArrayFormat::jpeg;
    const std::string extension = lowercase_extension(path);
    if (extension == ".npy") return ArrayFormat::npy;
    if (extension == ".csv") return ArrayFormat::csv;
    if (extension == ".tsv") return ArrayFormat::tsv;
    if (extension == ".txt") return ArrayFormat::txt;
    if (const KnownFormat* format = known_format_of(path)) {
        throw InputError(
            fmt::format("{} would be {}, and {} files are not supported: use .npy, .csv, .txt, .png, .jpg, "
                        "or .bin for raw bytes",
                        path.string(), format->name, extension));
    }
    return ArrayFormat::raw;
}

void refuse_unless_text(const fs::path& path) {
    const KnownFormat* format = known_format_of(path);
    std::error_code missing;
    const std::uint64_t size = format == nullptr ? fs::file_size(path, missing) : 0;  // A pipe has none.
    if (format == nullptr && !missing) format = known_format_in(read_signature(path, size));
    if (format != nullptr) refuse_to_read(path, *format);
}

ArrayFile open_array_file(const fs::path& path, const ArrayHints& hints, std::optional<std::uint64_t> offset) {
    if (const KnownFormat* known = known_format_of(path); known != nullptr && !known->fix.empty()) {
        refuse_to_read(path, *known, ". If it holds only raw bytes, name it .bin");
    }
    const ArrayFormat format = array_format_of(path);
    const FileStamp stamp = FileStamp::of(path);
    if (offset && format != ArrayFormat::raw) {
        throw InputError(fmt::format("\"offset\" is for raw bytes: leave it out for {}", path.string()));
    }
    if (format == ArrayFormat::npy) return open_npy(path, stamp, hints);
    if (picture_format_of(path)) return open_picture(path, stamp, hints);
    if (format != ArrayFormat::raw) refuse_unless_text(path);
    if (format == ArrayFormat::raw && !offset) refuse_unless_raw(path, stamp.size, hints.type);
    if (!hints.type) {
        throw InputError(fmt::format("{} does not say what it holds: give the buffer a \"type\"", path.string()));
    }
    return format == ArrayFormat::raw ? open_raw(path, stamp, hints, offset) : open_number_table(path, stamp, hints);
}

void write_array(File& file, ArrayFormat format, const ArrayLayout& layout, std::span<const std::byte> memory,
                 const PictureEncoding& encoding) {
    switch (format) {
        case ArrayFormat::png:
            return file.write(encode_picture(PictureFormat::png, layout, memory, encoding));
        case ArrayFormat::jpeg:
            return file.write(encode_picture(PictureFormat::jpeg, layout, memory, encoding));
        case ArrayFormat::npy:
            return write_npy(file, layout, memory);
        case ArrayFormat::csv:
            return write_number_table(file, ',', layout, memory);
        case ArrayFormat::tsv:
            return write_number_table(file, '\t', layout, memory);
        case ArrayFormat::txt:
            return write_number_table(file, ' ', layout, memory);
        case ArrayFormat::raw:
            return file.write(memory);
    }
}

}  // namespace pdlb::io
