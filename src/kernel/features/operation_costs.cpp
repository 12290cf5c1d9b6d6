#include "kernel/features/operation_costs.hpp"

#include <llvm/Analysis/LoopInfo.h>

#include <algorithm>
#include <map>
#include <string_view>

#include "kernel/features/builtins.hpp"
#include "kernel/features/call_graph.hpp"

namespace pdlb::kernel {
namespace {

/// In double precision these are long sequences of multiplications and additions.
constexpr double double_division_ops = 8;
constexpr double double_special_ops = 10;

/// What an operation costs for each component.
struct Price {
    double plain = 0;
    double divisions = 0;
    double special = 0;
};

const std::map<std::string_view, Price>& builtin_prices() {
    static const auto prices = [] {
        std::map<std::string_view, Price> table;
        const auto set = [&](Price price, std::initializer_list<std::string_view> names) {
            for (const std::string_view name : names) table[name] = price;
        };
        set({2}, {"mad", "fma", "llvm.fmuladd", "mad24", "mad_hi", "mad_sat", "clamp", "dot", "mul_hi"});
        set({3}, {"mix", "cross", "fract", "modf", "frexp", "ldexp", "round"});
        set({4, 1}, {"fmod", "remainder", "remquo", "smoothstep"});
        set({0, 1}, {"native_divide", "half_divide", "native_recip", "half_recip"});
        set({2, 0, 0.5}, {"length", "fast_length"});
        set({3, 0, 0.5}, {"distance", "fast_distance", "normalize", "fast_normalize"});
        set({0, 0, 1}, {"sqrt", "rsqrt"});
        set({0, 0, 2}, {"exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "hypot"});
        set({0, 0, 3}, {"sin", "cos", "sinpi", "cospi", "asin", "acos", "atan", "asinpi", "acospi", "atanpi", "cbrt",
                        "sinh", "cosh", "tanh", "erf", "erfc"});
        set({0, 0, 4}, {"tan", "tanpi", "sincos", "atan2", "atan2pi", "asinh", "acosh", "atanh"});
        set({0, 0, 6}, {"pow", "powr", "pown", "rootn", "tgamma", "lgamma", "lgamma_r"});
        return table;
    }();
    return prices;
}

Price price_of(const Builtin& builtin, const llvm::Instruction& call) {
    const std::string& name = builtin.name;
    if (const auto listed = builtin_prices().find(name); listed != builtin_prices().end()) return listed->second;
    if (name.starts_with("native_") || name.starts_with("half_")) return {.special = 1};
    const bool free = call.getType()->isVoidTy() || name.starts_with("get_") || name.starts_with("__") ||
                      builtin.is_atomic() || builtin.moved_components() > 0;
    return {free ? 0.0 : 1.0};
}

Price price_of(const llvm::Instruction& instruction) {
    if (const auto builtin = builtin_called(instruction)) return price_of(*builtin, instruction);
    if (const llvm::Function* callee = defined_callee(instruction)) return {double(callee->getInstructionCount())};
    if (instruction.isIntDivRem() && llvm::isa<llvm::Constant>(instruction.getOperand(1))) return {3};
    if (instruction.isIntDivRem() || instruction.getOpcode() == llvm::Instruction::FDiv) return {0, 1};
    if (const auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction)) {
        return {address->hasAllConstantIndices() ? 0.0 : 1.0};
    }
    const bool converts = llvm::isa<llvm::FPToSIInst, llvm::FPToUIInst, llvm::SIToFPInst, llvm::UIToFPInst,
                                    llvm::FPExtInst, llvm::FPTruncInst>(instruction);
    return {converts || llvm::isa<llvm::BinaryOperator, llvm::CmpInst, llvm::SelectInst>(instruction) ? 1.0 : 0.0};
}

unsigned width_of(const llvm::Type* type) {
    const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
    return vector != nullptr ? vector->getNumElements() : 1;
}

void add_synchronisation(const std::string& name, WorkCounts& costs) {
    if (name == "barrier" || name == "work_group_barrier" || name == "wait_group_events") {
        ++costs[WorkKind::barriers];
    } else if (name.starts_with("work_group_")) {  // Reductions, scans and broadcasts pass through local memory.
        costs[WorkKind::barriers] += 2;
        costs[WorkKind::local_accesses] += 2;
    }
}

bool is_float(const llvm::Value& value) {
    return value.getType()->isFPOrFPVectorTy();
}

/// A product that only feeds a sum is fused with it.
double latency_of(const llvm::Instruction& instruction) {
    if (instruction.getOpcode() == llvm::Instruction::FMul && instruction.hasOneUse()) {
        const unsigned user = instruction.user_back()->getOpcode();
        if (user == llvm::Instruction::FAdd || user == llvm::Instruction::FSub) return 0;
    }
    const Price price = price_of(instruction);
    return price.plain + price.divisions + price.special > 0 ? 1 : 0;
}

/// True for a load of a sum that is kept in memory, as in `c[i] += a[k]`.
bool reloads_own_store(const llvm::Instruction& instruction, const llvm::Loop& loop) {
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    if (load == nullptr || !loop.isLoopInvariant(load->getPointerOperand())) return false;
    return std::ranges::any_of(load->getPointerOperand()->users(), [&](const llvm::User* user) {
        const auto* store = llvm::dyn_cast<llvm::StoreInst>(user);
        return store != nullptr && loop.contains(store);
    });
}

}  // namespace

void add_operation_costs(const llvm::Instruction& instruction, WorkCounts& costs) {
    if (const auto builtin = builtin_called(instruction)) add_synchronisation(builtin->name, costs);
    if (instruction.getNumOperands() == 0) return;

    // A comparison, a conversion or a dot product is as wide and as precise as its operand.
    const llvm::Type* result = instruction.getType();
    const llvm::Type* operand = instruction.getOperand(0)->getType();
    const double width = std::max(width_of(result), width_of(operand));
    const Price price = price_of(instruction);
    double added = width * (price.plain + price.divisions + price.special);
    if (result->getScalarType()->isDoubleTy() || operand->getScalarType()->isDoubleTy()) {
        added = width * (price.plain + price.divisions * double_division_ops + price.special * double_special_ops);
        costs[WorkKind::double_ops] += added;
    } else {
        const bool floating = result->isFPOrFPVectorTy() || operand->isFPOrFPVectorTy();
        costs[floating ? WorkKind::float_ops : WorkKind::int_ops] += width * price.plain;
        costs[floating ? WorkKind::float_divisions : WorkKind::int_divisions] += width * price.divisions;
        costs[WorkKind::special_ops] += width * price.special;
    }
    if (width > 1) costs[WorkKind::on_vectors] += added;
}

double chained_operations(const llvm::Loop& loop) {
    // How many operations lie between the previous pass and each value that waits for it. LoopInfo keeps a loop's
    // blocks in reverse post-order, so operands come first.
    llvm::DenseMap<const llvm::Value*, double> waits;
    double longest = 0;
    for (const llvm::BasicBlock* block : loop.blocks()) {
        for (const llvm::Instruction& instruction : *block) {
            const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
            if (store != nullptr && loop.isLoopInvariant(store->getPointerOperand())) {
                longest = std::max(longest, waits.lookup(store->getValueOperand()));
            }
            if (!is_float(instruction)) continue;
            if ((block == loop.getHeader() && llvm::isa<llvm::PHINode>(instruction)) ||
                reloads_own_store(instruction, loop)) {
                waits[&instruction] = 0;
                continue;
            }
            double before = -1;
            for (const llvm::Value* operand : instruction.operand_values()) {
                if (const auto found = waits.find(operand); found != waits.end())
                    before = std::max(before, found->second);
            }
            if (before >= 0) waits[&instruction] = before + latency_of(instruction);
        }
    }
    for (const llvm::PHINode& phi : loop.getHeader()->phis()) {
        for (const llvm::Value* next : phi.incoming_values()) longest = std::max(longest, waits.lookup(next));
    }
    return longest;
}

}  // namespace pdlb::kernel
