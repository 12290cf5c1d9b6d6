#include "kernel/features/ir_passes.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/Constants.h>

#include <algorithm>

#include "kernel/features/block_recorder.hpp"
#include "kernel/features/call_graph.hpp"
#include "kernel/features/compile.hpp"
#include "kernel/features/operation_costs.hpp"

namespace pdlb::kernel {
namespace {

std::size_t declared_local_bytes(llvm::Function& kernel) {
    std::size_t bytes = 0;
    for (const llvm::GlobalVariable* array : reachable_variables(kernel)) {
        if (array->getAddressSpace() == local_space)
            bytes += kernel.getParent()->getDataLayout().getTypeAllocSize(array->getValueType());
    }
    return bytes;
}

/// Whether a floating-point value that is carried from pass to pass decides the loop's end.
bool counts_in_floats(const llvm::Loop& loop) {
    llvm::SmallVector<llvm::BasicBlock*> exiting;
    loop.getExitingBlocks(exiting);
    llvm::SetVector<const llvm::Instruction*> deciding;
    for (const llvm::BasicBlock* block : exiting) deciding.insert(block->getTerminator());
    for (std::size_t next = 0; next < deciding.size(); ++next) {
        const llvm::Instruction* instruction = deciding[next];
        if (llvm::isa<llvm::PHINode>(instruction) && instruction->getType()->isFPOrFPVectorTy()) return true;
        for (const llvm::Value* operand : instruction->operand_values()) {
            const auto* source = llvm::dyn_cast<llvm::Instruction>(operand);
            if (source != nullptr && loop.contains(source)) deciding.insert(source);
        }
    }
    return false;
}

/// Gives each block its weight and each loop its passes, from the outside in and in the order of execution.
class WorkBuilder {
public:
    explicit WorkBuilder(llvm::Function& kernel)
        : flow_(kernel), terms_(flow_.terms), values_(flow_), post_dominators_(kernel) {
        for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&kernel)) {
            const llvm::Loop* loop = flow_.loop_of(block);
            if (loop != nullptr && loop->getHeader() == block) members_[loop->getParentLoop()].push_back(block);
            members_[loop].push_back(block);
        }
        // A loop of fixed length has no test of its own in front, so what seems its guard is an `if` round it.
        for (const llvm::Loop* loop : flow_.loops.getLoopsInPreorder()) {
            const llvm::BranchInst* guard = loop->getLoopGuardBranch();
            if (guard != nullptr && flow_.evolution.getSmallConstantTripCount(loop) == 0)
                guarded_[guard] = loop->getLoopPreheader();
        }
    }

    WorkModel build() {
        WorkModel model{.local_bytes = declared_local_bytes(flow_.kernel)};
        model.body.weight = model.body.passes = terms_.constant(1);
        fill(model.body, nullptr);
        model.terms = terms_.extract(model.body);
        return model;
    }

private:
    void fill(WorkLoop& work, const llvm::Loop* scope) {
        BlockRecorder recorder(flow_, values_, scope);
        for (llvm::BasicBlock* block : members_[scope]) {
            if (const llvm::Loop* loop = flow_.loop_of(block); loop != scope) {
                work.loops.push_back(describe_loop(*loop));
                continue;
            }
            const TermId weight = weights_[block] = weight_of(block, scope);
            recorder.record(*block, weight);
            weigh_edges(*block, weight, scope);
        }
        work.blocks = recorder.take();
    }

    WorkLoop describe_loop(const llvm::Loop& loop) {
        WorkLoop work{inflow(loop.getHeader(), [&](const llvm::BasicBlock* from) { return !loop.contains(from); })};
        fill(work, &loop);
        work.passes = flow_.passes[&loop] = passes_of(loop);
        if (loop.isInnermost()) work.chained_ops = chained_operations(loop);
        work.counts_in_floats = counts_in_floats(loop);
        weigh_exits(loop, work);
        return work;
    }

    template <class Filter>
    TermId inflow(const llvm::BasicBlock* block, const Filter& counts) {
        TermId sum = terms_.constant(0);
        llvm::SmallPtrSet<const llvm::BasicBlock*, 4> seen;
        for (const llvm::BasicBlock* from : llvm::predecessors(block)) {
            const auto edge = flow_.edge_weights.find({from, block});
            if (edge != flow_.edge_weights.end() && counts(from) && seen.insert(from).second)
                sum = terms_.add(sum, edge->second);
        }
        return sum;
    }

