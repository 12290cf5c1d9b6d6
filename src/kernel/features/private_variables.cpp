#include "kernel/features/ir_passes.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "kernel/features/builtins.hpp"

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

bool strays_from_private_variable(llvm::Function& kernel) {
    return llvm::any_of(llvm::instructions(kernel), [](const llvm::Instruction& instruction) {
        if (const auto* block = llvm::dyn_cast<llvm::MemIntrinsic>(&instruction)) {
            const auto* length = llvm::dyn_cast<llvm::ConstantInt>(block->getLength());
            const auto strays = [&](unsigned index) {
                return fits_private_variable(*block->getArgOperand(index), length->getSExtValue()) == false;
            };
            return length != nullptr && (strays(0) || (llvm::isa<llvm::MemTransferInst>(block) && strays(1)));
        }
        const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&instruction);
        if (pointer == nullptr) return false;
        return fits_private_variable(*pointer, bytes_moved_by(instruction)) == false;
    });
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
