#pragma once

#include <vector>

namespace llvm {
class Function;
class GlobalVariable;
class Instruction;
}  // namespace llvm

namespace pdlb::kernel {

/// The function that `instruction` calls, if it is a call and the program defines that function.
llvm::Function* defined_callee(const llvm::Instruction& instruction);

/// Assembly, or a function that only a driver knows.
bool calls_unknown_code(const llvm::Instruction& instruction);

/// `root` first, then once each the defined functions that it calls, however indirectly.
std::vector<llvm::Function*> reachable_functions(llvm::Function& root);

/// The instructions of those functions.
std::vector<const llvm::Instruction*> reachable_instructions(llvm::Function& root);

/// Once each, the variables that those instructions name: at program scope, static, or in local memory.
std::vector<const llvm::GlobalVariable*> reachable_variables(llvm::Function& root);

}  // namespace pdlb::kernel
