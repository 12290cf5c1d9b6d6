#include "io/containers/hdf5_library.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <lzf.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "support/settings.hpp"

namespace pdlb::io {
namespace {

/// Whether the user has left HDF5's locks on. The first call turns the library's own off.
bool heeds_hdf5_locks() {
    static const bool heeds = [] {
        const bool is_off = env::hdf5_use_file_locking.value() == "FALSE" || env::hdf5_use_file_locking.value() == "0";
        setenv(env::hdf5_use_file_locking.name, "FALSE", 1);
        return !is_off;
    }();
    return heeds;
}

/// Decodes the filter that is built into h5py. Its third value, if it has one, is a chunk's size, to which
/// an earlier filter may have added a little.
std::size_t decode_lzf(unsigned flags, std::size_t count, const unsigned* values, std::size_t bytes, std::size_t* room,
                       void** buffer) {
    constexpr std::size_t max_lzf_ratio = 88;
    const std::size_t most = std::min<std::size_t>(
        count >= 3 && values[2] != 0 ? std::size_t{values[2]} + 1024 : UINT_MAX, bytes * max_lzf_ratio);
    void* decoded = (flags & H5Z_FLAG_REVERSE) != 0 ? H5allocate_memory(most, true) : nullptr;
    const std::size_t size = decoded != nullptr ? lzf_decompress(*buffer, unsigned(bytes), decoded, unsigned(most)) : 0;
    if (size > 0) {
        std::swap(*buffer, decoded);
        *room = most;
    }
    H5free_memory(decoded);
    return size;
}

}  // namespace

std::string hdf5_error() {
    std::string text;
    const auto keep_first = [](unsigned, const H5E_error2_t* error, void* kept) -> herr_t {
        auto& first = *static_cast<std::string*>(kept);
        if (first.empty() && error->desc != nullptr) first = error->desc;
        return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &text);
    return text.empty() ? "its values make no sense" : text;
}

std::string explain_hdf5_error(const std::string& reason) {
    const char* advice = "if it is damaged, fetch or save it again";
    if (reason.find("already open for write") != std::string::npos) {
        advice = "it is open for writing, so wait for that program, or run h5clear -s if that has crashed";
    } else if (reason.find("version") != std::string::npos) {
        advice = "unless it is damaged, it is newer than pdlb's HDF5 " H5_PACKAGE_VERSION
                 ", so save it with the default `libver`";
    }
    return fmt::format("({}): {}", reason, advice);
}

void fail_in_hdf5() {
    throw InputError("cannot be read as HDF5 " + explain_hdf5_error(hdf5_error()));
}

void start_hdf5() {
    heeds_hdf5_locks();
    // The library must find the same files that `Hdf5Dataset` has checked.
    unsetenv(env::hdf5_vds_prefix.name);
    unsetenv(env::hdf5_extfile_prefix.name);
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    static constexpr H5Z_class2_t lzf{H5Z_CLASS_T_VERS, 32000, 0, 1, "lzf", nullptr, nullptr, decode_lzf};
    checked(H5Zregister(&lzf));
}

bool is_hdf5(const std::string& path) {
    const File file(path, O_RDONLY);
    constexpr std::string_view signature = "\x89HDF\r\n\x1A\n";
    std::string found(signature.size(), '\0');
    for (std::uint64_t at = 0; at + found.size() <= file.size(); at = std::max<std::uint64_t>(2 * at, 512)) {
        file.read_at(at, std::as_writable_bytes(std::span(found)));
        if (found == signature) return true;
    }
    return false;
}

void refuse_if_being_written(const std::string& path) {
    const File file(path, O_RDONLY);
    if (heeds_hdf5_locks() && flock(file.descriptor(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        throw InputError("is open for writing in a program: close it there first");
}

Hdf5Id open_hdf5_file(const std::string& path) {
    start_hdf5();
    refuse_if_being_written(path);
    if (!is_hdf5(path)) throw InputError("is not an HDF5 file: name it .bin if it holds raw bytes");
    return Hdf5Id(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
}

std::vector<Hdf5Link> hdf5_links_in(hid_t file) {
    std::vector<Hdf5Link> links;
    const auto add = [](hid_t, const char* name, const H5L_info_t* link, void* list) -> herr_t {
        static_cast<std::vector<Hdf5Link>*>(list)->push_back({name, link->type});
        return 0;
    };
    checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, add, &links));
    return links;
}

Hdf5Id hdf5_type_of(Scalar scalar) {
    // In the order of Scalar.
    const std::array types{H5T_STD_I8LE,  H5T_STD_U8LE,  H5T_STD_I16LE,  H5T_STD_U16LE,  H5T_STD_I32LE, H5T_STD_U32LE,
                           H5T_STD_I64LE, H5T_STD_U64LE, H5T_IEEE_F32LE, H5T_IEEE_F32LE, H5T_IEEE_F64LE};
    Hdf5Id type(H5Tcopy(types.at(std::size_t(scalar))));
    if (scalar == Scalar::f16) {
        checked(H5Tset_fields(type, 15, 10, 5, 0, 10));
        checked(H5Tset_size(type, 2));
        checked(H5Tset_ebias(type, 15));
    }
    return type;
}

Hdf5Id hdf5_complex_type(Scalar scalar, const char* real, const char* imaginary) {
    const Hdf5Id part = hdf5_type_of(scalar);
    Hdf5Id type(H5Tcreate(H5T_COMPOUND, 2 * size_of(scalar)));
    checked(H5Tinsert(type, real, 0, part));
    checked(H5Tinsert(type, imaginary, size_of(scalar), part));
    return type;
}

}  // namespace pdlb::io
