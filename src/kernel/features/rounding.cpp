#include "kernel/features/ir_passes.hpp"

#include <llvm/ADT/DenseMap.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <cmath>

#include "kernel/features/builtins.hpp"
#include "kernel/features/compile.hpp"

// A forward data-flow analysis: what might a compiler learn of each value, if it could see through every branch, loop
// and store? See "Tuning" in src/kernel/README.md.

namespace pdlb::kernel {
namespace {

constexpr const char* contracted_mark = "pdlb.contracted";
constexpr std::size_t max_store_load_pairs = 20'000;

enum Origin : unsigned {
    product = 1,   ///< The value may be the unrounded end of a multiplication, a division or a function.
    root = 2,      ///< It may be a square root, which a division by it may absorb.
    latent = 4,    ///< It may be a constant other than zero, although it is not written as one.
    zero = 8,      ///< It may be a zero, which no compiler may fold with an unknown number.
    widened = 16,  ///< It may come from a narrower type, in which a compiler may then do an operation on it.
};

enum class Function { none, exact, multiply_add, root, approximate };

bool is_floating(const llvm::Value* value) {
    return value->getType()->isFPOrFPVectorTy();
}

bool is_integer(const llvm::Value* value) {
    return value->getType()->isIntOrIntVectorTy();
}

bool is_sum(const llvm::Instruction& instruction) {
    return instruction.getOpcode() == llvm::Instruction::FAdd || instruction.getOpcode() == llvm::Instruction::FSub;
}

bool is_contracted(const llvm::Value* value) {
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
    return instruction != nullptr && instruction->hasMetadata(contracted_mark);
}

Function function_of(const llvm::Instruction& instruction) {
    const std::optional<Builtin> builtin = builtin_called(instruction);
    if (!builtin || !(is_floating(&instruction) || llvm::any_of(instruction.operand_values(), is_floating)))
        return Function::none;
    const std::string& name = builtin->name;
    if (name == "fma" || name == "llvm.fmuladd") return Function::multiply_add;
    if (name == "sqrt") return Function::root;
    constexpr std::array names{"fabs", "fmin", "fmax", "min", "max", "clamp", "floor", "ceil", "trunc", "rint"};
    constexpr std::array starts{"is",        "convert_", "vload",    "vstore",     "shuffle",    "select",
                                "bitselect", "signbit",  "copysign", "read_image", "write_image"};
    const bool is_exact = std::ranges::count(names, name) > 0 ||
                          std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); });
    return is_exact ? Function::exact : Function::approximate;
}

/// Whether a compiler may turn a multiplication by this constant into a sum, or into nothing.
bool is_trivial_factor(const llvm::Constant& constant) {
    const auto* number = llvm::dyn_cast_or_null<llvm::ConstantFP>(
        constant.getType()->isVectorTy() ? constant.getSplatValue() : &constant);
    if (number == nullptr) return true;
    const llvm::APFloat size = llvm::abs(number->getValueAPF());
    return size.isExactlyValue(1) || size.isExactlyValue(2);
}

class Origins {
public:
    explicit Origins(llvm::Function& kernel) : kernel_(kernel) {}

    /// False if the kernel is too large.
    bool solve() {
        if (!link_stores_to_loads()) return false;
        for (bool has_changed = true; has_changed;) {
            has_changed = false;
            for (const llvm::Instruction& instruction : llvm::instructions(kernel_)) {
                const unsigned found = transfer(instruction) | origins_.lookup(&instruction);
                has_changed = std::exchange(origins_[&instruction], found) != found || has_changed;
            }
        }
        return true;
    }

    /// Of a value where it is used. A literal has none, since every variant sees it alike.
    unsigned of(const llvm::Value* value) const { return origins_.lookup(value); }
    bool may_be_constant(const llvm::Value* value) const {
        return llvm::isa<llvm::Constant>(value) || (of(value) & (latent | zero)) != 0;
    }

    /// An integer may become a constant in many ways, as `id % 2` does in a coarsened kernel. A parameter that is used
    /// for a floating-point number is never fixed.
    static unsigned of_conversion(const llvm::Value* integer) {
        return llvm::isa<llvm::Argument>(integer) ? 0U : unsigned{latent};
    }

private:
    using Objects = llvm::SmallVector<const llvm::Value*>;

    static Objects objects_of(const llvm::Instruction& access) {
        Objects objects;
        for (const llvm::Value* operand : access.operand_values()) {
            const bool is_address = operand->getType()->isPointerTy() && !llvm::isa<llvm::Function>(operand);
            if (is_address) llvm::getUnderlyingObjects(operand, objects, nullptr, 0);
        }
        return objects;
    }

