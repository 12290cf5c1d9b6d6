#pragma once

#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>

#include <deque>
#include <map>
#include <stdexcept>
#include <tuple>
#include <vector>

#include "kernel/analysis/ranges.hpp"
#include "kernel/features/builtins.hpp"

namespace pdlb::kernel {

/// Turns a kernel's integers, and its pointers' offsets, into nodes of interval arithmetic. A value is translated anew
/// for each set of comparisons that hold where it is used, so a test of `x` also bounds an earlier `y * width + x`.
class RangeBuilder {
public:
    struct TooLarge : std::exception {};

    /// The comparisons that hold at some point: the last one, and those before it.
    struct Facts {
        const Facts* before = nullptr;
        llvm::CmpInst::Predicate predicate = llvm::CmpInst::ICMP_EQ;
        const llvm::Value* left = nullptr;
        const llvm::Value* right = nullptr;
        RangeId reached = 0;                   ///< Empty if they cannot all hold.
        std::map<std::size_t, RangeId> known;  ///< What the last one says, by the values' identities.
    };

    /// This and the other methods throw TooLarge for a kernel that would take too long.
    explicit RangeBuilder(llvm::Function& kernel);

    /// Null for a block that never runs.
    const Facts* facts_in(const llvm::BasicBlock& block) const;
    /// Of an integer, or of a pointer's offset in its object.
    RangeId range_of(const llvm::Value& value, const Facts& facts);
    /// Of a vector of integers.
    RangeId range_of_element(const llvm::Value& vector, unsigned index, const Facts& facts);
    /// The sizes of the objects that a pointer may point into, which are zero unless they are all known.
    RangeId size_of_object(const llvm::Value& pointer);
    RangeId extent_of_image(const llvm::Value& image, RangeOp extent);

    RangeId constant(std::int64_t number) { return add({.op = RangeOp::constant, .number = number}); }
    RangeId combine(RangeOp op, RangeId a, RangeId b = 0, unsigned width = 64);

    /// Completes the loops' variables, and gives up the nodes.
    std::vector<RangeNode> finish();

    /// A sum, as values with their factors.
    using Terms = std::vector<std::pair<const llvm::Value*, std::int64_t>>;

private:
    RangeId add(RangeNode node);
    RangeId any(unsigned width) { return add({RangeOp::any, std::uint8_t(width)}); }
    RangeId argument(const llvm::Argument& parameter, std::int64_t offset, unsigned width);

    // range_facts.cpp
    std::size_t identity_of(const llvm::Value& value, int depth = 0);
    bool goes_back(const llvm::BasicBlock& from, const llvm::BasicBlock& to) const;
    bool is_loop_variable(const llvm::PHINode& phi) const;
    const Facts& facts_on_edge(const llvm::BasicBlock& from, const llvm::BasicBlock& to);
    const Facts& with_edge(const Facts& facts, const llvm::BasicBlock& from, const llvm::BasicBlock& to);
    const Facts& assume(const Facts& facts, const llvm::Value& condition, bool holds, int depth = 0);
    const Facts& compare(const Facts& facts, llvm::CmpInst::Predicate predicate, const llvm::Value& left,
                         const llvm::Value& right);
    RangeId where(llvm::CmpInst::Predicate predicate, RangeId left, RangeId right);
    void learn(Facts& facts, const llvm::Value& value, RangeId range, int depth = 0);

    // range_sums.cpp
    RangeId narrow_sum(const llvm::Value& sum, RangeId range, const Facts& facts);
    std::optional<RangeId> without_tested_part(Terms& terms, const llvm::Value& sum, const Facts& facts);
    std::optional<RangeId> without_cancelled_part(Terms& terms, const Facts& facts);
    std::optional<RangeId> difference_of(const llvm::Value& whole, const llvm::Value& part, const Facts& facts);

    // range_builder.cpp
    RangeId translate(const llvm::Value& value, const Facts& facts);
    RangeId translate_pointer(const llvm::Value& pointer, const Facts& facts);
    RangeId translate_phi(const llvm::PHINode& phi, const Facts& facts);
    RangeId translate_call(const llvm::CallBase& call, const Builtin& builtin, const Facts& facts);
    RangeId translate_work_item_function(const llvm::CallBase& call, const std::string& name);
    RangeId translate_load(const llvm::LoadInst& load);
    RangeId offset_added_by(const llvm::GEPOperator& element, const Facts& facts);
    RangeId range_if_reached(const llvm::Value& value, const Facts& facts);

    // range_loops.cpp
    RangeId translate_loop_variable(const llvm::PHINode& phi, const Facts& facts);
    RangeId loop_node_of(const llvm::PHINode& phi);
    RangeId join_edges(const llvm::PHINode& phi, bool back);
    bool is_invariant(const llvm::Value& value, const llvm::BasicBlock& header, int depth = 0) const;
    std::optional<RangeId> step_of(const llvm::PHINode& phi, const Facts& facts);

    const llvm::DataLayout& layout_;
    llvm::DominatorTree dominators_;
    std::map<const llvm::BasicBlock*, std::size_t> order_;
    std::vector<RangeNode> nodes_;
    std::map<RangeNode, RangeId> ids_;
    std::deque<Facts> facts_;
    std::map<const llvm::BasicBlock*, const Facts*> block_facts_;
    std::map<std::tuple<const Facts*, int, const llvm::Value*, const llvm::Value*>, const Facts*> compared_;
    std::map<std::pair<const llvm::Value*, const Facts*>, RangeId> ranges_;
    std::map<const llvm::Value*, std::size_t> identities_;
    std::map<std::vector<std::size_t>, std::size_t> computations_;
    std::map<const llvm::PHINode*, RangeId> loops_;
    std::vector<const llvm::PHINode*> open_loops_;
    int depth_ = 0;
    std::size_t lookups_ = 0;  // In facts.
};

/// The bits of an integer or of an offset. Zero for a type that has no range.
unsigned width_of(const llvm::Value& value);
/// Whether equal operands always give it equal results.
bool is_computed(const llvm::Instruction& instruction);

}  // namespace pdlb::kernel
