#include "kernel/features/call_graph.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/InstrTypes.h>

namespace pdlb::kernel {

llvm::Function* defined_callee(const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    return callee != nullptr && !callee->isDeclaration() ? callee : nullptr;
}

std::vector<llvm::Function*> reachable_functions(llvm::Function& root) {
    llvm::SetVector<llvm::Function*> functions;
    functions.insert(&root);
    for (std::size_t next = 0; next < functions.size(); ++next) {
        for (const llvm::Instruction& instruction : llvm::instructions(functions[next])) {
            if (llvm::Function* callee = defined_callee(instruction)) functions.insert(callee);
        }
    }
    return {functions.begin(), functions.end()};
}

std::vector<const llvm::Instruction*> reachable_instructions(llvm::Function& root) {
    std::vector<const llvm::Instruction*> all;
    for (const llvm::Function* function : reachable_functions(root)) {
        for (const llvm::Instruction& instruction : llvm::instructions(function)) all.push_back(&instruction);
    }
    return all;
}

}  // namespace pdlb::kernel
