#pragma once

#include "kernel/analysis/work_model.hpp"

namespace llvm {
class Instruction;
class Loop;
}  // namespace llvm

namespace pdlb::kernel {

/// Adds what an instruction costs, apart from its accesses to memory and from branching.
void add_operation_costs(const llvm::Instruction& instruction, WorkCounts& costs);

/// The longest run of floating-point operations by which one pass of `loop` waits for the pass before.
double chained_operations(const llvm::Loop& loop);

}  // namespace pdlb::kernel
