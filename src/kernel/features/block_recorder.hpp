#pragma once

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

#include <map>

#include "kernel/features/compile.hpp"
#include "kernel/features/operation_costs.hpp"
#include "kernel/features/value_terms.hpp"

namespace pdlb::kernel {

/// Gathers the costs and accesses of the instructions that lie directly in one loop.
class BlockRecorder {
public:
    BlockRecorder(KernelFlow& flow, ValueTerms& values, const llvm::Loop* scope)
        : flow_(flow), values_(values), scope_(scope) {}

    void record(llvm::BasicBlock& block, TermId weight) {
        for (llvm::Instruction& instruction : block) {
            add_operation_costs(instruction, blocks_[weight].costs);
            if (llvm::Value* pointer = llvm::getLoadStorePointerOperand(&instruction)) {
                const std::size_t bytes = flow_.layout.getTypeAllocSize(llvm::getLoadStoreType(&instruction));
                const AccessKind kind = llvm::isa<llvm::LoadInst>(instruction) ? AccessKind::load : AccessKind::store;
                record_access(kind, place_at(pointer, bytes), weight);
            } else if (const auto builtin = builtin_called(instruction)) {
                record_call(llvm::cast<llvm::CallBase>(instruction), *builtin, weight);
            }
        }
        const bool ends_pass = scope_ != nullptr && scope_->isLoopLatch(&block);
        if (block.getTerminator()->getNumSuccessors() > 1 && !ends_pass) ++blocks_[weight].costs[WorkKind::branches];
    }

    /// One for each weight under which anything is done.
    std::vector<WorkBlock> take() {
        std::vector<WorkBlock> blocks;
        for (auto& [weight, block] : blocks_) {
            block.weight = weight;
            if (!block.accesses.empty() || block.costs.counts != WorkCounts().counts)
                blocks.push_back(std::move(block));
        }
        return blocks;
    }

private:
    using AccessKind = MemoryAccess::Kind;

    /// Drivers unroll the loops over an array this small, and keep it in registers.
    static constexpr std::size_t max_register_array_bytes = 256;
    /// An image's format and width are not known here. The width is no power of two, since drivers pad and tile rows.
    static constexpr std::size_t pixel_bytes = 4;
    static constexpr double image_width = 2050;

    /// Where an access goes.
    struct Place {
        llvm::Value* pointer = nullptr;
        TermId address = 0;
        std::size_t bytes = 0;
    };

    /// The array or the argument that a pointer leads into; the first, if it may be one of several.
    static const llvm::Value* object_behind(const llvm::Value* pointer) {
        llvm::SmallVector<const llvm::Value*> objects;
        if (pointer->getType()->isPointerTy()) llvm::getUnderlyingObjects(pointer, objects, nullptr, 0);
        return objects.empty() ? pointer : objects.front();
    }

    Place place_at(llvm::Value* pointer, std::size_t bytes) { return {pointer, values_.of(pointer, scope_), bytes}; }

    void record_access(AccessKind kind, const Place& place, TermId weight) {
        WorkBlock& block = blocks_[weight];
        const llvm::Value* object = object_behind(place.pointer);
        const auto* argument = llvm::dyn_cast<llvm::Argument>(object);
        const unsigned space =
            object->getType()->isPointerTy() ? object->getType()->getPointerAddressSpace() : global_space;
        if (kind == AccessKind::atomic) {
            ++block.costs[space == local_space ? WorkKind::local_atomics : WorkKind::global_atomics];
        } else if (space == local_space) {
            ++block.costs[WorkKind::local_accesses];
            return;
        } else if (space == private_space) {
            const auto* array = llvm::dyn_cast<llvm::AllocaInst>(object);
            const bool large =
                array != nullptr && flow_.layout.getTypeAllocSize(array->getAllocatedType()) > max_register_array_bytes;
            if (large || terms_.has_data(place.address)) ++block.costs[WorkKind::private_accesses];
            return;
        }
        MemoryAccess& access = block.accesses.emplace_back(MemoryAccess{kind, place.address, place.bytes});
        if (argument != nullptr && space != local_space) access.parameter = argument->getArgNo();
    }

