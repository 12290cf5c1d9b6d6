#pragma once

#include <optional>

#include "job/signature.hpp"

namespace llvm {
class Argument;
}

namespace pdlb::kernel {

/// Takes IR after inline_calls. `parameter` describes `pointer`.
std::optional<DenseStore> prove_dense_store(const llvm::Argument& pointer, const Parameter& parameter);

}  // namespace pdlb::kernel
