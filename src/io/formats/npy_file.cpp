#include <fcntl.h>

#include <algorithm>

#include "io/formats/file_source.hpp"
#include "io/formats/format_files.hpp"
#include "io/formats/npy.hpp"

namespace pdlb::io {

ArrayFile open_npy(const StampedFile& file, const ArrayHints& hints, const ArrayPart& part) {
    refuse_if_misnamed(file);
    const std::string start =
        read_bytes(File(file.path, O_RDONLY), 0, std::min<std::uint64_t>(file.stamp.size, max_npy_header_bytes));
    const NpyHeader header = about_file(file.path, [&] { return parse_npy_header(start, file.stamp.size); });
    const Frames frames = about_file(file.path, [&] { return select_frames(header.shape, part.slice); });
    ArrayHints wanted = hints;
    if (!wanted.type) wanted.type = header.type();
    const Shape shape = ArrayLayout{header.type(), frames.shape}.scalar_shape();
    const ArrayLayout layout = fit_layout(header.scalar, shape, wanted, file.path);

    const auto load = [path = file.path, header, frames, layout](std::size_t offset, std::span<std::byte> out) {
        const File opened(path, O_RDONLY);
        const std::size_t bytes = count_elements(frames.shape) * header.type().size();
        read_npy_data(header, frames, std::bind_front(&File::read_at, &opened), offset,
                      out.first(std::min(out.size(), bytes)));
        pad_vectors(layout, out);
    };
    return {.layout = layout,
            .source = file_source({file}, {load, !header.fortran_order && layout.type.width != 3}),
            .stamp = file.stamp,
            .is_complex = header.is_complex,
            .frames = frames.total};
}

void write_npy(File& file, std::span<const SavedArray> arrays) {
    const auto& [layout, memory, encoding] = arrays[0];
    file.write(format_npy_header(layout.type.scalar, layout.scalar_shape(), encoding.is_complex));
    visit_packed(layout, memory, [&](std::span<const std::byte> block) { file.write(block); });
}

}  // namespace pdlb::io
