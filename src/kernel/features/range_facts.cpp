// What RangeBuilder learns from a kernel's branches.

#include <llvm/IR/Constants.h>

#include <algorithm>

#include "kernel/features/range_builder.hpp"

namespace pdlb::kernel {
namespace {

constexpr int max_condition_depth = 32;
constexpr int max_identity_depth = 64;
/// A test of `i + 1` also bounds `i`, through at most this many operations.
constexpr int max_operations_undone = 3;

bool is_constant(const llvm::Value& value, bool is_nonzero) {
    const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(&value);
    return constant != nullptr && constant->isZero() != is_nonzero;
}

}  // namespace

bool is_computed(const llvm::Instruction& instruction) {
    const std::optional<Builtin> builtin = builtin_called(instruction);
    if (builtin) return builtin->name.starts_with("get_") && llvm::cast<llvm::CallBase>(instruction).arg_size() > 0;
    return llvm::isa<llvm::BinaryOperator, llvm::ZExtInst, llvm::TruncInst, llvm::ExtractElementInst>(instruction);
}

/// Values with one identity are equal.
std::size_t RangeBuilder::identity_of(const llvm::Value& value, int depth) {
    if (const auto found = identities_.find(&value); found != identities_.end()) return found->second;
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(&value);
    if (llvm::isa<llvm::SExtInst>(value)) return identity_of(*instruction->getOperand(0), depth);
    std::vector<std::size_t> computation{0, reinterpret_cast<std::uintptr_t>(&value)};
    if (instruction != nullptr && depth < max_identity_depth && is_computed(*instruction)) {
        computation = {instruction->getOpcode(), reinterpret_cast<std::uintptr_t>(value.getType())};
        for (const llvm::Value* operand : instruction->operand_values())
            computation.insert(computation.end(), {identity_of(*operand, depth + 1), width_of(*operand)});
    }
    return identities_[&value] = computations_.try_emplace(computation, computations_.size()).first->second;
}

const RangeBuilder::Facts* RangeBuilder::facts_in(const llvm::BasicBlock& block) const {
    const auto found = block_facts_.find(&block);
    return found != block_facts_.end() ? found->second : nullptr;
}

bool RangeBuilder::goes_back(const llvm::BasicBlock& from, const llvm::BasicBlock& to) const {
    return order_.contains(&from) && order_.at(&from) >= order_.at(&to);
}

bool RangeBuilder::is_loop_variable(const llvm::PHINode& phi) const {
    return std::any_of(phi.block_begin(), phi.block_end(),
                       [&](const llvm::BasicBlock* from) { return goes_back(*from, *phi.getParent()); });
}

const RangeBuilder::Facts& RangeBuilder::facts_on_edge(const llvm::BasicBlock& from, const llvm::BasicBlock& to) {
    const Facts& facts = *block_facts_.at(&from);
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(from.getTerminator());
    if (branch == nullptr || !branch->isConditional() || branch->getSuccessor(0) == branch->getSuccessor(1))
        return facts;
    return assume(facts, *branch->getCondition(), branch->getSuccessor(0) == &to);
}

/// Adds what holds if `to` was last entered from `from`, which is not the end of a loop.
const RangeBuilder::Facts& RangeBuilder::with_edge(const Facts& facts, const llvm::BasicBlock& from,
                                                   const llvm::BasicBlock& to) {
    const Facts* common = block_facts_.at(dominators_.getNode(&to)->getIDom()->getBlock());
    std::vector<const Facts*> own;
    for (const Facts* each = &facts_on_edge(from, to); each != common; each = each->before) own.push_back(each);
    const Facts* all = &facts;
    for (auto each = own.rbegin(); each != own.rend(); ++each)
        all = &compare(*all, (*each)->predicate, *(*each)->left, *(*each)->right);
    return *all;
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): all facts last as long as the builder.

/// Adds that `condition` is nonzero, or that it is zero.
const RangeBuilder::Facts& RangeBuilder::assume(const Facts& facts, const llvm::Value& condition, bool holds,
                                                int depth) {
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(&condition);
    if (depth > max_condition_depth || width_of(condition) == 0) return facts;
    const unsigned opcode = instruction != nullptr ? instruction->getOpcode() : 0;
    const auto operand = [&](unsigned index) -> const llvm::Value& { return *instruction->getOperand(index); };
    const auto both = [&] {
        return &assume(assume(facts, operand(0), holds, depth + 1), operand(1), holds, depth + 1);
    };

    if (opcode == llvm::Instruction::ZExt || opcode == llvm::Instruction::SExt)
        return assume(facts, operand(0), holds, depth + 1);
    if (opcode == llvm::Instruction::Trunc) {  // A bool is kept as a byte.
        const auto* widened = llvm::dyn_cast<llvm::ZExtInst>(&operand(0));
        if (widened != nullptr && width_of(*widened->getOperand(0)) == 1) return assume(facts, *widened, holds, depth);
    }
    if (opcode == llvm::Instruction::Xor && width_of(condition) == 1 && is_constant(operand(1), true))
        return assume(facts, operand(0), !holds, depth + 1);
    if (opcode == (holds ? llvm::Instruction::And : llvm::Instruction::Or)) return *both();
    if (const auto* test = llvm::dyn_cast<llvm::ICmpInst>(&condition)) {
        const llvm::CmpInst::Predicate predicate = holds ? test->getPredicate() : test->getInversePredicate();
        if (test->isEquality() && is_constant(operand(1), false))
            return assume(facts, operand(0), predicate == llvm::CmpInst::ICMP_NE, depth + 1);
        return compare(facts, predicate, operand(0), operand(1));
    }
    if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(&condition); phi != nullptr && !is_loop_variable(*phi)) {
        // As after `a && b`, only one way there may give this result.
        std::vector<unsigned> ways;
        for (unsigned index = 0; index < phi->getNumIncomingValues(); ++index) {
            if (order_.contains(phi->getIncomingBlock(index)) && !is_constant(*phi->getIncomingValue(index), !holds))
                ways.push_back(index);
        }
        if (ways.size() == 1) {
            return assume(with_edge(facts, *phi->getIncomingBlock(ways[0]), *phi->getParent()),
                          *phi->getIncomingValue(ways[0]), holds, depth + 1);
        }
    }
    return compare(facts, holds ? llvm::CmpInst::ICMP_NE : llvm::CmpInst::ICMP_EQ, condition,
                   *llvm::Constant::getNullValue(condition.getType()));
}

