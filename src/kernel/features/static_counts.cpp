#include "kernel/features/ir_passes.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>

#include <algorithm>
#include <optional>

#include "kernel/features/call_graph.hpp"

namespace pdlb::kernel {
namespace {

std::optional<StaticFeature> feature_of_opcode(unsigned opcode) {
    using enum StaticFeature;
    // clang-format off
    switch (opcode) {
        case llvm::Instruction::Ret: return returns;
        case llvm::Instruction::Br: case llvm::Instruction::Switch: return control;
        case llvm::Instruction::Alloca: return allocas;
        case llvm::Instruction::Load: return loads;
        case llvm::Instruction::Store: return stores;
        case llvm::Instruction::FMul: return float_mul;
        case llvm::Instruction::Mul: return int_mul;
        case llvm::Instruction::FDiv: return float_div;
        case llvm::Instruction::SDiv: case llvm::Instruction::UDiv: return int_div;
        case llvm::Instruction::ICmp: case llvm::Instruction::FCmp: return compares;
        case llvm::Instruction::FAdd: return float_add;
        case llvm::Instruction::Add: return int_add;
        case llvm::Instruction::FSub: return float_sub;
        case llvm::Instruction::Sub: return int_sub;
        case llvm::Instruction::Call: return calls;
        default: return std::nullopt;
    }
    // clang-format on
}

/// Clang fuses only under `#pragma OPENCL FP_CONTRACT ON` here, and then negates an operand to subtract.
bool is_subtracting(const llvm::IntrinsicInst& multiply_add) {
    return std::ranges::any_of(multiply_add.args(), [](const llvm::Use& operand) {
        return llvm::isa<llvm::UnaryOperator>(operand) && operand->getName().starts_with("neg");
    });
}

void count_instruction(const llvm::Instruction& instruction, StaticFeatures& features) {
    using enum StaticFeature;
    const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (intrinsic != nullptr && intrinsic->getIntrinsicID() == llvm::Intrinsic::fmuladd) {
        ++features[float_mul];
        ++features[is_subtracting(*intrinsic) ? float_sub : float_add];
        features[float_ops] += 2;
        return;
    }
    if (const auto feature = feature_of_opcode(instruction.getOpcode())) ++features[*feature];
    if (instruction.isBinaryOp()) ++features[instruction.getType()->isFPOrFPVectorTy() ? float_ops : int_ops];
}

}  // namespace

StaticFeatures count_static_features(llvm::Function& kernel) {
    using enum StaticFeature;
    StaticFeatures features;
    for (llvm::Function* function : reachable_functions(kernel)) {
        const llvm::DominatorTree dominators(*function);
        const llvm::LoopInfo loop_info(dominators);
        ++features[functions];
        features[loops] += loop_info.getLoopsInPreorder().size();
        for (const llvm::BasicBlock& block : *function) {
            ++features[blocks];
            features[instructions] += block.size();
            if (loop_info.getLoopFor(&block) != nullptr) features[loop_ops] += block.size();
            for (const llvm::Instruction& instruction : block) count_instruction(instruction, features);
        }
    }
    return features;
}

}  // namespace pdlb::kernel
