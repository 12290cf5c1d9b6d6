#pragma once

#include "io/formats/array_file.hpp"
#include "io/formats/container_protocol.hpp"

// HDF5, .npz and TIFF files, for their entries in `array_formats`. `pdlb-files` does the work.

namespace pdlb::io {

ArrayFile open_container(Container container, const StampedFile& file, const ArrayHints& hints, const ArrayPart& part);
void write_container(Container container, File& file, std::span<const SavedArray> arrays);
void check_container_save(Container container, const std::filesystem::path& path, std::span<const SavedArray> arrays);

/// The other files that any frame of an HDF5 dataset comes from, as far as they can be found.
std::vector<StampedFile> files_linked_from(const std::filesystem::path& path, const std::string& dataset);

}  // namespace pdlb::io
