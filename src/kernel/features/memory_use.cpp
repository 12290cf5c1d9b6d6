#include "kernel/features/ir_passes.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/Support/KnownBits.h>

#include <algorithm>
#include <bit>

#include "job/images.hpp"
#include "kernel/features/builtins.hpp"
#include "kernel/features/call_graph.hpp"
#include "kernel/features/compile.hpp"

namespace pdlb::kernel {
namespace {

bool may_point_into_buffer(const llvm::Value& value) {
    if (!value.getType()->isPointerTy()) return false;
    const unsigned space = value.getType()->getPointerAddressSpace();
    if (space == private_space || space == local_space) return false;
    return !llvm::isa<llvm::GlobalVariable, llvm::AllocaInst>(llvm::getUnderlyingObject(&value));
}

std::size_t builtin_alignment(const Builtin& builtin, const DataType& pointee) {
    if (builtin.name.starts_with("vloada") || builtin.name.starts_with("vstorea")) {
        return DataType{pointee.scalar, std::uint8_t(builtin.moved_components())}.size();
    }
    return pointee.size();
}

std::size_t call_alignment(const llvm::CallBase& call) {
    const std::optional<Builtin> builtin = builtin_called(call);
    std::size_t alignment = 1;
    for (unsigned index = 0; index < call.arg_size(); ++index) {
        if (!may_point_into_buffer(*call.getArgOperand(index))) continue;
        alignment = std::max(alignment, call.getParamAlign(index).valueOrOne().value());
        if (builtin && index < builtin->parameters.size()) {
            alignment = std::max(alignment, builtin_alignment(*builtin, builtin->parameters[index].type));
        }
    }
    return alignment;
}

/// Of a load or a store.
std::size_t alignment_of_access(const llvm::Instruction& instruction) {
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    return (load != nullptr ? load->getAlign() : llvm::cast<llvm::StoreInst>(instruction).getAlign()).value();
}

std::size_t instruction_alignment(const llvm::Instruction& instruction) {
    if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) return call_alignment(*call);
    const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&instruction);
    if (pointer == nullptr || !may_point_into_buffer(*pointer)) return 1;
    return alignment_of_access(instruction);
}

/// Whether every way of making the pointer gives a multiple of `alignment`. Those in `seen` are checked already.
bool is_aligned(const llvm::Value* pointer, llvm::Align alignment, const llvm::DataLayout& layout,
                llvm::SmallPtrSetImpl<const llvm::Value*>& seen) {
    constexpr unsigned address_bits = 64;
    if (!seen.insert(pointer).second || llvm::isa<llvm::ConstantPointerNull, llvm::UndefValue>(pointer)) return true;
    if (llvm::isa<llvm::Argument>(pointer) && may_point_into_buffer(*pointer))
        return true;  // A buffer's start suits any type.
    const auto* derived = llvm::dyn_cast<llvm::Operator>(pointer);
    const auto holds = [&](const llvm::Value* from) {
        return !from->getType()->isPointerTy() || is_aligned(from, alignment, layout, seen);
    };
    if (const auto* element = llvm::dyn_cast<llvm::GEPOperator>(pointer)) {
        llvm::MapVector<llvm::Value*, llvm::APInt> strides;
        llvm::APInt offset(address_bits, 0);
        const auto is_multiple = [&](const auto& term) {
            return llvm::computeKnownBits(term.first, layout).countMinTrailingZeros() +
                       term.second.countTrailingZeros() >=
                   llvm::Log2(alignment);
        };
        return layout.getIndexTypeSizeInBits(element->getType()) == address_bits &&
               element->collectOffset(layout, address_bits, strides, offset) &&
               offset.countTrailingZeros() >= llvm::Log2(alignment) && llvm::all_of(strides, is_multiple) &&
               holds(element->getPointerOperand());
    }
    if (llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::BitCastOperator, llvm::AddrSpaceCastOperator>(pointer))
        return llvm::all_of(derived->operand_values(), holds);
    return pointer->getPointerAlignment(layout) >= alignment;
}

bool is_printf_call(const llvm::Value* value) {
    const std::optional<Builtin> builtin = builtin_called(*value);
    return builtin && builtin->name == "printf";
}

bool has_double_type(const llvm::Value* value) {
    return value->getType()->getScalarType()->isDoubleTy();
}

bool needs_double(const llvm::Instruction* instruction) {
    if (!has_double_type(instruction)) {
        return std::ranges::any_of(instruction->operand_values(), has_double_type) && !is_printf_call(instruction);
    }
    return !llvm::isa<llvm::FPExtInst>(instruction) || !std::ranges::all_of(instruction->users(), is_printf_call);
}

