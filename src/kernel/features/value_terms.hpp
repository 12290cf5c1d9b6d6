#pragma once

#include <llvm/ADT/DenseMap.h>

#include <optional>

#include "kernel/features/builtins.hpp"
#include "kernel/features/kernel_flow.hpp"

namespace llvm {
class GEPOperator;
}

namespace pdlb::kernel {

/// Turns a kernel's values into terms. A pointer becomes its offset in bytes; what cannot be expressed becomes data.
class ValueTerms {
public:
    explicit ValueTerms(KernelFlow& flow);

    /// As seen from code in `scope`, which is null outside loops. `lane` picks a vector's component.
    TermId of(llvm::Value* value, const llvm::Loop* scope, unsigned lane = 0);
    TermId of(const llvm::SCEV* expression, const llvm::Loop* scope);

private:
    /// An instruction's component, and the terms of its operands.
    struct Site {
        ValueTerms& values;
        llvm::Instruction& instruction;
        const llvm::Loop* scope;
        unsigned lane;

        TermId operand(unsigned index) const { return values.of(instruction.getOperand(index), scope, lane); }
        TermId unsigned_operand(unsigned index) const;
    };

    void find_ids_behind_values();
    TermId unknown(const llvm::Value& value, Variables changes_with);
    TermId opaque(const llvm::Instruction& instruction);
    TermId after_leaving(TermId term, const llvm::Loop* from, const llvm::Loop* scope);

    TermId of_constant(llvm::Constant& constant, unsigned lane);
    std::optional<TermId> of_instruction(const Site& site);
    std::optional<TermId> of_vector_part(const Site& site);
    std::optional<TermId> of_cast(const Site& site);
    std::optional<TermId> of_arithmetic(const Site& site);
    std::optional<TermId> of_logic(const Site& site);
    std::optional<TermId> of_comparison(const Site& site);
    TermId of_element_address(const llvm::GEPOperator& address, const llvm::Loop* scope);
    TermId of_load(const Site& site);
    std::optional<TermId> of_merge(const Site& site);

    // In recurrence_terms.cpp.
    std::optional<TermId> of_recurrence(const Site& site);
    TermId of_polynomial(const llvm::SCEV* recurrence, const llvm::Loop* scope);

    // In builtin_terms.cpp.
    std::optional<TermId> of_work_item_query(const Site& site, const Builtin& builtin);
    std::optional<TermId> of_math_call(const Site& site, const Builtin& builtin);

    KernelFlow& flow_;
    TermBuilder& terms_;
    llvm::DenseMap<std::pair<const llvm::Value*, unsigned>, TermId> known_;
    llvm::DenseMap<std::pair<const llvm::SCEV*, const llvm::Loop*>, TermId> known_expressions_;
    llvm::DenseMap<const llvm::Value*, Variables> ids_behind_;
    std::size_t nesting_ = 0;
};

/// The ids that a call gives to the kernel: none unless it asks for one, or its result differs between work-items.
Variables ids_given_by(const llvm::Instruction& call, const Builtin& builtin);

}  // namespace pdlb::kernel
