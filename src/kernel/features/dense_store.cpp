#include "kernel/features/ir_passes.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <set>

#include "kernel/features/builtins.hpp"

namespace pdlb::kernel {
namespace {

bool is_wide_integer(const llvm::Value* value) {
    return value->getType()->isIntegerTy(32) || value->getType()->isIntegerTy(64);
}

/// The launch is checked to keep every value that matters below 2^31, where such casts change nothing.
const llvm::Value* without_casts(const llvm::Value* value) {
    while (llvm::isa<llvm::TruncInst, llvm::SExtInst, llvm::ZExtInst>(value) && is_wide_integer(value))
        value = llvm::cast<llvm::CastInst>(value)->getOperand(0);
    return value;
}

/// The dimension for which `value` calls the work-item function `name`.
std::optional<std::size_t> dimension_asked(const llvm::Value* value, std::string_view name) {
    value = without_casts(value);
    const std::optional<Builtin> builtin = builtin_called(*value);
    if (!builtin || builtin->name != name || builtin->parameters.size() != 1) return std::nullopt;
    const auto* dimension = llvm::dyn_cast<llvm::ConstantInt>(llvm::cast<llvm::CallBase>(value)->getArgOperand(0));
    if (dimension == nullptr || dimension->getZExtValue() > 2) return std::nullopt;
    return dimension->getZExtValue();
}

std::optional<LaunchValue> launch_value_of(const llvm::Value* value) {
    value = without_casts(value);
    if (!is_wide_integer(value)) return std::nullopt;
    if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value))
        return LaunchValue{LaunchValue::Kind::constant, constant->getZExtValue()};
    if (const auto* argument = llvm::dyn_cast<llvm::Argument>(value))
        return LaunchValue{LaunchValue::Kind::argument, argument->getArgNo()};
    if (const auto dimension = dimension_asked(value, "get_global_size"))
        return LaunchValue{LaunchValue::Kind::global_size, *dimension};
    return std::nullopt;
}

/// If `value` is `operation` on the global id in `dimension`, its other operand.
const llvm::Value* combined_with_id(const llvm::Value* value, unsigned operation, std::size_t dimension) {
    const auto* result = llvm::dyn_cast<llvm::BinaryOperator>(without_casts(value));
    if (result == nullptr || result->getOpcode() != operation) return nullptr;
    for (const unsigned side : {0U, 1U}) {
        if (dimension_asked(result->getOperand(side), "get_global_id") == dimension)
            return result->getOperand(1 - side);
    }
    return nullptr;
}

/// The `row` for which `index` is `x + y * row`.
std::optional<LaunchValue> row_in(const llvm::Value* index) {
    if (dimension_asked(index, "get_global_id") == 0) return LaunchValue{};
    const llvm::Value* rows = combined_with_id(index, llvm::Instruction::Add, 0);
    const llvm::Value* row = rows != nullptr ? combined_with_id(rows, llvm::Instruction::Mul, 1) : nullptr;
    return row != nullptr ? launch_value_of(row) : std::nullopt;
}

/// If the block ends by testing a global id against a bound, adds that bound, and gives the way of the ids below it.
const llvm::BasicBlock* way_within_bound(const llvm::BasicBlock& block, DenseStore& store) {
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block.getTerminator());
    const auto* test =
        branch != nullptr && branch->isConditional() ? llvm::dyn_cast<llvm::ICmpInst>(branch->getCondition()) : nullptr;
    if (test == nullptr) return nullptr;
    for (const unsigned side : {0U, 1U}) {
        const auto dimension = dimension_asked(test->getOperand(side), "get_global_id");
        const auto bound = launch_value_of(test->getOperand(1 - side));
        const auto relation = side == 0 ? test->getPredicate() : test->getSwappedPredicate();
        if (!dimension || !bound || !(llvm::ICmpInst::isLT(relation) || llvm::ICmpInst::isGE(relation))) continue;
        store.bounds.emplace_back(*dimension, *bound);
        return branch->getSuccessor(llvm::ICmpInst::isLT(relation) ? 0 : 1);
    }
    return nullptr;
}

/// Whether a work-item within the bounds, which this collects, cannot return without passing one of `blocks`.
bool always_reaches(const llvm::Function& kernel, const std::set<const llvm::BasicBlock*>& blocks, DenseStore& store) {
    llvm::SetVector<const llvm::BasicBlock*> before;
    before.insert(&kernel.getEntryBlock());
    for (std::size_t next = 0; next < before.size(); ++next) {
        const llvm::BasicBlock* block = before[next];
        if (blocks.contains(block)) continue;
        if (llvm::succ_empty(block)) return false;
        if (const llvm::BasicBlock* way = way_within_bound(*block, store)) {
            before.insert(way);
        } else {
            before.insert(llvm::succ_begin(block), llvm::succ_end(block));
        }
    }
    return true;
}

}  // namespace

std::optional<DenseStore> prove_dense_store(const llvm::Argument& pointer, const Parameter& parameter) {
    // A struct or a vector of three has padding.
    if (parameter.kind != Parameter::Kind::global || !parameter.type || parameter.type->width == 3) return std::nullopt;
    const llvm::DataLayout& layout = pointer.getParent()->getParent()->getDataLayout();
    const auto is_element = [&](llvm::Type* type) {
        return layout.getTypeStoreSize(type) == parameter.size && layout.getTypeAllocSize(type) == parameter.size;
    };
    DenseStore store;
    std::set<const llvm::BasicBlock*> blocks;
    for (const llvm::User* user : pointer.users()) {
        const auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(user);
        if (address == nullptr || address->getNumIndices() != 1 || !is_element(address->getSourceElementType()))
            return std::nullopt;
        const std::optional<LaunchValue> row = row_in(address->getOperand(1));
        if (!row || (!blocks.empty() && *row != store.row)) return std::nullopt;
        store.row = *row;
        for (const llvm::User* access : address->users()) {
            const auto* write = llvm::dyn_cast<llvm::StoreInst>(access);
            if (write == nullptr || write->getValueOperand() == address ||
                !is_element(write->getValueOperand()->getType()))
                return std::nullopt;
            blocks.insert(write->getParent());
        }
    }
    if (blocks.empty() || !always_reaches(*pointer.getParent(), blocks, store)) return std::nullopt;
    return store;
}

}  // namespace pdlb::kernel
