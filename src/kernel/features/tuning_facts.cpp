#include "kernel/features/ir_passes.hpp"

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include <algorithm>

#include "kernel/features/builtins.hpp"
#include "kernel/features/call_graph.hpp"
#include "kernel/features/compile.hpp"

namespace pdlb::kernel {
namespace {

bool calls_any(const llvm::Instruction& instruction, std::initializer_list<std::string_view> words) {
    const std::optional<Builtin> builtin = builtin_called(instruction);
    return builtin &&
           std::ranges::any_of(words, [&](auto word) { return builtin->name.find(word) != std::string::npos; });
}

/// A call that could not be inlined counts too, since no pass here follows it.
bool may_show_order(const llvm::Instruction& instruction) {
    return instruction.isVolatile() || instruction.isAtomic() || calls_unknown_code(instruction) ||
           defined_callee(instruction) != nullptr ||
           calls_any(instruction, {"atom", "fence", "printf", "sub_group", "work_group_", "pipe", "enqueue"});
}

/// Whether it makes a pointer of something else, or lets one escape.
bool loses_track_of_pointer(const llvm::Instruction& instruction) {
    if (llvm::isa<llvm::IntToPtrInst, llvm::PtrToIntInst>(instruction)) return true;
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    if (store != nullptr) return store->getValueOperand()->getType()->isPointerTy();
    return llvm::isa<llvm::LoadInst, llvm::ExtractValueInst>(instruction) && instruction.getType()->isPointerTy();
}

/// The parameter for a buffer through which a load or a store goes, unless that is `restrict` already.
const llvm::Argument* aliased_buffer_of(const llvm::Instruction& instruction) {
    const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&instruction);
    if (pointer == nullptr || pointer->getType()->getPointerAddressSpace() != global_space) return nullptr;
    llvm::SmallVector<const llvm::Value*> objects;
    llvm::getUnderlyingObjects(pointer, objects);
    const auto* buffer = objects.size() == 1 ? llvm::dyn_cast<llvm::Argument>(objects.front()) : nullptr;
    return buffer != nullptr && !buffer->hasNoAliasAttr() ? buffer : nullptr;
}

bool is_bound_by_aliasing(const llvm::Loop* loop) {
    llvm::SmallPtrSet<const llvm::Argument*, 4> buffers;
    bool stores = false;
    for (const llvm::BasicBlock* block : loop->blocks()) {
        for (const llvm::Instruction& instruction : *block) {
            const llvm::Argument* buffer = aliased_buffer_of(instruction);
            if (buffer == nullptr) continue;
            buffers.insert(buffer);
            stores = stores || llvm::isa<llvm::StoreInst>(instruction);
        }
    }
    return loop->isInnermost() && stores && buffers.size() > 1;
}

/// Rounding counts every other integer that becomes a float as a latent constant.
bool is_specializable(const llvm::Argument& argument, const Parameter& parameter) {
    const auto gives_float = [](const llvm::User* user) { return user->getType()->isFPOrFPVectorTy(); };
    const auto is_stored = [](const llvm::User* user) { return llvm::isa<llvm::StoreInst>(user); };
    return parameter.kind == Parameter::Kind::value && parameter.type && argument.getType()->isIntegerTy() &&
           !argument.use_empty() && llvm::none_of(argument.users(), gives_float) &&
           llvm::none_of(argument.users(), is_stored);
}

}  // namespace

TuningFacts find_tuning_facts(llvm::Function& kernel, const KernelSignature& signature, bool has_relaxed_math) {
    const auto synchronizes = [](const llvm::Instruction& each) {
        return calls_any(each, {"barrier", "async", "wait"});
    };
    const auto instructions = llvm::instructions(kernel);
    TuningFacts facts;
    if (llvm::any_of(instructions, may_show_order)) return facts;
    facts.is_order_free = true;
    facts.may_restrict =
        llvm::none_of(instructions, synchronizes) && llvm::none_of(instructions, loses_track_of_pointer);
    const llvm::DominatorTree dominators(kernel);
    const llvm::LoopInfo loops(dominators);
    facts.has_loops = !loops.empty();
    facts.is_bound_by_aliasing = facts.may_restrict && llvm::any_of(loops.getLoopsInPreorder(), is_bound_by_aliasing);
    for (const llvm::Argument& argument : kernel.args()) {
        if (is_specializable(argument, signature.parameters[argument.getArgNo()]))
            facts.specializable.push_back(argument.getArgNo());
    }
    facts.rounding = describe_rounding(kernel, has_relaxed_math);
    return facts;
}

}  // namespace pdlb::kernel
