#include "kernel/features/ir_passes.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <set>

#include "kernel/features/call_graph.hpp"
#include "kernel/features/compile.hpp"
#include "kernel/features/range_builder.hpp"

namespace pdlb::kernel {
namespace {

constexpr std::size_t max_nodes = 20'000;

class AccessFinder {
public:
    explicit AccessFinder(llvm::Function& kernel) : ranges_(kernel) {}

    /// False if it may access memory in a way that is not understood.
    bool add(const llvm::Instruction& instruction, AccessKind kind) {
        facts_ = ranges_.facts_in(*instruction.getParent());
        if (facts_ == nullptr) return true;
        if (defined_callee(instruction) != nullptr || calls_unknown_code(instruction)) return false;
        const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
        if (kind == AccessKind::probes) {
            if (is_probe(instruction, "_memory")) add_probe(*call, false);
            if (is_probe(instruction, "_index")) add_probe(*call, true);
            return true;
        }
        if (call != nullptr) return add_call(*call, *builtin_called(instruction));
        if (const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&instruction)) {
            add_access(*pointer, ranges_.constant(bytes_moved_by(instruction)));
            return true;
        }
        return !instruction.mayReadOrWriteMemory() || llvm::isa<llvm::FenceInst>(instruction);
    }

    std::optional<BoundsModel> finish();

private:
    RangeId operand(const llvm::CallBase& call, unsigned index) {
        return ranges_.range_of(*call.getArgOperand(index), *facts_);
    }
    RangeId times(RangeId count, std::size_t factor) {
        return ranges_.combine(RangeOp::multiply, count, ranges_.constant(std::int64_t(factor)));
    }

    void add_access(const llvm::Value& pointer, RangeId bytes, std::optional<RangeId> further = {}, SiteId site = 0) {
        RangeId offset = ranges_.range_of(pointer, *facts_);
        if (further) offset = ranges_.combine(RangeOp::add, offset, *further);
        accesses_.insert({site, facts_->reached, offset, bytes, ranges_.size_of_object(pointer)});
    }

    void add_probe(const llvm::CallBase& call, bool is_of_index) {
        const auto site = SiteId(llvm::cast<llvm::ConstantInt>(call.getArgOperand(0))->getZExtValue());
        if (!is_of_index) return add_access(*call.getArgOperand(1), operand(call, 2), {}, site);
        accesses_.insert({site, facts_->reached, operand(call, 1), ranges_.constant(1), operand(call, 2)});
    }

    bool add_call(const llvm::CallBase& call, const Builtin& builtin) {
        const std::string& name = builtin.name;
        if (const auto* block = llvm::dyn_cast<llvm::MemIntrinsic>(&call)) {
            add_access(*block->getRawDest(), operand(call, 2));
            if (llvm::isa<llvm::MemTransferInst>(call)) add_access(*call.getArgOperand(1), operand(call, 2));
        } else if (const std::size_t components = builtin.moved_components()) {
            const unsigned last = call.arg_size() - 1;
            const std::size_t element = name.find("half") != name.npos ? 2 : builtin.parameters.back().type.size();
            add_access(*call.getArgOperand(last), ranges_.constant(std::int64_t(components * element)),
                       times(operand(call, last - 1), builtin.components_of_step() * element));
        } else if (builtin.is_async_copy()) {
            add_async_copy(call, builtin.parameters.front().type.size());
        } else if (name.starts_with("write_image")) {
            add_pixel(call);
        } else if (!builtin.ignores_pointers()) {
            return add_results(call, builtin);
        }
        return true;
    }

    /// Atomic functions, and those like sincos, access one value through each pointer.
    bool add_results(const llvm::CallBase& call, const Builtin& builtin) {
        for (unsigned index = 0; index < call.arg_size(); ++index) {
            if (!call.getArgOperand(index)->getType()->isPointerTy()) continue;
            if (!builtin.accesses_one_value() || index >= builtin.parameters.size()) return false;
            // The name of an atomic type is not understood, but the call has a value of that type too.
            auto bytes = std::int64_t(builtin.parameters[index].type.size());
            const auto is_long = [](const llvm::Value* value) { return value->getType()->getScalarSizeInBits() == 64; };
            if (builtin.is_atomic() && (is_long(&call) || llvm::any_of(call.args(), is_long))) bytes = 8;
            add_access(*call.getArgOperand(index), ranges_.constant(bytes));
        }
        return true;
    }

