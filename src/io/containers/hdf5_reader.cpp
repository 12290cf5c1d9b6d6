#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <bit>

#include "io/containers/hdf5_dataset.hpp"

namespace pdlb::io {
namespace {

/// What a dataset's elements are read as. The library converts the byte order and any odd precision.
struct Hdf5Element {
    Hdf5Id in_memory;
    DataType type;
    Shape shape;  ///< In scalars.
};

std::optional<Scalar> scalar_of_hdf5(hid_t type) {
    const H5T_class_t kind = H5Tget_class(type);
    const std::size_t size = H5Tget_size(type);
    if (size == 0 || size > 8) return std::nullopt;
    if (kind == H5T_FLOAT)
        return size == 2 && H5Tget_ebias(type) == 15 ? Scalar::f16 : size <= 4 ? Scalar::f32 : Scalar::f64;
    if (kind != H5T_INTEGER) return std::nullopt;
    return Scalar(2 * std::bit_width(size - 1) + (H5Tget_sign(type) == H5T_SGN_NONE ? 1 : 0));
}

std::string member_name(hid_t type, unsigned member) {
    const std::unique_ptr<char, herr_t (*)(void*)> name(H5Tget_member_name(type, member), H5free_memory);
    return name ? name.get() : "";
}

std::optional<Hdf5Element> complex_element(hid_t type) {
    if (H5Tget_nmembers(type) != 2) return std::nullopt;
    const std::string real = member_name(type, 0);
    const std::string imaginary = member_name(type, 1);
    const auto is_named = [&](const std::pair<const char*, const char*>& names) {
        return strcasecmp(real.c_str(), names.first) == 0 && strcasecmp(imaginary.c_str(), names.second) == 0;
    };
    constexpr std::array<std::pair<const char*, const char*>, 4> known{
        {{"r", "i"}, {"re", "im"}, {"real", "imag"}, {"real", "imaginary"}}};
    const auto scalar = scalar_of_hdf5(Hdf5Id(H5Tget_member_type(type, 0)));
    if (std::ranges::none_of(known, is_named) || !scalar ||
        scalar != scalar_of_hdf5(Hdf5Id(H5Tget_member_type(type, 1))))
        return std::nullopt;
    return Hdf5Element{hdf5_complex_type(*scalar, real.c_str(), imaginary.c_str()), {*scalar, 2}, {2}};
}

std::optional<Hdf5Element> element_of(hid_t type) {
    if (const auto scalar = scalar_of_hdf5(type)) return Hdf5Element{hdf5_type_of(*scalar), {*scalar}};
    const H5T_class_t kind = H5Tget_class(type);
    if (kind == H5T_COMPOUND) return complex_element(type);
    if (kind == H5T_BITFIELD && H5Tget_size(type) == 1) return Hdf5Element{Hdf5Id(H5Tcopy(type)), {Scalar::u8}};
    if (kind == H5T_ENUM) {
        // It is read as integers, since a conversion between enums loses the values that have no name.
        const auto scalar = scalar_of_hdf5(Hdf5Id(H5Tget_super(type)));
        const bool is_bool = scalar == Scalar::i8 && H5Tget_nmembers(type) == 2 && member_name(type, 0) == "FALSE";
        if (scalar) return Hdf5Element{hdf5_type_of(*scalar), {is_bool ? Scalar::u8 : *scalar}};
    }
    std::optional<Hdf5Element> inner = kind == H5T_ARRAY ? element_of(Hdf5Id(H5Tget_super(type))) : std::nullopt;
    if (!inner) return std::nullopt;
    std::array<hsize_t, H5S_MAX_RANK> extents{};
    const int rank = checked(H5Tget_array_dims2(type, extents.data()));
    inner->in_memory = Hdf5Id(H5Tarray_create2(inner->in_memory, unsigned(rank), extents.data()));
    inner->shape.insert(inner->shape.begin(), extents.begin(), extents.begin() + rank);
    return inner;
}

Hdf5Dataset open_dataset(const std::string& path, const std::string& name) {
    Hdf5Id file = open_hdf5_file(path);
    if (!name.empty()) return {std::move(file), name};
    const std::vector<std::string> known = hdf5_datasets_in(file);
    if (known.size() != 1) refuse_dataset(name, known);
    return {std::move(file), known[0]};
}

class Hdf5Reader final : public ContainerReader {
public:
    Hdf5Reader(const std::string& path, const std::string& name) : path_(path), dataset_(open_dataset(path, name)) {
        const Hdf5Id type(H5Dget_type(dataset_.id()));
        std::optional<Hdf5Element> element = element_of(type);
        if (!element) {
            const H5T_class_t kind = H5Tget_class(type);
            throw InputError(
                fmt::format("holds {} in '{}': save integers or floats of up to 64 bits as a dataset of their own",
                            kind == H5T_STRING     ? "text"
                            : kind == H5T_COMPOUND ? "records"
                                                   : "a type that OpenCL lacks",
                            dataset_.name()));
        }
        element_ = std::move(*element);
    }

