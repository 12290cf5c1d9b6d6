#include "kernel/features/range_builder.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

#include <set>

#include "kernel/features/ir_passes.hpp"

namespace pdlb::kernel {
namespace {

constexpr std::size_t max_translations = 200'000;
constexpr std::size_t max_lookups = 1'000'000;
constexpr int max_depth = 400;

std::optional<RangeOp> op_of(unsigned opcode) {
    using llvm::Instruction;
    static const std::map<unsigned, RangeOp> ops{{Instruction::Add, RangeOp::add},
                                                 {Instruction::Sub, RangeOp::subtract},
                                                 {Instruction::Mul, RangeOp::multiply},
                                                 {Instruction::SDiv, RangeOp::divide},
                                                 {Instruction::UDiv, RangeOp::unsigned_divide},
                                                 {Instruction::SRem, RangeOp::remainder},
                                                 {Instruction::URem, RangeOp::unsigned_remainder},
                                                 {Instruction::Shl, RangeOp::shift_left},
                                                 {Instruction::AShr, RangeOp::shift_right},
                                                 {Instruction::LShr, RangeOp::unsigned_shift_right},
                                                 {Instruction::And, RangeOp::bit_and},
                                                 {Instruction::Or, RangeOp::bit_or},
                                                 {Instruction::Xor, RangeOp::bit_xor}};
    const auto found = ops.find(opcode);
    return found != ops.end() ? std::optional(found->second) : std::nullopt;
}

/// The pointers that `pointer` is made from. None if it is an object, or comes from memory or an integer.
std::vector<const llvm::Value*> sources_of(const llvm::Value& pointer) {
    if (llvm::isa<llvm::GEPOperator, llvm::BitCastOperator, llvm::AddrSpaceCastOperator>(pointer))
        return {llvm::cast<llvm::User>(pointer).getOperand(0)};
    if (const auto* select = llvm::dyn_cast<llvm::SelectInst>(&pointer))
        return {select->getTrueValue(), select->getFalseValue()};
    const auto* phi = llvm::dyn_cast<llvm::PHINode>(&pointer);
    if (phi == nullptr) return {};
    return {phi->value_op_begin(), phi->value_op_end()};
}

}  // namespace

unsigned width_of(const llvm::Value& value) {
    const llvm::Type& type = *value.getType();
    if (type.isPointerTy()) return 64;
    return type.isIntegerTy() && type.getIntegerBitWidth() <= 64 ? type.getIntegerBitWidth() : 0;
}

RangeBuilder::RangeBuilder(llvm::Function& kernel) : layout_(kernel.getParent()->getDataLayout()), dominators_(kernel) {
    const Facts& none = facts_.emplace_back(Facts{.reached = constant(0)});
    const llvm::ReversePostOrderTraversal<llvm::Function*> blocks(&kernel);
    for (const llvm::BasicBlock* block : blocks) order_.emplace(block, order_.size());
    for (const llvm::BasicBlock* block : blocks) {
        const llvm::BasicBlock* only = block->getSinglePredecessor();
        const llvm::DomTreeNode* dominator = dominators_.getNode(block)->getIDom();
        block_facts_[block] = dominator == nullptr ? &none
                              : only != nullptr    ? &facts_on_edge(*only, *block)
                                                   : block_facts_.at(dominator->getBlock());
    }
}

RangeId RangeBuilder::add(RangeNode node) {
    const std::size_t count = traits_of(node.op).operands;
    std::array<Range, 3> values;
    bool is_fixed = count > 0 && !comes_from_launch(node.op);
    for (std::size_t index = 0; index < count; ++index) {
        const RangeNode& operand = nodes_[node.operands.at(index)];
        is_fixed = is_fixed && operand.op == RangeOp::constant;
        values.at(index) = Range::exactly(operand.number);
    }
    if (const Range range = is_fixed ? apply(node, values[0], values[1], values[2]) : Range{}; range.low == range.high)
        node = {.op = RangeOp::constant, .number = range.low};
    const auto [entry, is_new] = ids_.try_emplace(node, RangeId(nodes_.size()));
    if (is_new) nodes_.push_back(node);
    return entry->second;
}

RangeId RangeBuilder::combine(RangeOp op, RangeId a, RangeId b, unsigned width) {
    if ((op == RangeOp::join || op == RangeOp::meet) && a == b) return a;
    if (op == RangeOp::if_reached && nodes_[a].op == RangeOp::constant) return b;
    if (op == RangeOp::add && a == constant(0)) return b;
    return add({op, std::uint8_t(width), {a, b}});
}

RangeId RangeBuilder::argument(const llvm::Argument& parameter, std::int64_t offset, unsigned width) {
    return add({RangeOp::argument, std::uint8_t(width), {constant(offset)}, parameter.getArgNo()});
}

RangeId RangeBuilder::range_of(const llvm::Value& value, const Facts& facts) {
    if (const auto found = ranges_.find({&value, &facts}); found != ranges_.end()) return found->second;
    if (ranges_.size() > max_translations || lookups_ > max_lookups) throw TooLarge();
    if (width_of(value) == 0) return any(64);
    ++depth_;
    RangeId range = depth_ < max_depth ? translate(value, facts) : any(width_of(value));
    --depth_;
    const std::size_t identity = identity_of(value);
    // A sign extension has its operand's identity, so the facts have been applied.
    for (const Facts* each = &facts; each != nullptr && !llvm::isa<llvm::SExtInst>(value); each = each->before) {
        ++lookups_;
        const auto known = each->known.find(identity);
        if (known == each->known.end()) continue;
        const bool is_part_of_it = nodes_[known->second].op >= RangeOp::not_equal &&
                                   nodes_[known->second].op < RangeOp::addend &&
                                   nodes_[known->second].operands[0] == range;
        range = is_part_of_it ? known->second : combine(RangeOp::meet, range, known->second);
        break;
    }
    return ranges_[{&value, &facts}] = range;
}

RangeId RangeBuilder::range_if_reached(const llvm::Value& value, const Facts& facts) {
    return combine(RangeOp::if_reached, facts.reached, range_of(value, facts));
}

RangeId RangeBuilder::translate(const llvm::Value& value, const Facts& facts) {
    const unsigned width = width_of(value);
    if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(&value)) return translate_phi(*phi, facts);
    if (const auto* select = llvm::dyn_cast<llvm::SelectInst>(&value)) {
        const RangeId chosen = range_if_reached(*select->getTrueValue(), assume(facts, *select->getCondition(), true));
        return combine(RangeOp::join, chosen,
                       range_if_reached(*select->getFalseValue(), assume(facts, *select->getCondition(), false)));
    }
    if (value.getType()->isPointerTy()) return translate_pointer(value, facts);
    if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(&value)) return constant(number->getSExtValue());
    if (const auto* parameter = llvm::dyn_cast<llvm::Argument>(&value)) return argument(*parameter, 0, width);
    if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&value)) return translate_load(*load);
    if (const std::optional<Builtin> builtin = builtin_called(value))
        return translate_call(llvm::cast<llvm::CallBase>(value), *builtin, facts);

    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(&value);
    if (instruction == nullptr || instruction->getNumOperands() == 0) return any(width);
    const llvm::Value& first = *instruction->getOperand(0);
    if (llvm::isa<llvm::ExtractElementInst>(value)) {
        const auto* index = llvm::dyn_cast<llvm::ConstantInt>(instruction->getOperand(1));
        return index != nullptr ? range_of_element(first, unsigned(index->getZExtValue()), facts) : any(width);
    }
    if (const std::optional<RangeOp> op = op_of(instruction->getOpcode())) {
        const RangeId left = range_of(first, facts);
        const RangeId result = combine(*op, left, range_of(*instruction->getOperand(1), facts), width);
        return op == RangeOp::add || op == RangeOp::subtract ? narrow_sum(value, result, facts) : result;
    }
    if (llvm::isa<llvm::SExtInst>(value)) return range_of(first, facts);
    if (llvm::isa<llvm::TruncInst>(value)) return combine(RangeOp::truncate, range_of(first, facts), 0, width);
    if (llvm::isa<llvm::ZExtInst>(value))
        return add({RangeOp::zero_extend, std::uint8_t(width), {range_of(first, facts)}, width_of(first)});
    return any(width);
}

