#include <llvm/Analysis/ScalarEvolutionExpressions.h>

#include "kernel/features/value_terms.hpp"

// Values that change from pass to pass, as closed forms in their loop's counter.

namespace pdlb::kernel {
namespace {

std::optional<TermOp> operation_of(const llvm::SCEV& expression) {
    // clang-format off
    switch (expression.getSCEVType()) {
        case llvm::scAddExpr: return TermOp::add;
        case llvm::scMulExpr: return TermOp::multiply;
        case llvm::scUDivExpr: return TermOp::divide;
        case llvm::scSMaxExpr: case llvm::scUMaxExpr: return TermOp::maximum;
        case llvm::scSMinExpr: case llvm::scUMinExpr: case llvm::scSequentialUMinExpr: return TermOp::minimum;
        default: return std::nullopt;
    }
    // clang-format on
}

bool takes_unsigned(const llvm::SCEV& expression) {
    return llvm::isa<llvm::SCEVZeroExtendExpr, llvm::SCEVUDivExpr, llvm::SCEVUMaxExpr, llvm::SCEVUMinExpr,
                     llvm::SCEVSequentialUMinExpr>(expression);
}

}  // namespace

TermId ValueTerms::of(const llvm::SCEV* expression, const llvm::Loop* scope) {
    if (const auto* constant = llvm::dyn_cast<llvm::SCEVConstant>(expression)) return of(constant->getValue(), scope);
    if (const auto* value = llvm::dyn_cast<llvm::SCEVUnknown>(expression)) return of(value->getValue(), scope);
    if (const auto found = known_expressions_.find({expression, scope}); found != known_expressions_.end()) {
        return found->second;
    }
    if (llvm::isa<llvm::SCEVAddRecExpr>(expression)) {
        const TermId term = of_polynomial(expression, scope);
        return known_expressions_[{expression, scope}] = term;
    }

    const std::optional<TermOp> op = operation_of(*expression);
    std::optional<TermId> result;
    for (const llvm::SCEV* operand : expression->operands()) {
        TermId term = of(operand, scope);
        if (takes_unsigned(*expression))
            term = terms_.as_unsigned(term, flow_.evolution.getTypeSizeInBits(operand->getType()));
        if (result && op)
            term = op == TermOp::multiply ? terms_.integer_product(*result, term) : terms_.apply(*op, *result, term);
        result = term;
    }
    if (!result) return terms_.data(0, 1);
    return known_expressions_[{expression, scope}] =
               op == TermOp::divide ? terms_.apply(TermOp::floor, *result) : *result;
}

/// After k passes, {a, +, b, +, c} is a + b C(k, 1) + c C(k, 2).
TermId ValueTerms::of_polynomial(const llvm::SCEV* recurrence, const llvm::Loop* scope) {
    const llvm::Loop* loop = llvm::cast<llvm::SCEVAddRecExpr>(recurrence)->getLoop();
    if (flow_.loop_of(loop->getHeader()) != loop) return terms_.data(0, 1);
    const TermId counter = terms_.leaf(TermOp::counter, KernelFlow::depth_of(*loop));
    TermId sum = terms_.constant(0);
    TermId binomial = terms_.constant(1);
    double order = 0;
    for (const llvm::SCEV* coefficient : recurrence->operands()) {
        sum = terms_.add(sum, terms_.multiply(of(coefficient, loop), binomial));
        const TermId product = terms_.multiply(binomial, terms_.add(counter, terms_.constant(-order)));
        binomial = terms_.apply(TermOp::divide, product, terms_.constant(++order));
    }
    return after_leaving(sum, loop, scope);
}

/// Scalar evolution knows integers that grow by addition. Floats, and what is halved or doubled, are found here.
std::optional<TermId> ValueTerms::of_recurrence(const Site& site) {
    auto& phi = llvm::cast<llvm::PHINode>(site.instruction);
    const llvm::Loop& loop = *site.scope;
    if (loop.getHeader() != phi.getParent() || !loop.isLoopSimplifyForm()) return std::nullopt;
    if (flow_.evolution.isSCEVable(phi.getType())) {
        const llvm::SCEV* evolution = flow_.evolution.getSCEV(&phi);
        if (llvm::isa<llvm::SCEVAddRecExpr>(evolution)) return of(evolution, &loop);
    }

    const auto* update = llvm::dyn_cast<llvm::BinaryOperator>(phi.getIncomingValueForBlock(loop.getLoopLatch()));
    if (update == nullptr) return std::nullopt;
    const unsigned own = update->isCommutative() && update->getOperand(1) == &phi ? 1 : 0;
    if (update->getOperand(own) != &phi || !loop.isLoopInvariant(update->getOperand(1 - own))) return std::nullopt;

    const TermId start = of(phi.getIncomingValueForBlock(loop.getLoopPreheader()), &loop, site.lane);
    const TermId step = of(update->getOperand(1 - own), &loop, site.lane);
    const TermId counter = terms_.leaf(TermOp::counter, KernelFlow::depth_of(loop));
    const TermId factor = update->isShift() ? terms_.apply(TermOp::power, terms_.constant(2), step) : step;
    const TermId growth = terms_.apply(TermOp::power, factor, counter);
    const auto shrunk = [&](TermId from) { return terms_.apply(TermOp::divide, from, growth); };
    using Op = llvm::Instruction;
    // clang-format off
    switch (update->getOpcode()) {
        case Op::Add: case Op::FAdd: return terms_.add(start, terms_.multiply(step, counter));
        case Op::Sub: case Op::FSub: return terms_.apply(TermOp::subtract, start, terms_.multiply(step, counter));
        case Op::Mul: case Op::FMul: case Op::Shl: return terms_.multiply(start, growth);
        case Op::FDiv: return shrunk(start);
        case Op::SDiv: return terms_.apply(TermOp::truncate, shrunk(start));
        case Op::AShr:  // A negative number ends as -1, and not as 0.
            return terms_.apply(TermOp::minimum, terms_.apply(TermOp::floor, shrunk(start)),
                                terms_.apply(TermOp::maximum, start, terms_.constant(-1)));
        case Op::UDiv: case Op::LShr:
            return terms_.apply(TermOp::floor, shrunk(terms_.as_unsigned(start, phi.getType()->getScalarSizeInBits())));
        default: return std::nullopt;
    }
    // clang-format on
}

}  // namespace pdlb::kernel
