// How RangeBuilder bounds a sum whose terms depend on each other, which intervals alone would not show.

#include <llvm/IR/Constants.h>

#include <algorithm>

#include "kernel/features/range_builder.hpp"

namespace pdlb::kernel {
namespace {

using llvm::Instruction;

constexpr std::size_t max_terms = 8;
constexpr int max_tests_tried = 8;
constexpr std::int64_t max_factor = 1 << 20;

/// Null unless it is one of these operations.
const Instruction* as_one_of(const llvm::Value& value, std::initializer_list<unsigned> opcodes) {
    const auto* instruction = llvm::dyn_cast<Instruction>(&value);
    return instruction != nullptr && std::ranges::count(opcodes, instruction->getOpcode()) > 0 ? instruction : nullptr;
}

/// Any other value than a sum is its own only term.
RangeBuilder::Terms terms_of(const llvm::Value& value) {
    RangeBuilder::Terms terms{{&value, 1}};
    for (std::size_t next = 0; next < terms.size() && terms.size() < max_terms;) {
        const auto [term, factor] = terms[next];
        if (const Instruction* sum = as_one_of(*term, {Instruction::Add, Instruction::Sub})) {
            terms[next].first = sum->getOperand(0);
            terms.emplace_back(sum->getOperand(1), sum->getOpcode() == Instruction::Add ? factor : -factor);
            continue;
        }
        // Only a factor that is written first, as in `2 * i`: the product in `i / 8 * 8` must stay whole.
        const Instruction* product = as_one_of(*term, {Instruction::Mul});
        const auto* times = product != nullptr ? llvm::dyn_cast<llvm::ConstantInt>(product->getOperand(0)) : nullptr;
        if (times != nullptr && times->getValue().ult(max_factor) && std::abs(factor) < max_factor) {
            terms[next] = {product->getOperand(1), factor * times->getSExtValue()};
        } else {
            ++next;
        }
    }
    return terms;
}

/// The dimension, if the value is what this work-item function gives. It may have been cut to an int, and if it is
/// `small`, extended again.
std::optional<std::int64_t> dimension_of(const llvm::Value* value, std::string_view function, bool is_small) {
    while (const Instruction* cast = as_one_of(*value, {Instruction::Trunc, Instruction::SExt, Instruction::ZExt})) {
        if (cast->getType()->getScalarSizeInBits() < 32 || (!is_small && cast->getOpcode() != Instruction::Trunc))
            return std::nullopt;
        value = cast->getOperand(0);
    }
    const std::optional<Builtin> builtin = builtin_called(*value);
    if (!builtin || builtin->name != function) return std::nullopt;
    const auto* dimension = llvm::dyn_cast<llvm::ConstantInt>(llvm::cast<llvm::CallBase>(value)->getArgOperand(0));
    return dimension != nullptr && dimension->getZExtValue() < 3 ? std::optional(dimension->getSExtValue())
                                                                 : std::nullopt;
}

}  // namespace

RangeId RangeBuilder::narrow_sum(const llvm::Value& sum, RangeId range, const Facts& facts) {
    Terms terms = terms_of(sum);
    std::optional<RangeId> part = without_cancelled_part(terms, facts);
    if (!part) part = without_tested_part(terms, sum, facts);
    if (!part) return range;
    RangeId total = *part;
    for (const auto& [term, factor] : terms) {
        const RangeId product = combine(RangeOp::multiply, range_of(*term, facts), constant(factor), width_of(sum));
        total = combine(RangeOp::add, total, product, width_of(sum));
    }
    return combine(RangeOp::meet, range, combine(RangeOp::truncate, total, 0, width_of(sum)));
}

/// A test of `start + x` bounds `row + start + x` too, although that adds in another order. This takes those terms out,
/// and gives the range of their sum.
std::optional<RangeId> RangeBuilder::without_tested_part(Terms& terms, const llvm::Value& sum, const Facts& facts) {
    const Facts* each = &facts;
    for (int age = 0; age < max_tests_tried && each->before != nullptr && terms.size() > 2;
         ++age, each = each->before) {
        const Terms parts = terms_of(*each->left);
        if (each->left->getType() != sum.getType() || parts.size() < 2 || parts.size() >= terms.size()) continue;
        Terms rest = terms;
        for (const auto& part : parts) {
            const auto same = std::ranges::find_if(rest, [&](const auto& term) {
                return term.second == part.second && identity_of(*term.first) == identity_of(*part.first);
            });
            if (same != rest.end()) rest.erase(same);
        }
        if (rest.size() + parts.size() != terms.size()) continue;
        terms = std::move(rest);
        return range_of(*each->left, facts);
    }
    return std::nullopt;
}

/// Likewise for a term and a part of it that is subtracted, as in `i - i % n`.
std::optional<RangeId> RangeBuilder::without_cancelled_part(Terms& terms, const Facts& facts) {
    for (auto& [part, taken] : terms) {
        for (auto& [whole, given] : terms) {
            const std::optional<RangeId> rest =
                taken < 0 && given >= -taken ? difference_of(*whole, *part, facts) : std::nullopt;
            if (!rest) continue;
            given += taken;
            return combine(RangeOp::multiply, *rest, constant(-std::exchange(taken, 0)), width_of(*whole));
        }
    }
    return std::nullopt;
}

std::optional<RangeId> RangeBuilder::difference_of(const llvm::Value& whole, const llvm::Value& part,
                                                   const Facts& facts) {
    const unsigned width = width_of(whole);
    const auto is_of_whole = [&](const Instruction* operation) {
        return operation != nullptr && identity_of(*operation->getOperand(0)) == identity_of(whole);
    };
    const auto with_whole = [&](RangeOp op, RangeId other) {
        return combine(op, range_of(whole, facts), other, width);
    };
    const auto second_of = [&](const Instruction& operation) { return range_of(*operation.getOperand(1), facts); };

    if (const Instruction* masked = as_one_of(part, {Instruction::And}); is_of_whole(masked))
        return with_whole(RangeOp::bit_and, combine(RangeOp::bit_xor, second_of(*masked), constant(-1), width));
    if (const Instruction* rest = as_one_of(part, {Instruction::SRem, Instruction::URem}); is_of_whole(rest)) {
        const RangeOp divide = rest->getOpcode() == Instruction::SRem ? RangeOp::divide : RangeOp::unsigned_divide;
        return combine(RangeOp::multiply, with_whole(divide, second_of(*rest)), second_of(*rest), width);
    }
    if (const Instruction* product = as_one_of(part, {Instruction::Mul})) {
        const Instruction* quotient = as_one_of(*product->getOperand(0), {Instruction::SDiv, Instruction::UDiv});
        if (!is_of_whole(quotient) || identity_of(*quotient->getOperand(1)) != identity_of(*product->getOperand(1)))
            return std::nullopt;
        return with_whole(quotient->getOpcode() == Instruction::SDiv ? RangeOp::remainder : RangeOp::unsigned_remainder,
                          second_of(*product));
    }
    const std::optional<std::int64_t> dimension = dimension_of(&part, "get_local_id", true);
    if (!dimension || dimension != dimension_of(&whole, "get_global_id", false)) return std::nullopt;
    const auto input = [&](RangeOp op) { return add({.op = op, .number = *dimension}); };
    const RangeId group = combine(RangeOp::index_below, input(RangeOp::group_count));
    return combine(RangeOp::add, input(RangeOp::global_offset),
                   combine(RangeOp::multiply, group, input(RangeOp::local_size)));
}

}  // namespace pdlb::kernel