RangeId RangeBuilder::range_of_element(const llvm::Value& vector, unsigned index, const Facts& facts) {
    const unsigned width = std::min(vector.getType()->getScalarSizeInBits(), 64U);
    if (const auto* parameter = llvm::dyn_cast<llvm::Argument>(&vector))
        return argument(*parameter, std::int64_t(index) * width / 8, width);
    // LLVM only reads the value.
    const llvm::Value* element = llvm::findScalarElement(const_cast<llvm::Value*>(&vector), index);  // NOLINT
    return element != nullptr ? range_of(*element, facts) : any(width);
}

RangeId RangeBuilder::translate_pointer(const llvm::Value& pointer, const Facts& facts) {
    const std::vector<const llvm::Value*> sources = sources_of(pointer);
    if (sources.empty()) return constant(0);
    const RangeId offset = range_of(*sources.front(), facts);
    const auto* element = llvm::dyn_cast<llvm::GEPOperator>(&pointer);
    return element != nullptr ? combine(RangeOp::add, offset, offset_added_by(*element, facts)) : offset;
}

RangeId RangeBuilder::offset_added_by(const llvm::GEPOperator& element, const Facts& facts) {
    RangeId offset = constant(0);
    for (auto step = llvm::gep_type_begin(&element); step != llvm::gep_type_end(&element); ++step) {
        RangeId bytes = 0;
        if (llvm::StructType* record = step.getStructTypeOrNull()) {
            const auto field = unsigned(llvm::cast<llvm::ConstantInt>(step.getOperand())->getZExtValue());
            bytes = constant(std::int64_t(layout_.getStructLayout(record)->getElementOffset(field)));
        } else {
            const RangeId stride = constant(std::int64_t(layout_.getTypeAllocSize(step.getIndexedType())));
            bytes = combine(RangeOp::multiply, range_of(*step.getOperand(), facts), stride);
        }
        offset = combine(RangeOp::add, offset, bytes);
    }
    return offset;
}