    /// Where branches meet again, the weight is once more that from before them, free of their conditions.
    TermId weight_of(const llvm::BasicBlock* block, const llvm::Loop* scope) {
        if (block == members_[scope].front()) return terms_.constant(1);
        const llvm::DomTreeNode* above = flow_.dominators.getNode(block)->getIDom();
        while (flow_.loop_of(above->getBlock()) != scope) above = above->getIDom();
        // The way to a loop's only exit is taken in some pass, but need not be in each.
        const bool in_some_pass = scope != nullptr && post_dominators_.dominates(block, scope->getHeader()) &&
                                  !flow_.dominators.dominates(block, scope->getLoopLatch());
        if (post_dominators_.dominates(block, above->getBlock()) && !in_some_pass)
            return weights_.at(above->getBlock());
        return inflow(block, [](const llvm::BasicBlock*) { return true; });
    }

    /// Data may end a loop in any pass, or skip it; its length is guessed apart, so here it is taken to go on.
    void weigh_edges(llvm::BasicBlock& block, TermId weight, const llvm::Loop* scope) {
        const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block.getTerminator());
        if (branch == nullptr || branch->isUnconditional()) {
            for (const llvm::BasicBlock* next : llvm::successors(&block)) flow_.edge_weights[{&block, next}] = weight;
            return;
        }
        const auto favoured = [&](unsigned side) {
            if (guarded_.lookup(branch) == branch->getSuccessor(side)) return true;
            return scope != nullptr && !scope->contains(branch->getSuccessor(1 - side));
        };
        TermId first = values_.of(branch->getCondition(), scope);
        if (terms_.has_data(first) && favoured(0)) {
            first = terms_.possible(first);
        } else if (terms_.has_data(first) && favoured(1)) {
            first = terms_.opposite(terms_.possible(terms_.opposite(first)));
        }
        flow_.edge_weights[{&block, branch->getSuccessor(0)}] = terms_.multiply(weight, first);
        flow_.edge_weights[{&block, branch->getSuccessor(1)}] = terms_.multiply(weight, terms_.opposite(first));
    }

    /// What scalar evolution cannot count is left to a search for the first pass that doesn't go round again.
    TermId passes_of(const llvm::Loop& loop) {
        const TermId one = terms_.constant(1);
        const llvm::SCEV* repeats = flow_.evolution.getBackedgeTakenCount(&loop);
        if (!llvm::isa<llvm::SCEVCouldNotCompute>(repeats)) {
            const TermId counted = values_.of(repeats, loop.getParentLoop());
            if (!terms_.has_data(counted)) return terms_.add(counted, one);
        }
        const TermId again =
            inflow(loop.getHeader(), [&](const llvm::BasicBlock* from) { return loop.contains(from); });
        return terms_.add(terms_.make({TermOp::search, {again}, double(KernelFlow::depth_of(loop))}), one);
    }

    /// A loop is left at its end or, where data decides, evenly by each way out that stays in the enclosing loop.
    void weigh_exits(const llvm::Loop& loop, const WorkLoop& work) {
        llvm::SmallVector<llvm::Loop::Edge> exits;
        loop.getExitEdges(exits);
        for (const auto& [from, to] : exits) flow_.edge_weights[{from, to}] = terms_.constant(0);
        llvm::erase_if(exits, [&](const auto& exit) { return flow_.loop_of(exit.second) != loop.getParentLoop(); });

        TermId weight = work.weight;
        if (exits.size() > 1 && terms_.has_data(work.passes)) {
            weight = terms_.multiply(weight, terms_.data(terms_.all_variables(work.passes), 1 / double(exits.size())));
        } else if (exits.size() > 1) {
            const auto* const at_end = std::ranges::find(exits, loop.getLoopLatch(), &llvm::Loop::Edge::first);
            exits = {at_end != exits.end() ? *at_end : exits.front()};
        }
        for (const auto& [from, to] : exits) flow_.edge_weights[{from, to}] = weight;
    }

    KernelFlow flow_;
    TermBuilder& terms_;
    ValueTerms values_;
    llvm::PostDominatorTree post_dominators_;
    /// Each loop's own blocks and the headers of the loops just inside it, in reverse post-order.
    std::map<const llvm::Loop*, std::vector<llvm::BasicBlock*>> members_;
    std::map<const llvm::BasicBlock*, TermId> weights_;
    /// The preheader that each test leads to.
    llvm::DenseMap<const llvm::BranchInst*, const llvm::BasicBlock*> guarded_;
};

}  // namespace

WorkModel build_work_model(llvm::Function& kernel) {
    return WorkBuilder(kernel).build();
}

}  // namespace pdlb::kernel