    ContainerAnswer describe(const ContainerRequest& request) override {
        refuse_if_being_written(path_);
        const Frames frames = select_frames(dataset_.shape(), request.slice);
        Hdf5Dataset::Files files;
        dataset_.check(frames.first, frames.count, files);
        StoredArray array{dataset_.name(), element_.type, frames.shape,
                          element_.type.width == 2 && is_floating(element_.type.scalar),
                          dataset_.is_compressed() ? 1 : 0};
        array.shape.insert(array.shape.end(), element_.shape.begin(), element_.shape.end());
        if (array.shape.size() >= max_dimensions)
            throw InputError(fmt::format("has more than the limit of {} extents", max_dimensions - 1));
        return {.array = std::move(array), .frames = frames.total, .linked = as_list(files)};
    }

    void read(const ContainerRequest& request, const Sink& sink) override {
        const Shape& shape = dataset_.shape();
        if (count_elements(shape) == 0) return;
        const Frames frames = select_frames(shape, request.slice);
        const std::size_t frame_bytes = count_elements(shape) / frames.total * H5Tget_size(element_.in_memory);
        // Pieces end where chunks do, so that none is inflated twice.
        const std::size_t chunk = dataset_.chunk_frames();
        const std::size_t step = std::max<std::size_t>(container_piece_bytes / frame_bytes / chunk, 1) * chunk;
        const auto piece = std::make_unique_for_overwrite<std::byte[]>(std::min(step, frames.count) * frame_bytes);
        std::vector<hsize_t> start(shape.size());
        std::vector<hsize_t> extents(shape.begin(), shape.end());
        for (std::size_t at = frames.first, end = at + frames.count; at < end;) {
            const std::size_t count = std::min(step - at % step, end - at);
            const Hdf5Id in_file(H5Dget_space(dataset_.id()));
            if (!shape.empty()) {
                start[0] = at;
                extents[0] = count;
                checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, extents.data(), nullptr));
            }
            const Hdf5Id in_memory(H5Screate_simple(int(extents.size()), extents.data(), nullptr));
            // What was never written, and has no fill value, is left as it is.
            std::fill_n(piece.get(), count * frame_bytes, std::byte{0});
            checked(H5Dread(dataset_.id(), element_.in_memory, in_memory, in_file, H5P_DEFAULT, piece.get()));
            sink({piece.get(), count * frame_bytes});
            at += count;
        }
    }

    std::vector<StampedFile> list_links() override {
        Hdf5Dataset::Files files;
        dataset_.list_files(files);
        return as_list(files);
    }

private:
    static std::vector<StampedFile> as_list(const Hdf5Dataset::Files& files) {
        std::vector<StampedFile> list;
        list.reserve(files.size());
        for (const auto& [path, stamp] : files) list.push_back({path, stamp});
        return list;
    }

    std::string path_;
    Hdf5Dataset dataset_;
    Hdf5Element element_;
};

}  // namespace

std::unique_ptr<ContainerReader> open_hdf5(const std::string& path, const std::string& dataset) {
    return std::make_unique<Hdf5Reader>(path, dataset);
}

}  // namespace pdlb::io
