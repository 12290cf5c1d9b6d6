#include "kernel/features/ir_passes.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/IntrinsicInst.h>

#include <map>
#include <set>

#include "kernel/features/builtins.hpp"

namespace pdlb::kernel {
namespace {

struct LoopAccesses {
    std::map<const llvm::Value*, std::size_t> counts;  ///< For each array.
    std::set<std::pair<const llvm::BasicBlock*, const llvm::Value*>> stores;
    bool has_picked_store = false;  ///< One store may go to several arrays.

    void add(const llvm::Instruction& instruction, const llvm::Value* pointer, bool may_store) {
        llvm::SmallVector<const llvm::Value*> arrays;
        llvm::getUnderlyingObjects(pointer, arrays, nullptr, 0);
        has_picked_store = has_picked_store || (may_store && arrays.size() > 1);
        for (const llvm::Value* array : arrays) {
            ++counts[array];
            if (may_store) stores.emplace(instruction.getParent(), array);
        }
    }

    /// A driver inlines a builtin, so that its pointers become those of loads and stores.
    void add(const llvm::Instruction& instruction) {
        if (const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&instruction))
            return add(instruction, pointer, llvm::isa<llvm::StoreInst>(instruction));
        const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
        if (call == nullptr || call->isLifetimeStartOrEnd()) return;
        const std::optional<Builtin> builtin = builtin_called(instruction);
        const bool only_loads = builtin && (builtin->name.starts_with("vload") || builtin->name.starts_with("read_"));
        for (const llvm::Value* argument : call->args()) {
            if (argument->getType()->isPointerTy()) add(instruction, argument, !only_loads);
        }
    }
};

/// A compiler may merge the stores of two branches into one that picks its array. It takes a further access to
/// either array to see them out of order.
bool may_alternate(const llvm::Loop& loop, const llvm::DominatorTree& dominators) {
    LoopAccesses accesses;
    for (const llvm::BasicBlock* block : loop.blocks()) {
        for (const llvm::Instruction& instruction : *block) accesses.add(instruction);
    }
    for (const auto& [block, array] : accesses.stores) {
        if (accesses.counts[array] < 2) continue;
        for (const auto& [other_block, other_array] : accesses.stores) {
            if (array != other_array && !dominators.dominates(block, other_block) &&
                !dominators.dominates(other_block, block))
                return true;
        }
    }
    return accesses.has_picked_store;
}

}  // namespace

// Outer loops count too, since a driver may unroll the inner ones.
bool has_alternating_loop(llvm::Function& kernel) {
    const llvm::DominatorTree dominators(kernel);
    return llvm::any_of(llvm::LoopInfo(dominators),
                        [&](const llvm::Loop* loop) { return may_alternate(*loop, dominators); });
}

}  // namespace pdlb::kernel
