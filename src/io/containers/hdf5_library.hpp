#pragma once

#include <hdf5.h>

#include <string>
#include <utility>
#include <vector>

#include "io/containers/container.hpp"

// What reading and writing HDF5 files share.

namespace pdlb::io {

/// Throws InputError with the library's last error.
[[noreturn]] void fail_in_hdf5();

/// What the library says of its last error, at the place where that began.
std::string hdf5_error();
/// That text in brackets, and then the likely fix.
std::string explain_hdf5_error(const std::string& reason);

template <class Status>
Status checked(Status status) {
    if (status < 0) fail_in_hdf5();
    return status;
}

/// Owns any of the library's identifiers.
class Hdf5Id {
public:
    Hdf5Id() = default;
    /// Throws if the call that gave `id` failed.
    explicit Hdf5Id(hid_t id) : id_(checked(id)) {}
    Hdf5Id(Hdf5Id&& other) noexcept : id_(other.release()) {}
    Hdf5Id& operator=(Hdf5Id other) noexcept {
        std::swap(id_, other.id_);
        return *this;
    }
    ~Hdf5Id() {
        if (id_ >= 0) H5Idec_ref(id_);
    }

    operator hid_t() const { return id_; }
    hid_t release() { return std::exchange(id_, -1); }

private:
    hid_t id_ = -1;
};

/// Call it before anything else of the library's.
void start_hdf5();

/// Whether the file has HDF5's signature.
bool is_hdf5(const std::string& path);
/// Throws InputError if a program has it open for writing. No lock is kept, so that none is in a writer's way later.
void refuse_if_being_written(const std::string& path);
/// For reading.
Hdf5Id open_hdf5_file(const std::string& path);

/// The text that a call such as H5Fget_name gives, when it is called with a buffer and its size.
template <class Get>
std::string hdf5_text(const Get& get) {
    std::string text(std::size_t(checked(get(nullptr, 0))), '\0');
    checked(get(text.data(), text.size() + 1));
    return text;
}

struct Hdf5Link {
    std::string name;  ///< From the root, with no slash before it.
    H5L_type_t type = H5L_TYPE_HARD;
};

/// Those in all of the file's groups.
std::vector<Hdf5Link> hdf5_links_in(hid_t file);

/// As this machine has it.
Hdf5Id hdf5_type_of(Scalar scalar);
/// A compound of two parts with these names.
Hdf5Id hdf5_complex_type(Scalar scalar, const char* real, const char* imaginary);

}  // namespace pdlb::io