RangeId RangeBuilder::translate_phi(const llvm::PHINode& phi, const Facts& facts) {
    if (is_loop_variable(phi)) return translate_loop_variable(phi, facts);
    std::optional<RangeId> all;
    for (unsigned index = 0; index < phi.getNumIncomingValues(); ++index) {
        const llvm::BasicBlock& from = *phi.getIncomingBlock(index);
        if (!order_.contains(&from)) continue;
        const RangeId range = range_if_reached(*phi.getIncomingValue(index), with_edge(facts, from, *phi.getParent()));
        all = combine(RangeOp::join, all.value_or(range), range);
    }
    return all.value_or(any(width_of(phi)));
}

/// Only a field of a struct that is passed by value is known.
RangeId RangeBuilder::translate_load(const llvm::LoadInst& load) {
    llvm::APInt offset(layout_.getIndexTypeSizeInBits(load.getPointerOperandType()), 0);
    const auto* parameter = llvm::dyn_cast<llvm::Argument>(
        load.getPointerOperand()->stripAndAccumulateConstantOffsets(layout_, offset, true));
    if (parameter == nullptr || !parameter->hasByValAttr() || may_write_through(*parameter)) return any(width_of(load));
    return argument(*parameter, offset.getSExtValue(), width_of(load));
}

