#pragma once

#include <map>

#include "kernel/features/value_terms.hpp"

namespace pdlb::kernel {

/// Gathers the costs and accesses of the instructions that lie directly in one loop.
class BlockRecorder {
public:
    BlockRecorder(KernelFlow& flow, ValueTerms& values, const llvm::Loop* scope)
        : flow_(flow), values_(values), scope_(scope) {}

    void record(llvm::BasicBlock& block, TermId weight);
    /// One for each weight under which anything is done.
    std::vector<WorkBlock> take();

private:
    /// Where an access goes.
    struct Place {
        llvm::Value* pointer = nullptr;
        TermId address = 0;
        std::size_t bytes = 0;
    };

    Place place_at(llvm::Value* pointer, std::size_t bytes);
    void record_access(MemoryAccess::Kind kind, const Place& place, TermId weight);
    void record_call(llvm::CallBase& call, const Builtin& builtin, TermId weight);
    void record_vector_move(llvm::CallBase& call, const Builtin& builtin, TermId weight);
    void record_image_access(llvm::CallBase& call, const Builtin& builtin, TermId weight);
    void record_group_copy(llvm::CallBase& call, const Builtin& builtin, TermId weight);

    KernelFlow& flow_;
    ValueTerms& values_;
    const llvm::Loop* scope_;
    std::map<TermId, WorkBlock> blocks_;
};

}  // namespace pdlb::kernel