    static bool may_meet(const Objects& stored, const Objects& loaded) {
        const auto is_known = [](const llvm::Value* object) {
            return llvm::isa<llvm::Argument, llvm::AllocaInst, llvm::Constant>(object);
        };
        return llvm::any_of(stored, [&](const llvm::Value* one) {
            return llvm::any_of(loaded,
                                [&](auto* other) { return one == other || !is_known(one) || !is_known(other); });
        });
    }

    bool link_stores_to_loads() {
        std::vector<std::pair<const llvm::Instruction*, Objects>> stores;
        std::vector<std::pair<const llvm::Instruction*, Objects>> loads;
        for (const llvm::Instruction& instruction : llvm::instructions(kernel_)) {
            const Objects objects = objects_of(instruction);
            if (objects.empty()) continue;
            if (instruction.mayWriteToMemory()) stores.emplace_back(&instruction, objects);
            if (instruction.mayReadFromMemory()) loads.emplace_back(&instruction, objects);
        }
        const llvm::DominatorTree dominators(kernel_);
        const llvm::LoopInfo loops(dominators);
        std::size_t pairs = 0;
        for (const auto& [load, loaded] : loads) {
            const auto is_table = [](const llvm::Value* object) {
                const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(object);
                return variable != nullptr && variable->getAddressSpace() != local_space;
            };
            if (llvm::any_of(loaded, is_table)) origins_[load] = latent;
            for (const auto& [store, stored] : stores) {
                if (!may_meet(stored, loaded)) continue;
                if (++pairs > max_store_load_pairs) return false;
                if (llvm::isPotentiallyReachable(store, load, nullptr, &dominators, &loops))
                    stores_before_[load].push_back(store);
            }
        }
        return true;
    }

    /// Of a value that is one of several which may arrive.
    unsigned as_choice(const llvm::Value* value) const {
        const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
        if (constant == nullptr) return of(value);
        return llvm::isa<llvm::UndefValue, llvm::Function>(constant) ? 0U : constant->isNullValue() ? zero : latent;
    }

    unsigned any_operand(const llvm::Instruction& instruction) const {
        unsigned origins = 0;
        for (const llvm::Value* operand : instruction.operand_values()) {
            if (!operand->getType()->isPointerTy()) origins |= as_choice(operand);
        }
        return origins;
    }

    /// Of a value that passes through memory or a branch, where only some variants can see that it was widened.
    static unsigned when_hidden(unsigned origins) { return (origins & widened) != 0 ? origins | latent : origins; }

    /// An integer may be loaded as a floating-point number.
    unsigned of_stored(const llvm::Instruction& store) const {
        return when_hidden(of(&store)) | (is_integer(store.getOperand(0)) ? unsigned{latent} : 0U);
    }

    unsigned of_arithmetic(const llvm::Instruction& instruction) const {
        const auto is_constant = [&](const llvm::Value* operand) { return may_be_constant(operand); };
        return llvm::all_of(instruction.operand_values(), is_constant) ? unsigned{latent} : 0U;
    }

    unsigned of_call(const llvm::CallBase& call) const {
        switch (function_of(call)) {
            case Function::multiply_add:
                return of_arithmetic(call) | of_addend(call.getArgOperand(2));
            case Function::root:
            case Function::approximate:
                return of_arithmetic(call) | product | root;
            default:
                break;
        }
        const std::optional<Builtin> builtin = builtin_called(call);
        const bool converts = builtin && builtin->name.starts_with("convert_") && is_floating(&call);
        if (converts && !is_floating(call.getArgOperand(0))) return of_conversion(call.getArgOperand(0));
        return builtin && builtin->name.starts_with("get_") ? 0U : any_operand(call);
    }

