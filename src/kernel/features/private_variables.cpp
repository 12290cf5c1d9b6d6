#include "kernel/features/ir_passes.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "kernel/features/builtins.hpp"
#include "kernel/features/compile.hpp"

namespace pdlb::kernel {
namespace {

/// None unless `pointer` is a fixed place in a private variable.
std::optional<bool> fits_private_variable(const llvm::Value& pointer, std::int64_t bytes) {
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(&pointer);
    if (instruction == nullptr) return std::nullopt;
    const llvm::DataLayout& layout = instruction->getModule()->getDataLayout();
    llvm::APInt offset(layout.getIndexTypeSizeInBits(pointer.getType()), 0);
    const auto* variable =
        llvm::dyn_cast<llvm::AllocaInst>(pointer.stripAndAccumulateConstantOffsets(layout, offset, true));
    if (variable == nullptr) return std::nullopt;
    const auto size = std::int64_t(layout.getTypeAllocSize(variable->getAllocatedType()));
    return offset.isNonNegative() && offset.getSExtValue() <= size - bytes;
}

}  // namespace

void keep_private_accesses(llvm::Function& kernel) {
    llvm::LLVMContext& context = kernel.getContext();
    const llvm::FunctionCallee keep = kernel.getParent()->getOrInsertFunction(
        "_Z15pdlb_probe_keepPv", llvm::Type::getVoidTy(context), llvm::PointerType::get(context, private_space));
    for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
        const auto keep_unless_safe = [&](llvm::Value* pointer, std::int64_t bytes) {
            if (pointer->getType()->getPointerAddressSpace() == private_space &&
                !llvm::isa<llvm::Argument>(llvm::getUnderlyingObject(pointer)) &&
                fits_private_variable(*pointer, bytes) != true)
                llvm::IRBuilder(&instruction).CreateCall(keep, pointer);
        };
        if (llvm::Value* pointer = llvm::getLoadStorePointerOperand(&instruction))
            keep_unless_safe(pointer, bytes_moved_by(instruction));
        const auto* block = llvm::dyn_cast<llvm::MemIntrinsic>(&instruction);
        const auto* length = block != nullptr ? llvm::dyn_cast<llvm::ConstantInt>(block->getLength()) : nullptr;
        for (unsigned index = 0; length != nullptr && index < (llvm::isa<llvm::MemTransferInst>(block) ? 2 : 1);
             ++index)
            keep_unless_safe(block->getArgOperand(index), length->getSExtValue());
    }
}

void erase_needless_probes(llvm::Function& kernel) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(kernel))) {
        if (!is_probe(instruction, "_memory")) continue;
        const auto* bytes = llvm::dyn_cast<llvm::ConstantInt>(instruction.getOperand(2));
        if (bytes != nullptr && fits_private_variable(*instruction.getOperand(1), bytes->getSExtValue()) == true)
            instruction.eraseFromParent();
    }
}

}  // namespace pdlb::kernel
