#include "kernel/features/ir_passes.hpp"

#include <fmt/core.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Error.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <algorithm>
#include <deque>
#include <map>
#include <stdexcept>

#include "kernel/features/call_graph.hpp"

namespace pdlb::kernel {
namespace {

constexpr std::size_t max_inlined_instructions = 40'000;

void run_passes(llvm::Module& module, const char* pipeline) {
    const std::unique_ptr<LLVMOpaquePassBuilderOptions, void (*)(LLVMPassBuilderOptionsRef)> options(
        LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
    if (LLVMErrorRef error = LLVMRunPasses(llvm::wrap(&module), pipeline, nullptr, options.get())) {
        throw std::logic_error(llvm::toString(llvm::unwrap(error)));
    }
}

bool is_kernel(const llvm::Function& function) {
    return function.getCallingConv() == llvm::CallingConv::SPIR_KERNEL;
}

bool is_recursive(llvm::Function& function) {
    return std::ranges::any_of(reachable_instructions(function),
                               [&](const auto* instruction) { return defined_callee(*instruction) == &function; });
}

/// Breadth first, so that what the limit leaves out is the deepest. `recursive` keeps what is known of each callee.
void flatten(llvm::Function& kernel, std::map<const llvm::Function*, bool>& recursive) {
    std::deque<llvm::CallBase*> calls;
    for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
        if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) calls.push_back(call);
    }
    for (std::size_t added = 0; !calls.empty() && added < max_inlined_instructions; calls.pop_front()) {
        llvm::Function* callee = defined_callee(*calls.front());
        if (callee != nullptr && !recursive.contains(callee)) recursive[callee] = is_recursive(*callee);
        if (callee == nullptr || recursive[callee]) continue;
        added += callee->getInstructionCount();
        llvm::InlineFunctionInfo inlined;
        if (!llvm::InlineFunction(*calls.front(), inlined).isSuccess()) continue;
        calls.insert(calls.end(), inlined.InlinedCallSites.begin(), inlined.InlinedCallSites.end());
    }
}

}  // namespace

void inline_calls(llvm::Module& module) {
    for (llvm::Function& function : module) {
        if (!function.isDeclaration() && !is_kernel(function)) function.setLinkage(llvm::Function::InternalLinkage);
    }
    run_passes(module, "globaldce,function(mem2reg)");
    std::map<const llvm::Function*, bool> recursive;
    for (llvm::Function& function : module) {
        if (!function.isDeclaration() && is_kernel(function)) flatten(function, recursive);
    }
    run_passes(module, "globaldce,function(mem2reg)");
}

void split_aggregates(llvm::Module& module) {
    run_passes(module, "function(sroa)");
}

void optimize_like_a_driver(llvm::Module& module) {
    // Clang marks every call convergent, which would pin get_global_size and sqrt inside their loops.
    for (llvm::Function& function : module) {
        if (!function.isDeclaration() || function.isIntrinsic() || !function.doesNotAccessMemory()) continue;
        function.setNotConvergent();
        function.setSpeculatable();
        for (llvm::User* user : function.users()) {
            if (auto* call = llvm::dyn_cast<llvm::CallBase>(user)) call->setNotConvergent();
        }
    }
    // Later releases abort if one round of combining leaves work undone, and spell one pass's name anew.
    const std::string combine = LLVM_VERSION_MAJOR >= 18 ? "instcombine<no-verify-fixpoint>" : "instcombine";
    const std::string lower_switches = LLVM_VERSION_MAJOR >= 19 ? "lower-switch" : "lowerswitch";
    const std::string pipeline = fmt::format(
        "function(early-cse,simplifycfg,{0},simplifycfg,reassociate,loop-mssa(loop-rotate,licm),early-cse<memssa>,"
        "{0},adce,simplifycfg,{1},fix-irreducible,loop-simplify)",
        combine, lower_switches);
    run_passes(module, pipeline.c_str());
}

}  // namespace pdlb::kernel
