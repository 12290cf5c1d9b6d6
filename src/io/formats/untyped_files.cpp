// Tables of numbers and raw bytes, whose type the user gives.

#include <fcntl.h>

#include <algorithm>

#include "io/formats/file_source.hpp"
#include "io/formats/format_files.hpp"
#include "io/formats/number_table.hpp"
#include "io/formats/value.hpp"

namespace pdlb::io {
namespace {

constexpr std::uint64_t max_number_table_bytes = std::uint64_t{1} << 30U;
constexpr std::size_t table_block_bytes = std::size_t{1} << 20U;

void refuse_unless_raw(const std::filesystem::path& path, std::uint64_t size, std::optional<DataType> type) {
    constexpr std::string_view otherwise = R"(. To read its bytes as they are, give "offset": 0)";
    const std::string start = read_signature(path, size);
    if (const KnownFormat* format = known_format_in(start)) refuse_to_read(path, *format, otherwise);
    const bool takes_letters = type && size_of(type->scalar) == 1;
    if (!takes_letters && looks_like_number_table(start))
        refuse_to_read(path, {"a table of numbers", ".txt ", ""}, otherwise);
}

void refuse_without_type(const std::string& path, const ArrayHints& hints) {
    if (!hints.type) throw InputError(fmt::format("{} does not say what it holds: give the buffer a \"type\"", path));
}

}  // namespace

/// The text is parsed now for its shape and again for its numbers, so that a waiting job holds none of them.
ArrayFile open_number_table(const StampedFile& file, const ArrayHints& hints, const ArrayPart& /*part*/) {
    refuse_unless_text(file.path);
    refuse_without_type(file.path, hints);
    const Scalar scalar = hints.type->scalar;
    const auto expected = hints.shape ? std::optional(count_elements(*hints.shape) * hints.type->width) : std::nullopt;
    const auto parse = [path = file.path, scalar, expected] {
        return parse_number_table(read_text_file(path, max_number_table_bytes), scalar, path, expected);
    };
    Shape found = parse().shape;
    // A table has a row for each line along the last extent, however many others there are.
    const Shape wanted = hints.shape ? ArrayLayout{*hints.type, *hints.shape}.scalar_shape() : Shape{};
    if (wanted.size() > 2 && found.back() == wanted.back() && count_elements(found) == expected) found = wanted;
    const ArrayLayout layout = fit_layout(scalar, found, hints, file.path);
    const auto load = [parse, layout](std::size_t, std::span<std::byte> out) {
        const std::vector<std::byte> scalars = parse().scalars;
        std::copy_n(scalars.begin(), std::min(scalars.size(), out.size()), out.begin());
        pad_vectors(layout, out);
    };
    return {layout, file_source({file}, {load}), file.stamp};
}

void write_number_table(File& file, char separator, const SavedArray& array) {
    const ArrayLayout& layout = array.layout;
    const std::span<const std::byte> memory = array.memory;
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
    std::string block;
    for (std::size_t position = 0, count = count_elements(shape); position < count; ++position) {
        block += format_scalar(layout.type.scalar, &memory[layout.offset_of(position)]);
        if (position == 0 && marks_as_data) block += ".0";
        block += (position + 1) % columns == 0 ? '\n' : separator;
        if (block.size() < table_block_bytes) continue;
        file.write(block);
        block.clear();
    }
    file.write(block);
}

ArrayFile open_raw(const StampedFile& file, const ArrayHints& hints, const ArrayPart& part) {
    const auto& [path, stamp] = file;
    if (!part.offset) refuse_unless_raw(path, stamp.size, hints.type);
    refuse_without_type(path, hints);
    const std::uint64_t start = part.offset.value_or(0);
    if (start > stamp.size) {
        throw InputError(fmt::format("the offset {} is past the {} bytes of {}", start, stamp.size, path));
    }
    const std::uint64_t held = stamp.size - start;
    const ArrayLayout layout{*hints.type, hints.shape.value_or(Shape{held / hints.type->size()})};
    const bool takes_a_part = part.offset && hints.shape && layout.bytes() < held;
    if (layout.bytes() != held && !takes_a_part) {
        throw InputError(
            fmt::format("{} has {} bytes from offset {}, but {} of shape {} takes {}: check the type, or "
                        "give both \"offset\" and \"shape\" to read a part",
                        path, held, start, layout.type.name(), format_shape(layout.shape), layout.bytes()));
    }
    const auto load = [name = path, start](std::size_t offset, std::span<std::byte> out) {
        File(name, O_RDONLY).read_at(start + offset, out);
    };
    return {layout, file_source({file}, {load, true}), stamp};
}

void write_raw(File& file, std::span<const SavedArray> arrays) {
    file.write(arrays[0].memory);
}

}  // namespace pdlb::io
