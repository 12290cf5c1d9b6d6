// Reads its input as a .npy file or an image or, if it starts like neither, as a table of numbers or of parameters.

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "io/formats/npy.hpp"
#include "io/formats/number_table.hpp"
#include "io/formats/parameter_table.hpp"
#include "io/formats/picture.hpp"
#include "pdlb/error.hpp"

namespace {

using namespace pdlb;

void read_npy(std::string_view input) {
    const io::NpyHeader header = io::parse_npy_header(input.substr(0, io::max_npy_header_bytes));
    const io::NpyHeader again = io::parse_npy_header(io::format_npy_header(header.scalar, header.shape));
    if (again.scalar != header.scalar || again.shape != header.shape || again.data_offset % 64 != 0) std::abort();
    if (input.size() - header.data_offset < header.data_bytes()) return;

    const auto read_at = [&](std::uint64_t offset, std::span<std::byte> out) {
        if (input.copy(reinterpret_cast<char*>(out.data()), out.size(), offset) != out.size()) std::abort();
    };
    const auto slice = input.size() % 2 == 0 ? std::nullopt : std::optional(io::Slice{.from = 1});
    const io::Frames frames = io::select_frames(header.shape, slice);
    std::vector<std::byte> data(io::count_elements(frames.shape) * header.type().size());
    io::read_npy_data(header, frames, read_at, 0, data);
    const io::ArrayLayout triples = io::fit_layout(header.scalar, frames.shape, {DataType{header.scalar, 3}}, "");
    data.resize(triples.bytes());
    io::pad_vectors(triples, data);
}

void read_picture(std::string_view input) {
    constexpr std::array scalars{Scalar::u8, Scalar::u16, Scalar::f32};
    const DataType type{scalars.at(input.size() % 3), std::uint8_t(1 + input.size() % 4)};
    const io::PictureHeader header = io::parse_picture_header(input);
    const io::ArrayLayout layout = io::picture_layout(header, {type});
    std::vector<std::byte> pixels(layout.bytes());
    io::decode_picture(input, header, type, pixels);
    if (io::parse_picture_header(io::encode_picture(header.format, layout, pixels, {})).shape != header.shape)
        std::abort();
}

void read_table(std::string_view input) {
    const auto scalar = Scalar(input.size() % (std::size_t(Scalar::f64) + 1));
    const io::NumberTable table = io::parse_number_table(input, scalar, "");
    if (io::count_elements(table.shape) * size_of(scalar) != table.scalars.size()) std::abort();
}

void read_cases(std::string_view input) {
    const io::ParameterTable table = io::parse_parameter_table(input, "");
    if (table.rows() == 0 || table.rows() * table.names.size() != table.values.size()) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view input(reinterpret_cast<const char*>(data), size);
    try {
        if (input.starts_with('\x89') || input.starts_with('\xFF') || input.starts_with("BM")) {
            read_picture(input);
        } else {
            input.starts_with('\x93') ? read_npy(input) : size % 2 == 0 ? read_table(input) : read_cases(input);
        }
    } catch (const pdlb::InputError&) {
        // A refusal is a right answer.
    }
    return 0;
}
