#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/formats/container_protocol.hpp"
#include "pdlb/error.hpp"
#include "support/files.hpp"

// The formats of `pdlb-files`. Errors are InputError, and are worded to follow the file's name.

namespace pdlb::io {

/// Readers pass data on in pieces of about this size, where the format allows it.
constexpr std::size_t container_piece_bytes = std::size_t{4} << 20U;

/// One array of an open file.
class ContainerReader {
public:
    using Sink = std::function<void(std::span<const std::byte>)>;

    virtual ~ContainerReader() = default;

    /// Checks all that can be checked without reading the data.
    virtual ContainerAnswer describe(const ContainerRequest& request) = 0;
    /// After `describe`.
    virtual void read(const ContainerRequest& request, const Sink& sink) = 0;
    virtual std::vector<StampedFile> list_links() { return {}; }
};

struct ArrayToWrite {
    StoredArray stored;
    std::span<std::byte> data;  ///< Packed. A writer may change it.
};

std::unique_ptr<ContainerReader> open_hdf5(const std::string& path, const std::string& dataset);
std::unique_ptr<ContainerReader> open_npz(const std::string& path, const std::string& dataset);
std::unique_ptr<ContainerReader> open_tiff(const std::string& path, const std::string& dataset);

// Each gets an empty file, which it leaves open.
void write_hdf5(int descriptor, std::span<const ArrayToWrite> arrays);
void write_npz(int descriptor, std::span<const ArrayToWrite> arrays);
void write_tiff(int descriptor, std::span<const ArrayToWrite> arrays);

// Something that the file holds besides these datasets, as in "the dataset 'a'". Empty if there is nothing, or if the
// file is not of that format at all, as after a power cut.
std::string find_other_in_hdf5(const std::string& path, const std::vector<std::string>& datasets);
std::string find_other_in_npz(const std::string& path, const std::vector<std::string>& datasets);

/// For a `dataset` that the file lacks, or for none where the file has several. `known` has the best guesses first.
[[noreturn]] void refuse_dataset(const std::string& dataset, const std::vector<std::string>& known);

}  // namespace pdlb::io