    void add_async_copy(const llvm::CallBase& call, std::size_t element) {
        const RangeId count = operand(call, 2);
        for (const unsigned index : {0U, 1U}) {
            const llvm::Value& pointer = *call.getArgOperand(index);
            const bool is_strided = call.arg_size() == 5 && pointer.getType()->getPointerAddressSpace() == global_space;
            add_access(pointer, times(count, element));
            if (!is_strided) continue;
            const RangeId position =
                ranges_.combine(RangeOp::multiply, ranges_.combine(RangeOp::index_below, count), operand(call, 3));
            add_access(pointer, ranges_.constant(std::int64_t(element)), times(position, element));
        }
    }

    void add_pixel(const llvm::CallBase& call) {
        for (const unsigned axis : {0U, 1U}) {
            const RangeOp extent = axis == 0 ? RangeOp::image_width : RangeOp::image_height;
            const llvm::Value& place = *call.getArgOperand(1);
            const RangeId index =
                place.getType()->isVectorTy() ? ranges_.range_of_element(place, axis, *facts_) : ranges_.constant(-1);
            accesses_.insert({0, facts_->reached, index, ranges_.constant(1),
                              ranges_.extent_of_image(*call.getArgOperand(0), extent)});
        }
    }

    RangeBuilder ranges_;
    const RangeBuilder::Facts* facts_ = nullptr;  // At the instruction that is being added.
    std::set<BoundedAccess> accesses_;
};

/// Leaves out the accesses that are always in bounds, and the nodes that no other needs.
std::optional<BoundsModel> AccessFinder::finish() {
    const std::vector<RangeNode> nodes = ranges_.finish();
    std::erase_if(accesses_, [&](const BoundedAccess& access) {
        const std::array parts{nodes[access.offset], nodes[access.bytes], nodes[access.size]};
        return std::ranges::count(parts, RangeOp::constant, &RangeNode::op) == 3 && parts[0].number >= 0 &&
               parts[1].number >= 0 && parts[0].number <= parts[2].number - parts[1].number;
    });
    std::map<RangeId, RangeId> new_ids;
    std::vector<RangeId> open{0};
    for (const BoundedAccess& access : accesses_)
        open.insert(open.end(), {access.reached, access.offset, access.bytes, access.size});
    while (!open.empty()) {
        const RangeId id = open.back();
        open.pop_back();
        if (new_ids.try_emplace(id).second)
            open.insert(open.end(), nodes[id].operands.begin(), nodes[id].operands.end());
    }
    if (new_ids.size() > max_nodes) return std::nullopt;

    BoundsModel model;
    for (auto& [id, new_id] : new_ids) {
        new_id = RangeId(model.nodes.size());
        model.nodes.push_back(nodes[id]);
    }
    for (RangeNode& node : model.nodes) {
        for (RangeId& operand : node.operands) operand = new_ids[operand];
    }
    for (const auto& [site, reached, offset, bytes, size] : accesses_)
        model.accesses.push_back({site, new_ids[reached], new_ids[offset], new_ids[bytes], new_ids[size]});
    return model;
}

}  // namespace

std::optional<BoundsModel> build_bounds_model(llvm::Function& kernel, AccessKind kind) {
    try {
        AccessFinder finder(kernel);
        for (const llvm::Instruction& instruction : llvm::instructions(kernel)) {
            if (!finder.add(instruction, kind)) return std::nullopt;
        }
        return finder.finish();
    } catch (const RangeBuilder::TooLarge&) {
        return std::nullopt;
    }
}

}  // namespace pdlb::kernel
