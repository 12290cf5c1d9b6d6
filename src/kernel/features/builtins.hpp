#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "job/data_type.hpp"

namespace llvm {
class Instruction;
class Value;
}  // namespace llvm

namespace pdlb::kernel {

/// What a built-in function's mangled name says of a parameter, which the IR's types don't.
struct BuiltinParameter {
    DataType type;  ///< Of the value or the pointee; `int` for anything that is no number.
    bool points_to_const = false;
};

/// A call of one of OpenCL's built-in functions or of LLVM's intrinsics.
struct Builtin {
    std::string name;                          ///< "vload4", "llvm.smin".
    std::vector<BuiltinParameter> parameters;  ///< Empty for intrinsics and printf.

    bool is_atomic() const;
    /// vloadn, vstoren and their half and aligned forms: how many components they move. Otherwise 0.
    std::size_t moved_components() const;
    /// For those: how many components lie between one index and the next.
    std::size_t components_of_step() const;
    bool is_async_copy() const;
    /// Whether it accesses just the value that each of its pointers points to.
    bool accesses_one_value() const;
    /// Whether it accesses no buffer or array through its arguments, though they may be pointers in the IR.
    bool ignores_pointers() const;
};

/// None unless `value` calls a function that the program doesn't define.
std::optional<Builtin> builtin_called(const llvm::Value& value);
/// Whether it marks a site of a guarded kernel, whose `kind` is "_memory" or "_index". See kernel/guard/probes.cl.
bool is_probe(const llvm::Instruction& instruction, std::string_view kind);
/// Of a load or a store.
std::int64_t bytes_moved_by(const llvm::Instruction& instruction);

}  // namespace pdlb::kernel