    unsigned transfer(const llvm::Instruction& instruction) const {
        unsigned loaded = 0;
        if (const auto stores = stores_before_.find(&instruction); stores != stores_before_.end()) {
            for (const llvm::Instruction* store : stores->second) loaded |= of_stored(*store);
        }
        if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) return loaded | of_call(*call);
        switch (instruction.getOpcode()) {
            case llvm::Instruction::FMul:
                // A product by 1 is its other factor.
                return of_arithmetic(instruction) | product | (any_operand(instruction) & root);
            case llvm::Instruction::FDiv:
            case llvm::Instruction::FRem:
                return of_arithmetic(instruction) | product;
            case llvm::Instruction::FAdd:
            case llvm::Instruction::FSub:
                return of_arithmetic(instruction) | of_sum(instruction);
            case llvm::Instruction::SIToFP:
            case llvm::Instruction::UIToFP:
                return of_conversion(instruction.getOperand(0));
            case llvm::Instruction::FNeg:
                // A sum with a negative zero is its other operand.
                return any_operand(instruction) | of_arithmetic(instruction);
            case llvm::Instruction::FPExt:
                return any_operand(instruction) | widened;
            case llvm::Instruction::PHI:
                return when_hidden(any_operand(instruction));
            case llvm::Instruction::FCmp:
            case llvm::Instruction::ICmp:
                return 0;
            case llvm::Instruction::BitCast:
                if (is_floating(&instruction) && !is_floating(instruction.getOperand(0)))
                    return any_operand(instruction) | latent;
                return any_operand(instruction);
            case llvm::Instruction::InsertElement:
                return as_choice(instruction.getOperand(0)) | as_choice(instruction.getOperand(1));
            case llvm::Instruction::ExtractElement:
                return as_choice(instruction.getOperand(0));
            default:
                return loaded | any_operand(instruction);
        }
    }

    /// A multiply-add may count as a product: a compiler may move a later sum into its addend, or drop a negative zero.
    unsigned of_addend(const llvm::Value* addend) const {
        const auto* constant = llvm::dyn_cast<llvm::Constant>(addend);
        const bool may_vanish = constant != nullptr ? constant->isZeroValue() || constant->getType()->isVectorTy()
                                                    : (of(addend) & latent) != 0;
        return may_vanish ? unsigned{product} : of(addend) & product;
    }

    unsigned of_sum(const llvm::Instruction& sum) const {
        const bool may_subtract_zero =
            sum.getOpcode() == llvm::Instruction::FSub && (of(sum.getOperand(1)) & zero) != 0;
        if (is_contracted(sum.getOperand(0)))
            return may_subtract_zero ? unsigned{product} : of_addend(sum.getOperand(1));
        return is_contracted(sum.getOperand(1)) ? of_addend(sum.getOperand(0)) : 0;
    }

    llvm::Function& kernel_;
    llvm::DenseMap<const llvm::Value*, unsigned> origins_;
    llvm::DenseMap<const llvm::Instruction*, std::vector<const llvm::Instruction*>> stores_before_;
};

/// `addend` is null unless the multiplication is part of a multiply-add.
void check_product(const llvm::Value* left, const llvm::Value* right, const llvm::Value* addend, const Origins& origins,
                   Rounding& rounding) {
    const auto may_vanish = [&](const llvm::Value* factor) {
        const auto* constant = llvm::dyn_cast<llvm::Constant>(factor);
        return constant != nullptr ? is_trivial_factor(*constant) : (origins.of(factor) & latent) != 0;
    };
    const unsigned inputs = origins.of(left) | origins.of(right) | (addend != nullptr ? origins.of(addend) : 0);
    if ((may_vanish(left) || may_vanish(right)) && (inputs & product) != 0) rounding.has_loose_products = true;
    // A multiply-add of two constants becomes a plain sum, with their product rounded.
    if (addend != nullptr && origins.may_be_constant(left) && origins.may_be_constant(right) &&
        ((origins.of(left) | origins.of(right)) & latent) != 0)
        rounding.has_latent_constants = true;
}

void check_sum(const llvm::Instruction& sum, const Origins& origins, Rounding& rounding) {
    for (const unsigned side : {0, 1}) {
        if (!is_contracted(sum.getOperand(side))) continue;
        const auto& fused = *llvm::cast<llvm::Instruction>(sum.getOperand(side));
        return check_product(fused.getOperand(0), fused.getOperand(1), sum.getOperand(1 - side), origins, rounding);
    }
    if (((origins.of(sum.getOperand(0)) | origins.of(sum.getOperand(1))) & product) != 0)
        rounding.has_loose_products = true;
    // Some front ends contract more than is marked, such as `-(a * b) + c`.
    for (const unsigned side : {0, 1}) {
        const auto* negation = llvm::dyn_cast<llvm::UnaryOperator>(sum.getOperand(side));
        const auto* factors =
            llvm::dyn_cast<llvm::Instruction>(negation != nullptr ? negation->getOperand(0) : sum.getOperand(side));
        if (factors != nullptr && factors->getOpcode() == llvm::Instruction::FMul)
            check_product(factors->getOperand(0), factors->getOperand(1), sum.getOperand(1 - side), origins, rounding);
    }
}

void check_approximation(const llvm::CallBase& call, const Origins& origins, Rounding& rounding) {
    rounding.has_approximations = true;
    for (const llvm::Value* argument : call.args()) {
        if (llvm::isa<llvm::Constant>(argument)) continue;
        const unsigned found = is_integer(argument) ? Origins::of_conversion(argument) : origins.of(argument);
        if ((found & product) != 0) rounding.has_loose_products = true;
        if ((found & (latent | zero)) != 0) rounding.has_latent_constants = true;
    }
}

