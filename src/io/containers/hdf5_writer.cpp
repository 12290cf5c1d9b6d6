#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "io/containers/hdf5_library.hpp"

namespace pdlb::io {
namespace {

/// The size of the library's default cache.
constexpr std::size_t written_chunk_bytes = std::size_t{1} << 20U;

/// As many whole rows and frames as fit.
std::vector<hsize_t> chunk_for(std::vector<hsize_t> extents, std::size_t unit) {
    hsize_t room = written_chunk_bytes / unit;
    for (auto extent = extents.rbegin(); extent != extents.rend(); ++extent) {
        *extent = std::min(*extent, room);
        room /= *extent;
    }
    return extents;
}

void write_dataset(hid_t file, const ArrayToWrite& array) {
    const StoredArray& stored = array.stored;
    const Scalar scalar = stored.type.scalar;
    const Hdf5Id type = stored.is_complex ? hdf5_complex_type(scalar, "r", "i") : hdf5_type_of(scalar);
    const std::vector<hsize_t> extents(stored.shape.begin(), stored.shape.end() - (stored.is_complex ? 1 : 0));
    const Hdf5Id space(H5Screate_simple(int(extents.size()), extents.data(), nullptr));

    const Hdf5Id linking(H5Pcreate(H5P_LINK_CREATE));
    checked(H5Pset_create_intermediate_group(linking, 1));
    checked(H5Pset_char_encoding(linking, H5T_CSET_UTF8));
    const Hdf5Id creation(H5Pcreate(H5P_DATASET_CREATE));
    checked(H5Pset_obj_track_times(creation, false));  // Equal results are equal files.
    if (stored.compression != 0 && !extents.empty() && !array.data.empty()) {
        checked(H5Pset_chunk(creation, int(extents.size()), chunk_for(extents, H5Tget_size(type)).data()));
        checked(H5Pset_shuffle(creation));
        checked(H5Pset_deflate(creation, unsigned(stored.compression)));
    }
    Hdf5Id dataset(H5Dcreate2(file, stored.dataset.c_str(), type, space, linking, creation, H5P_DEFAULT));
    if (!array.data.empty()) checked(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.data.data()));
    checked(H5Dclose(dataset.release()));
}

bool has_attributes(hid_t object) {
    const auto stop = [](hid_t, const char*, const H5A_info_t*, void*) -> herr_t { return 1; };
    return checked(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, stop, nullptr)) > 0;
}

}  // namespace

void write_hdf5(int descriptor, std::span<const ArrayToWrite> arrays) {
    start_hdf5();
    errno = 0;
    try {
        // The default driver insists on the file's real name, and a draft has none.
        const Hdf5Id access(H5Pcreate(H5P_FILE_ACCESS));
        checked(H5Pset_fapl_stdio(access));
        const std::string path = fmt::format("/proc/self/fd/{}", descriptor);
        Hdf5Id file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access));
        for (const ArrayToWrite& array : arrays) write_dataset(file, array);
        checked(H5Fflush(file, H5F_SCOPE_LOCAL));
        checked(H5Fclose(file.release()));
    } catch (const InputError& error) {
        throw InputError(fmt::format("could not be written: {}",
                                     errno != 0 ? std::generic_category().message(errno) : error.what()));
    }
}

std::string find_other_in_hdf5(const std::string& path, const std::vector<std::string>& datasets) {
    if (!is_hdf5(path)) return "";
    const Hdf5Id file = open_hdf5_file(path);
    const std::vector<Hdf5Link> links = hdf5_links_in(file);
    for (const Hdf5Link& link : links) {
        const bool is_saved = std::ranges::count(datasets, link.name) > 0;
        const bool leads_to_saved =
            std::ranges::any_of(datasets, [&](const std::string& name) { return name.starts_with(link.name + '/'); });
        if (link.type != H5L_TYPE_HARD || (!is_saved && !leads_to_saved)) return fmt::format("'/{}'", link.name);
        const Hdf5Id object(H5Oopen(file, link.name.c_str(), H5P_DEFAULT));
        if (!is_saved && H5Iget_type(object) != H5I_GROUP) return fmt::format("'/{}'", link.name);
        if (has_attributes(object)) return fmt::format("attributes of '/{}'", link.name);
    }
    if (has_attributes(Hdf5Id(H5Oopen(file, "/", H5P_DEFAULT)))) return "attributes of '/'";
    hsize_t user_block = 0;
    checked(H5Pget_userblock(Hdf5Id(H5Fget_create_plist(file)), &user_block));
    return user_block > 0 ? "a user block" : "";
}

}  // namespace pdlb::io
