#pragma once

#include "io/formats/array_file.hpp"

// Each format's functions for its entry in `array_formats`. Those of HDF5, .npz and TIFF are in container_file.hpp.

namespace pdlb::io {

ArrayFile open_npy(const StampedFile& file, const ArrayHints& hints, const ArrayPart& part);
void write_npy(File& file, std::span<const SavedArray> arrays);

ArrayFile open_number_table(const StampedFile& file, const ArrayHints& hints, const ArrayPart& part);
void write_number_table(File& file, char separator, const SavedArray& array);

ArrayFile open_raw(const StampedFile& file, const ArrayHints& hints, const ArrayPart& part);
void write_raw(File& file, std::span<const SavedArray> arrays);

/// The contents decide which format it is.
ArrayFile open_picture(const StampedFile& file, const ArrayHints& hints, const ArrayPart& part);

}  // namespace pdlb::io