const RangeBuilder::Facts& RangeBuilder::compare(const Facts& facts, llvm::CmpInst::Predicate predicate,
                                                 const llvm::Value& left, const llvm::Value& right) {
    // A buffer is null exactly if it is empty. Other comparisons of pointers say nothing.
    const bool is_pointer = left.getType()->isPointerTy();
    const bool tests_null = llvm::isa<llvm::Argument>(left) && llvm::isa<llvm::ConstantPointerNull>(right) &&
                            predicate == llvm::CmpInst::ICMP_NE && left.getType()->getPointerAddressSpace() <= 2;
    if (width_of(left) == 0 || (is_pointer && !tests_null)) return facts;
    const std::tuple key(&facts, int(predicate), &left, &right);
    if (const auto found = compared_.find(key); found != compared_.end()) return *found->second;

    const RangeId first = is_pointer ? size_of_object(left) : range_of(left, facts);
    const RangeId second = is_pointer ? constant(0) : range_of(right, facts);
    const RangeId possible = where(predicate, first, second);
    Facts& more =
        facts_.emplace_back(&facts, predicate, &left, &right, combine(RangeOp::if_reached, facts.reached, possible));
    if (!is_pointer) {
        learn(more, left, possible);
        learn(more, right, where(llvm::CmpInst::getSwappedPredicate(predicate), second, first));
    }
    return *(compared_[key] = &more);
}

// NOLINTEND(bugprone-return-const-ref-from-parameter)

/// The values of `left` for which the comparison can hold.
RangeId RangeBuilder::where(llvm::CmpInst::Predicate predicate, RangeId left, RangeId right) {
    using llvm::ICmpInst;
    if (ICmpInst::isEquality(predicate))
        return combine(predicate == ICmpInst::ICMP_EQ ? RangeOp::meet : RangeOp::not_equal, left, right);
    const bool is_less = ICmpInst::isLT(predicate) || ICmpInst::isLE(predicate);
    const RangeOp op = ICmpInst::isSigned(predicate) ? (is_less ? RangeOp::less : RangeOp::greater)
                                                     : (is_less ? RangeOp::unsigned_less : RangeOp::unsigned_greater);
    return add({.op = op, .operands = {left, right}, .number = ICmpInst::isStrictPredicate(predicate) ? 1 : 0});
}

void RangeBuilder::learn(Facts& facts, const llvm::Value& value, RangeId range, int depth) {
    if (llvm::isa<llvm::Constant>(value)) return;
    facts.known.try_emplace(identity_of(value), range);
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(&value);
    if (instruction == nullptr || depth == max_operations_undone) return;
    const auto width = std::uint8_t(width_of(value));
    const auto undo = [&](RangeOp op, unsigned index, std::int64_t number = 0) {
        const llvm::Value& operand = *instruction->getOperand(index);
        if (width_of(operand) == 0) return;
        const RangeId other = op == RangeOp::uncast ? 0 : range_of(*instruction->getOperand(1 - index), *facts.before);
        learn(facts, operand, add({op, width, {range, range_of(operand, *facts.before), other}, number}), depth + 1);
    };
    switch (instruction->getOpcode()) {
        case llvm::Instruction::SExt:
            return learn(facts, *instruction->getOperand(0), range, depth);
        case llvm::Instruction::ZExt:
            return undo(RangeOp::uncast, 0);
        case llvm::Instruction::Trunc:
            return undo(RangeOp::uncast, 0, Range::of_width(width).low);
        case llvm::Instruction::Sub:
            return undo(RangeOp::minuend, 0);
        case llvm::Instruction::Add:
            undo(RangeOp::addend, 0);
            return undo(RangeOp::addend, 1);
        default:
            return;
    }
}

}  // namespace pdlb::kernel
