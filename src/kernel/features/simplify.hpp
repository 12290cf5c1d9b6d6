#pragma once

namespace llvm {
class Module;
}

namespace pdlb::kernel {

/// Inlines calls into each kernel, short of recursion and of a limit on size, and moves variables into registers.
/// Every access to a buffer stays.
void inline_calls(llvm::Module& module);

/// Removes the work that any driver would, but neither unrolls nor vectorises. Afterwards every cycle is a loop in
/// LLVM's simplified form, rotated where it can be, and there is no switch.
void optimize_like_a_driver(llvm::Module& module);

}  // namespace pdlb::kernel