/// Follows a value into the functions that it is passed to, and through the users that pass it on, to its other uses.
std::vector<const llvm::Use*> final_uses(const llvm::Value& start, bool (*passes_on)(const llvm::User&)) {
    std::vector<const llvm::Use*> uses;
    llvm::SetVector<const llvm::Value*> derived;
    derived.insert(&start);
    for (std::size_t next = 0; next < derived.size(); ++next) {
        for (const llvm::Use& use : derived[next]->uses()) {
            const auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
            const llvm::Function* callee = call != nullptr ? defined_callee(*call) : nullptr;
            if (callee != nullptr && use.getOperandNo() < callee->arg_size()) {
                derived.insert(callee->getArg(use.getOperandNo()));
            } else if (passes_on(*use.getUser())) {
                derived.insert(use.getUser());
            } else {
                uses.push_back(&use);
            }
        }
    }
    return uses;
}

bool only_reads(const llvm::Use* use) {
    const std::optional<Builtin> builtin = builtin_called(*use->getUser());
    if (!builtin) return llvm::isa<llvm::LoadInst, llvm::ICmpInst>(use->getUser());
    const unsigned index = use->getOperandNo();
    if (llvm::isa<llvm::MemTransferInst>(use->getUser())) return index == 1;
    return builtin->name == "printf" ||
           (index < builtin->parameters.size() && builtin->parameters[index].points_to_const);
}

bool is_written_variable(const llvm::GlobalVariable& variable) {
    return variable.getAddressSpace() == global_space && may_write_through(variable);
}

}  // namespace

std::size_t assumed_alignment(llvm::Function& kernel) {
    std::size_t alignment = 1;
    for (const llvm::Argument& argument : kernel.args()) {
        if (may_point_into_buffer(argument))
            alignment = std::max(alignment, argument.getParamAlign().valueOrOne().value());
    }
    for (const llvm::Instruction* instruction : reachable_instructions(kernel)) {
        alignment = std::max(alignment, instruction_alignment(*instruction));
    }
    return alignment;
}

bool may_be_misaligned(llvm::Function& kernel) {
    const auto fails = [&](const llvm::Value* pointer, std::size_t alignment) {
        llvm::SmallPtrSet<const llvm::Value*, 8> seen;
        return alignment > 1 && !is_aligned(pointer, llvm::Align(alignment), kernel.getParent()->getDataLayout(), seen);
    };
    for (const llvm::Instruction* instruction : reachable_instructions(kernel)) {
        if (instruction->getFunction() != &kernel) return true;  // It could not be inlined.
        const llvm::Value* pointer = llvm::getLoadStorePointerOperand(instruction);
        if (pointer != nullptr && fails(pointer, alignment_of_access(*instruction))) return true;
        const auto* call = llvm::dyn_cast<llvm::CallBase>(instruction);
        const std::optional<Builtin> builtin = call != nullptr ? builtin_called(*call) : std::nullopt;
        for (unsigned index = 0; call != nullptr && index < call->arg_size(); ++index) {
            const llvm::Value* argument = call->getArgOperand(index);
            if (!may_point_into_buffer(*argument)) continue;
            if (fails(argument, call->getParamAlign(index).valueOrOne().value())) return true;
            if (builtin && index < builtin->parameters.size() &&
                fails(argument, std::bit_floor(builtin_alignment(*builtin, builtin->parameters[index].type))))
                return true;
        }
    }
    return false;
}

bool computes_in_double(llvm::Function& kernel) {
    return std::ranges::any_of(reachable_instructions(kernel), needs_double);
}

bool may_write_through(const llvm::Value& pointer) {
    const auto derives_pointer = [](const llvm::User& user) {
        return llvm::isa<llvm::GEPOperator, llvm::BitCastOperator, llvm::AddrSpaceCastOperator, llvm::PHINode,
                         llvm::SelectInst>(user);
    };
    return !std::ranges::all_of(final_uses(pointer, derives_pointer), only_reads);
}

std::vector<Scalar> channel_types_of(const llvm::Value& image) {
    std::string functions;
    for (const llvm::Use* use : final_uses(image, [](const llvm::User& user) { return !builtin_called(user); }))
        functions += builtin_called(*use->getUser())->name + " ";
    return channel_types_named_in(functions);
}

bool writes_own_variables(const llvm::Module& module) {
    return std::ranges::any_of(module.globals(), is_written_variable);
}

bool uses_written_variables(llvm::Function& kernel) {
    return std::ranges::any_of(reachable_variables(kernel), [](const llvm::GlobalVariable* variable) {
        // A variable that starts as an address may lead to any other.
        return is_written_variable(*variable) ||
               (variable->hasInitializer() && variable->getInitializer()->needsRelocation());
    });
}

std::size_t private_array_bytes(llvm::Function& kernel) {
    std::size_t bytes = 0;
    for (const llvm::Instruction* instruction : reachable_instructions(kernel)) {
        const auto* array = llvm::dyn_cast<llvm::AllocaInst>(instruction);
        if (array != nullptr) bytes += kernel.getParent()->getDataLayout().getTypeAllocSize(array->getAllocatedType());
    }
    return bytes;
}

}  // namespace pdlb::kernel