    void record_call(llvm::CallBase& call, const Builtin& builtin, TermId weight) {
        if (auto* copy = llvm::dyn_cast<llvm::MemIntrinsic>(&call)) {
            const auto* length = llvm::dyn_cast<llvm::ConstantInt>(copy->getLength());
            const std::size_t bytes = length != nullptr ? length->getLimitedValue() : 16;
            record_access(AccessKind::store, place_at(call.getArgOperand(0), bytes), weight);
            if (llvm::isa<llvm::MemTransferInst>(call))
                record_access(AccessKind::load, place_at(call.getArgOperand(1), bytes), weight);
            return;
        }
        const std::size_t parameters = std::min<std::size_t>(builtin.parameters.size(), call.arg_size());
        if (parameters >= 1 && builtin.is_atomic()) {
            record_access(AccessKind::atomic, place_at(call.getArgOperand(0), builtin.parameters[0].type.size()),
                          weight);
        } else if (parameters >= 2 && builtin.moved_components() > 0) {
            record_vector_move(call, builtin, weight);
        } else if (parameters >= 2 &&
                   (builtin.name.starts_with("read_image") || builtin.name.starts_with("write_image"))) {
            record_image_access(call, builtin, weight);
        } else if (parameters >= 4 && builtin.name.starts_with("async_work_group_")) {
            record_group_copy(call, builtin, weight);
        }
    }

    void record_vector_move(llvm::CallBase& call, const Builtin& builtin, TermId weight) {
        const std::size_t bytes = builtin.moved_components() * builtin.parameters.back().type.size();
        Place place = place_at(call.getArgOperand(call.arg_size() - 1), bytes);
        const TermId index = values_.of(call.getArgOperand(call.arg_size() - 2), scope_);
        place.address = terms_.add(place.address, terms_.multiply(index, terms_.constant(double(bytes))));
        record_access(builtin.name.starts_with("vload") ? AccessKind::load : AccessKind::store, place, weight);
    }

    void record_image_access(llvm::CallBase& call, const Builtin& builtin, TermId weight) {
        const bool reads = builtin.name.starts_with("read");
        llvm::Value* position = call.getArgOperand(reads && call.arg_size() > 2 ? 2 : 1);  // A sampler comes before it.
        TermId pixel = values_.of(position, scope_, 0);
        if (position->getType()->isVectorTy()) {
            pixel = terms_.add(pixel, terms_.multiply(values_.of(position, scope_, 1), terms_.constant(image_width)));
        }
        const Place place{call.getArgOperand(0), terms_.multiply(pixel, terms_.constant(pixel_bytes)), pixel_bytes};
        record_access(reads ? AccessKind::load : AccessKind::store, place, weight);
    }

    /// A group's work-items share the copy, element by element.
    void record_group_copy(llvm::CallBase& call, const Builtin& builtin, TermId weight) {
        TermId share = terms_.multiply(weight, values_.of(call.getArgOperand(2), scope_));
        for (const std::size_t axis : {0, 1, 2})
            share = terms_.apply(TermOp::divide, share, terms_.leaf(TermOp::local_size, axis));
        const std::size_t bytes = builtin.parameters[0].type.size();
        TermId offset = terms_.multiply(terms_.leaf(TermOp::local_id, 0), terms_.constant(double(bytes)));
        if (builtin.name == "async_work_group_strided_copy")
            offset = terms_.multiply(offset, values_.of(call.getArgOperand(3), scope_));
        for (const unsigned side : {0, 1}) {
            Place place = place_at(call.getArgOperand(side), bytes);
            place.address = terms_.add(place.address, offset);
            record_access(side == 0 ? AccessKind::store : AccessKind::load, place, share);
        }
    }

    KernelFlow& flow_;
    TermBuilder& terms_ = flow_.terms;
    ValueTerms& values_;
    const llvm::Loop* scope_;
    std::map<TermId, WorkBlock> blocks_;
};

}  // namespace pdlb::kernel