RangeId RangeBuilder::translate_call(const llvm::CallBase& call, const Builtin& builtin, const Facts& facts) {
    const unsigned width = width_of(call);
    const std::string& name = builtin.name;
    if (builtin.parameters.empty()) return any(width);
    if (name == "get_image_width") return extent_of_image(*call.getArgOperand(0), RangeOp::image_width);
    if (name == "get_image_height") return extent_of_image(*call.getArgOperand(0), RangeOp::image_height);
    if (name.starts_with("get_")) return translate_work_item_function(call, name);

    const auto operand = [&](unsigned index) { return range_of(*call.getArgOperand(index), facts); };
    const bool is_unsigned = builtin.parameters.front().type.name().starts_with('u');
    const auto least = [&](RangeId a, RangeId b) {
        return combine(is_unsigned ? RangeOp::unsigned_min : RangeOp::min, a, b, width);
    };
    const auto most = [&](RangeId a, RangeId b) {
        return combine(is_unsigned ? RangeOp::unsigned_max : RangeOp::max, a, b, width);
    };
    if (name == "abs") return is_unsigned ? operand(0) : combine(RangeOp::absolute, operand(0), 0, width);
    if (name == "min") return least(operand(0), operand(1));
    if (name == "max") return most(operand(0), operand(1));
    if (name == "clamp") {  // A driver may apply the limits in either order.
        return combine(RangeOp::join, least(most(operand(0), operand(1)), operand(2)),
                       most(least(operand(0), operand(2)), operand(1)));
    }
    if (name == "select") return combine(RangeOp::join, operand(0), operand(1));
    if (name != "mul24" && name != "mad24") return any(width);
    const RangeId product = combine(RangeOp::multiply24, operand(0), operand(1), width);
    return name == "mul24" ? product : combine(RangeOp::add, product, operand(2), width);
}

RangeId RangeBuilder::translate_work_item_function(const llvm::CallBase& call, const std::string& name) {
    const auto* dimension = call.arg_size() == 1 ? llvm::dyn_cast<llvm::ConstantInt>(call.getArgOperand(0)) : nullptr;
    if (dimension == nullptr || dimension->getZExtValue() > 2) return any(width_of(call));
    const auto input = [&](RangeOp op) { return add({.op = op, .number = dimension->getSExtValue()}); };
    const auto index_below = [&](RangeOp count) { return combine(RangeOp::index_below, input(count)); };
    if (name == "get_global_id")
        return combine(RangeOp::add, input(RangeOp::global_offset), index_below(RangeOp::global_size));
    if (name == "get_local_id") return index_below(RangeOp::local_size);
    if (name == "get_group_id") return index_below(RangeOp::group_count);
    if (name == "get_global_size") return input(RangeOp::global_size);
    if (name == "get_global_offset") return input(RangeOp::global_offset);
    if (name == "get_local_size") return input(RangeOp::local_size);
    return name == "get_num_groups" ? input(RangeOp::group_count) : any(width_of(call));
}

RangeId RangeBuilder::extent_of_image(const llvm::Value& image, RangeOp extent) {
    const auto* parameter = llvm::dyn_cast<llvm::Argument>(&image);
    return parameter != nullptr ? add({extent, 32, {}, parameter->getArgNo()}) : any(32);
}

RangeId RangeBuilder::size_of_object(const llvm::Value& pointer) {
    const auto size_of = [&](llvm::Type* type) { return constant(std::int64_t(layout_.getTypeAllocSize(type))); };
    std::optional<RangeId> all;
    std::set<const llvm::Value*> seen{&pointer};
    for (std::vector open{&pointer}; !open.empty();) {
        const llvm::Value& next = *open.back();
        open.pop_back();
        const std::vector<const llvm::Value*> sources = sources_of(next);
        for (const llvm::Value* source : sources) {
            if (seen.insert(source).second) open.push_back(source);
        }
        if (!sources.empty()) continue;
        RangeId size = constant(0);
        if (const auto* parameter = llvm::dyn_cast<llvm::Argument>(&next)) {
            size = parameter->hasByValAttr() ? size_of(parameter->getParamByValType())
                                             : add({.op = RangeOp::bytes_of, .number = parameter->getArgNo()});
        } else if (const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(&next)) {
            if (!variable->isDeclaration()) size = size_of(variable->getValueType());
        } else if (const auto* array = llvm::dyn_cast<llvm::AllocaInst>(&next)) {
            if (!array->isArrayAllocation()) size = size_of(array->getAllocatedType());
        }
        all = combine(RangeOp::join, all.value_or(size), size);
    }
    return all.value_or(constant(0));
}

}  // namespace pdlb::kernel
