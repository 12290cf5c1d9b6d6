#pragma once

#include <optional>
#include <vector>

#include "job/signature.hpp"
#include "kernel/analysis/bounds_model.hpp"
#include "kernel/analysis/static_features.hpp"
#include "kernel/analysis/tuning_facts.hpp"
#include "kernel/analysis/work_model.hpp"

// The passes that analyze_program runs over a program's IR, in order. Each covers the functions that a kernel calls.

namespace llvm {
class Argument;
class Function;
class Module;
class Value;
}  // namespace llvm

namespace pdlb::kernel {

// These take unoptimised IR, which has every access that a driver might keep.

/// A function that is called from several places counts once.
StaticFeatures count_static_features(llvm::Function& kernel);
std::size_t assumed_alignment(llvm::Function& kernel);
/// For a kernel whose calls are inlined. False only if every access is at a multiple of the alignment that it assumes.
bool may_be_misaligned(llvm::Function& kernel);
/// Floats that are widened only to be printed don't count.
bool computes_in_double(llvm::Function& kernel);
/// Finds what a kernel can learn of its launch, and so how it may be wrapped: `sees_group`, `work_item_functions` and
/// `is_callable`.
void describe_launch_use(llvm::Function& kernel, KernelSignature& signature);
/// Marks each multiplication that a driver's front end makes part of a multiply-add.
void mark_contractions(llvm::Module& module);

/// Inlines calls into each kernel, short of recursion and of a limit on size, and moves variables into registers.
/// Every access to a buffer stays.
void inline_calls(llvm::Module& module);

// These take IR after inline_calls.

/// Keeps in memory each private variable that an access may stray from. split_aggregates would delete such an access.
void keep_private_accesses(llvm::Function& kernel);
/// Deletes the probes of fixed places in private variables, which would keep those out of registers.
void erase_needless_probes(llvm::Function& kernel);

/// Moves the parts of structs and arrays into registers too, where their indices are constants.
void split_aggregates(llvm::Module& module);

// These take IR after split_aggregates.

/// A guarded kernel's accesses are given by its probes, each with its site. See kernel/guard/probes.cl.
enum class AccessKind { instructions, probes };
/// None if the kernel is too large, or may access memory in a way that is not understood.
std::optional<BoundsModel> build_bounds_model(llvm::Function& kernel, AccessKind kind);

/// Whether a loop may write to two arrays by turns. See kernel/analysis/alternating_loops.hpp.
bool has_alternating_loop(llvm::Function& kernel);
std::size_t private_array_bytes(llvm::Function& kernel);
/// The types as which the image's pixels are read or written.
std::vector<Scalar> channel_types_of(const llvm::Value& image);
/// True unless every use of the pointer, and of those made from it, surely only reads.
bool may_write_through(const llvm::Value& pointer);
/// `parameter` describes `pointer`.
std::optional<DenseStore> prove_dense_store(const llvm::Argument& pointer, const Parameter& parameter);
/// Whether any kernel may write a program-scope or static variable.
bool writes_own_variables(const llvm::Module& module);
/// Whether this kernel may read or write a variable that any may write.
bool uses_written_variables(llvm::Function& kernel);
/// Takes a module that was marked by mark_contractions. With relaxed math, a compiler may round in any way.
Rounding describe_rounding(llvm::Function& kernel, bool is_relaxed);
TuningFacts find_tuning_facts(llvm::Function& kernel, const KernelSignature& signature, bool has_relaxed_math);

/// Removes the work that any driver would, but neither unrolls nor vectorises. Afterwards every cycle is a loop in
/// LLVM's simplified form, rotated where it can be, and there is no switch.
void optimize_like_a_driver(llvm::Module& module);

/// Takes IR after optimize_like_a_driver.
WorkModel build_work_model(llvm::Function& kernel);

}  // namespace pdlb::kernel
