// How RangeBuilder bounds the variables of loops.

#include <llvm/IR/Constants.h>

#include "kernel/features/range_builder.hpp"

namespace pdlb::kernel {
namespace {

constexpr int max_invariant_depth = 8;

/// The variable of this loop that its first test compares, if there is one.
const llvm::PHINode* counter_of(const llvm::BasicBlock& header) {
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(header.getTerminator());
    const auto* test =
        branch != nullptr && branch->isConditional() ? llvm::dyn_cast<llvm::ICmpInst>(branch->getCondition()) : nullptr;
    if (test == nullptr) return nullptr;
    const llvm::Value* tested = test->getOperand(0);
    if (llvm::isa<llvm::SExtInst, llvm::ZExtInst>(tested)) tested = llvm::cast<llvm::User>(tested)->getOperand(0);
    const auto* phi = llvm::dyn_cast<llvm::PHINode>(tested);
    return phi != nullptr && phi->getParent() == &header && phi->getType()->isIntegerTy() ? phi : nullptr;
}

}  // namespace

/// A variable such as `p += stride` has no test of its own, so it is bounded by its start, its step and the passes.
RangeId RangeBuilder::translate_loop_variable(const llvm::PHINode& phi, const Facts& facts) {
    const RangeId always = loop_node_of(phi);
    const llvm::PHINode* counter = counter_of(*phi.getParent());
    if (counter == nullptr || counter == &phi || width_of(*counter) == 0) return always;
    const std::optional<RangeId> counted = step_of(*counter, facts);
    const std::optional<RangeId> step = step_of(phi, facts);
    if (!counted || !step || nodes_[*counted].op != RangeOp::constant) return always;

    const RangeId counts = loop_node_of(*counter);
    const RangeId count = range_of(*counter, facts);
    const RangeId passes = add(
        {RangeOp::passes, nodes_[counts].width, {count, nodes_[counts].operands[0], counts}, nodes_[*counted].number});
    const RangeId moved = combine(RangeOp::multiply, passes, *step, width_of(phi));
    return combine(RangeOp::meet, always, combine(RangeOp::add, nodes_[always].operands[0], moved, width_of(phi)));
}

RangeId RangeBuilder::loop_node_of(const llvm::PHINode& phi) {
    if (!loops_.contains(&phi)) {
        const RangeId start = join_edges(phi, false);
        loops_[&phi] = RangeId(nodes_.size());
        nodes_.push_back({RangeOp::loop, std::uint8_t(width_of(phi)), {start}});
        open_loops_.push_back(&phi);
    }
    return loops_[&phi];
}

/// What a loop's variable gets from before the loop, or from its passes.
RangeId RangeBuilder::join_edges(const llvm::PHINode& phi, bool back) {
    std::optional<RangeId> all;
    for (unsigned index = 0; index < phi.getNumIncomingValues(); ++index) {
        const llvm::BasicBlock& from = *phi.getIncomingBlock(index);
        if (!order_.contains(&from) || goes_back(from, *phi.getParent()) != back) continue;
        const RangeId range = range_if_reached(*phi.getIncomingValue(index), facts_on_edge(from, *phi.getParent()));
        all = combine(RangeOp::join, all.value_or(range), range);
    }
    return all.value_or(any(width_of(phi)));
}

bool RangeBuilder::is_invariant(const llvm::Value& value, const llvm::BasicBlock& header, int depth) const {
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(&value);
    if (instruction == nullptr || dominators_.properlyDominates(instruction->getParent(), &header)) return true;
    return depth < max_invariant_depth && (is_computed(*instruction) || llvm::isa<llvm::SExtInst>(value)) &&
           llvm::all_of(instruction->operand_values(),
                        [&](const llvm::Value* operand) { return is_invariant(*operand, header, depth + 1); });
}

/// What every pass adds to a loop's variable. None unless that is always the same.
std::optional<RangeId> RangeBuilder::step_of(const llvm::PHINode& phi, const Facts& facts) {
    const llvm::BasicBlock& header = *phi.getParent();
    if (phi.getNumIncomingValues() != 2) return std::nullopt;
    const unsigned back = goes_back(*phi.getIncomingBlock(0), header) ? 0 : 1;
    if (!dominators_.dominates(&header, phi.getIncomingBlock(back))) return std::nullopt;
    const auto stays = [&](const llvm::Value* value) { return is_invariant(*value, header); };
    RangeId step = constant(0);
    for (const llvm::Value* value = phi.getIncomingValue(back); value != &phi;) {
        const auto* change = llvm::dyn_cast<llvm::Instruction>(value);
        const unsigned opcode = change != nullptr ? change->getOpcode() : 0;
        const auto* element = llvm::dyn_cast<llvm::GEPOperator>(value);
        if (change != nullptr && element != nullptr && llvm::all_of(element->indices(), stays)) {
            step = combine(RangeOp::add, step, offset_added_by(*element, facts));
        } else if ((opcode == llvm::Instruction::Add || opcode == llvm::Instruction::Sub) &&
                   stays(change->getOperand(1))) {
            step = combine(opcode == llvm::Instruction::Add ? RangeOp::add : RangeOp::subtract, step,
                           range_of(*change->getOperand(1), facts), width_of(phi));
        } else {
            return std::nullopt;
        }
        value = change->getOperand(0);
    }
    return step;
}

std::vector<RangeNode> RangeBuilder::finish() {
    while (!open_loops_.empty()) {
        const llvm::PHINode& phi = *open_loops_.back();
        open_loops_.pop_back();
        const RangeId after_pass = join_edges(phi, true);
        nodes_[loops_.at(&phi)].operands[1] = after_pass;
    }
    return std::move(nodes_);
}

}  // namespace pdlb::kernel
