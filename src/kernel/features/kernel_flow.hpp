#pragma once

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>

#include <map>
#include <utility>

#include "kernel/features/term_builder.hpp"

namespace pdlb::kernel {

/// LLVM's analyses of an optimised kernel, and what is known so far of how often its parts run. The flow is worked
/// out in the order of execution, so what a value depends on is known before the value is asked for.
struct KernelFlow {
    using Edge = std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>;

    explicit KernelFlow(llvm::Function& function)
        : kernel(function),
          layout(function.getParent()->getDataLayout()),
          dominators(function),
          loops(dominators),
          no_library(llvm::Triple(function.getParent()->getTargetTriple())),
          library(no_library),
          assumptions(function),
          evolution(function, library, assumptions, dominators, loops) {}

    /// Null for the kernel's body. A loop that is nested past the limit counts as one pass of straight code.
    llvm::Loop* loop_of(const llvm::BasicBlock* block) const {
        llvm::Loop* loop = loops.getLoopFor(block);
        while (loop != nullptr && loop->getLoopDepth() > variable::max_loop_depth) loop = loop->getParentLoop();
        return loop;
    }

    static std::size_t depth_of(const llvm::Loop& loop) { return loop.getLoopDepth() - 1; }

    llvm::Function& kernel;
    const llvm::DataLayout& layout;
    llvm::DominatorTree dominators;
    llvm::LoopInfo loops;
    llvm::TargetLibraryInfoImpl no_library;
    llvm::TargetLibraryInfo library;
    llvm::AssumptionCache assumptions;
    llvm::ScalarEvolution evolution;

    TermBuilder terms;
    /// How often each is taken in one pass of the loop that it leads into or through.
    std::map<Edge, TermId> edge_weights;
    std::map<const llvm::Loop*, TermId> passes;
};

}  // namespace pdlb::kernel
