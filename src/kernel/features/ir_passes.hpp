#pragma once

#include <optional>

#include "job/signature.hpp"
#include "kernel/analysis/static_features.hpp"
#include "kernel/analysis/work_model.hpp"

// The passes that analyze_program runs over a program's IR.

namespace llvm {
class Argument;
class Function;
class Module;
}  // namespace llvm

namespace pdlb::kernel {

/// Takes unoptimised IR. A function that is called from several places counts once.
StaticFeatures count_static_features(llvm::Function& kernel);

/// Finds what a kernel can learn of its launch, and so how it may be wrapped: `sees_group`, `work_item_functions` and
/// `is_callable`. Takes unoptimised IR.
void describe_launch_use(llvm::Function& kernel, KernelSignature& signature);

/// Inlines calls into each kernel, short of recursion and of a limit on size, and moves variables into registers.
/// Every access to a buffer stays.
void inline_calls(llvm::Module& module);

/// Removes the work that any driver would, but neither unrolls nor vectorises. Afterwards every cycle is a loop in
/// LLVM's simplified form, rotated where it can be, and there is no switch.
void optimize_like_a_driver(llvm::Module& module);

/// Takes IR after inline_calls. `parameter` describes `pointer`.
std::optional<DenseStore> prove_dense_store(const llvm::Argument& pointer, const Parameter& parameter);

/// Takes IR after optimize_like_a_driver.
WorkModel build_work_model(llvm::Function& kernel);

}  // namespace pdlb::kernel
