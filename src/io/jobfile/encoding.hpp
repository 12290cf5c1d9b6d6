#pragma once

#include "io/jobfile/buffer_opener.hpp"

// How a job's buffers are saved. Errors are placed in the job file.

namespace pdlb::io {

/// The name under which a buffer is saved, in a format that has datasets.
std::string saved_dataset(const BufferDefinition& buffer, const Instance& instance);

/// Whether a buffer's elements are complex numbers: as "encode" says, or else if they can be and its job reads any.
bool holds_complex(BufferIndex index, const Instance& instance, BufferOpener& opener,
                   std::span<const Product> upstream);

Encoding encoding_of(const ArrayFormat& format, BufferIndex index, const Instance& instance, BufferOpener& opener,
                     std::span<const Product> upstream);

/// Adds nothing for what a format does by default, since stored journals hold that digest.
void hash_encoding(Hasher& hasher, const ArrayFormat& format, const Encoding& encoding);

/// Roughly one core's seconds.
double encoding_s(const ArrayFormat& format, const ArrayLayout& layout, const Encoding& encoding);

}  // namespace pdlb::io
