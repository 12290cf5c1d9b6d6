#include "kernel/features/call_graph.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/GlobalVariable.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/InstrTypes.h>

namespace pdlb::kernel {

llvm::Function* defined_callee(const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    return callee != nullptr && !callee->isDeclaration() ? callee : nullptr;
}

bool calls_unknown_code(const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (call == nullptr) return false;
    const llvm::Function* callee = call->getCalledFunction();
    if (callee == nullptr) return true;
    const std::string_view name = callee->getName();
    return callee->isDeclaration() && !callee->isIntrinsic() && !name.starts_with("_Z") && name != "printf" &&
           name != "__translate_sampler_initializer";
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

std::vector<const llvm::GlobalVariable*> reachable_variables(llvm::Function& root) {
    llvm::SetVector<const llvm::GlobalVariable*> variables;
    const std::vector<const llvm::Instruction*> instructions = reachable_instructions(root);
    llvm::SetVector<const llvm::User*> users(instructions.begin(), instructions.end());
    for (std::size_t next = 0; next < users.size(); ++next) {
        for (const llvm::Value* operand : users[next]->operand_values()) {
            if (const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(operand)) variables.insert(variable);
            if (const auto* expression = llvm::dyn_cast<llvm::ConstantExpr>(operand)) users.insert(expression);
        }
    }
    return {variables.begin(), variables.end()};
}

}  // namespace pdlb::kernel
