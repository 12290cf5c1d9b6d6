#pragma once

#include <cstddef>
#include <vector>

#include "job/data_type.hpp"

namespace llvm {
class Function;
class Module;
class Value;
}  // namespace llvm

// The parts of a kernel's signature that are proven from its IR. Each covers the functions that the kernel calls.

namespace pdlb::kernel {

/// Takes unoptimised IR, which has every access that a driver might keep.
std::size_t assumed_alignment(llvm::Function& kernel);
/// Takes unoptimised IR. Floats that are widened only to be printed don't count.
bool computes_in_double(llvm::Function& kernel);

/// Takes IR after inline_calls. True unless every use of the pointer, and of those made from it, surely only reads.
bool may_write_through(const llvm::Value& pointer);
/// Takes IR after inline_calls. The types as which the image's pixels are read or written.
std::vector<Scalar> channel_types_of(const llvm::Value& image);
/// Takes IR after inline_calls. Whether any kernel may write a program-scope or static variable.
bool writes_own_variables(const llvm::Module& module);
/// Takes IR after inline_calls. Whether this kernel may read or write a variable that any may write.
bool uses_written_variables(llvm::Function& kernel);
/// Takes IR after inline_calls.
std::size_t private_array_bytes(llvm::Function& kernel);

}  // namespace pdlb::kernel