/// OpenCL leaves it to the driver what a number outside the range of an integer type converts to. A CPU's scalar and
/// vector instructions agree only for int and long, and a compiler that folds the conversion agrees with neither.
void check_conversion(const llvm::Instruction& instruction, const Origins& origins, Rounding& rounding) {
    const std::optional<Builtin> builtin = builtin_called(instruction);
    const std::string_view name = builtin ? std::string_view(builtin->name) : "";
    const bool converts = llvm::isa<llvm::FPToSIInst, llvm::FPToUIInst>(instruction) ||
                          (name.starts_with("convert_") && name.find("_sat") == std::string_view::npos &&
                           is_integer(&instruction) && is_floating(instruction.getOperand(0)));
    if (!converts) return;
    const bool is_unsigned = llvm::isa<llvm::FPToUIInst>(instruction) || name.starts_with("convert_u");
    if (is_unsigned) rounding.has_approximations = true;
    // A register may keep the upper bits of a narrow result, which memory would drop. Nothing is proven then.
    if (instruction.getType()->getScalarSizeInBits() < 32) rounding = {};
    if ((origins.of(instruction.getOperand(0)) & latent) != 0) rounding.has_latent_constants = true;
}

/// Where `x == 3` holds, a compiler may put the constant in the place of `x`. It cannot with a zero, which has two
/// signs.
bool may_reveal_constant(const llvm::Instruction& instruction, const Origins& origins) {
    const auto* comparison = llvm::dyn_cast<llvm::FCmpInst>(&instruction);
    const auto is_other_constant = [&](const llvm::Value* side) {
        const auto* constant = llvm::dyn_cast<llvm::Constant>(side);
        return constant != nullptr ? !constant->isZeroValue() : (origins.of(side) & latent) != 0;
    };
    return comparison != nullptr && comparison->isEquality() &&
           llvm::any_of(comparison->operand_values(), is_other_constant);
}

void check(const llvm::Instruction& instruction, const Origins& origins, Rounding& rounding) {
    unsigned inputs = 0;
    for (const llvm::Value* operand : instruction.operand_values()) inputs |= origins.of(operand);
    const Function function = function_of(instruction);
    const bool divides = instruction.getOpcode() == llvm::Instruction::FDiv;
    if (is_sum(instruction)) check_sum(instruction, origins, rounding);
    if (instruction.getOpcode() == llvm::Instruction::FMul && !is_contracted(&instruction))
        check_product(instruction.getOperand(0), instruction.getOperand(1), nullptr, origins, rounding);
    if (function == Function::multiply_add)
        check_product(instruction.getOperand(0), instruction.getOperand(1), instruction.getOperand(2), origins,
                      rounding);
    if (divides && (origins.of(instruction.getOperand(1)) & root) != 0) rounding.has_loose_products = true;
    if (function == Function::approximate)
        check_approximation(llvm::cast<llvm::CallBase>(instruction), origins, rounding);
    if ((divides || function == Function::root) && (inputs & latent) != 0) rounding.has_latent_constants = true;
    check_conversion(instruction, origins, rounding);
    if (may_reveal_constant(instruction, origins)) rounding.has_latent_constants = true;
}

}  // namespace

// Before variables move into registers, only an operand from the same expression is an instruction's direct result.
// Clang contracts the left one of two.
void mark_contractions(llvm::Module& module) {
    for (llvm::Function& function : module) {
        for (llvm::Instruction& sum : llvm::instructions(function)) {
            if (!is_sum(sum)) continue;
            for (llvm::Value* operand : sum.operand_values()) {
                auto* factors = llvm::dyn_cast<llvm::Instruction>(operand);
                if (factors == nullptr || factors->getOpcode() != llvm::Instruction::FMul || !factors->hasOneUse())
                    continue;
                factors->setMetadata(contracted_mark, llvm::MDNode::get(module.getContext(), {}));
                break;
            }
        }
    }
}

Rounding describe_rounding(llvm::Function& kernel, bool is_relaxed) {
    const auto computes = [](const llvm::Instruction& instruction) {
        return function_of(instruction) != Function::none ||
               (llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CmpInst, llvm::CastInst>(instruction) &&
                is_floating(instruction.getOperand(0)));
    };
    Rounding rounding{llvm::any_of(llvm::instructions(kernel), computes), false, false, false};
    if (!rounding.has_floats) return rounding;
    const auto has_relaxed_flags = [](const llvm::Instruction& instruction) {
        return llvm::isa<llvm::FPMathOperator>(instruction) && instruction.getFastMathFlags().any();
    };
    Origins origins(kernel);
    if (is_relaxed || llvm::any_of(llvm::instructions(kernel), has_relaxed_flags) || !origins.solve()) return {};
    for (const llvm::Instruction& instruction : llvm::instructions(kernel)) check(instruction, origins, rounding);
    return rounding;
}

}  // namespace pdlb::kernel
