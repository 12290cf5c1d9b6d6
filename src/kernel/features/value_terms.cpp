#include "kernel/features/value_terms.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Operator.h>

#include "kernel/features/compile.hpp"

namespace pdlb::kernel {
namespace {

/// Stands in for a number from memory: as a stride, it is neither adjacent nor a power of two.
constexpr double typical_datum = 101;

bool is_condition(const llvm::Value& value) {
    return value.getType()->getScalarType()->isIntegerTy(1);
}

std::optional<Scalar> scalar_of(const llvm::Type& type) {
    if (type.isFloatTy()) return Scalar::f32;
    if (type.isDoubleTy()) return Scalar::f64;
    for (const Scalar scalar : {Scalar::i8, Scalar::i16, Scalar::i32, Scalar::i64}) {
        if (type.isIntegerTy(unsigned(8 * size_of(scalar)))) return scalar;
    }
    return std::nullopt;
}

}  // namespace

TermId ValueTerms::Site::unsigned_operand(unsigned index) const {
    const unsigned bits = instruction.getOperand(index)->getType()->getScalarSizeInBits();
    return bits > 1 ? values.terms_.as_unsigned(operand(index), bits) : operand(index);
}

ValueTerms::ValueTerms(KernelFlow& flow) : flow_(flow), terms_(flow.terms) {
    find_ids_behind_values();
}

void ValueTerms::find_ids_behind_values() {
    std::vector<const llvm::Value*> pending;
    const auto mark = [&](const llvm::Value* value, Variables ids) {
        Variables& marked = ids_behind_[value];
        if ((marked | ids) != marked) pending.push_back(value);
        marked |= ids;
    };
    for (const llvm::Instruction& instruction : llvm::instructions(flow_.kernel)) {
        if (llvm::isa<llvm::AllocaInst>(instruction)) mark(&instruction, variable::any_id);
        if (const auto builtin = builtin_called(instruction)) mark(&instruction, ids_given_by(instruction, *builtin));
    }
    while (!pending.empty()) {
        const llvm::Value* value = pending.back();
        pending.pop_back();
        for (const llvm::User* user : value->users()) mark(user, ids_behind_.lookup(value));
    }
}

TermId ValueTerms::unknown(const llvm::Value& value, Variables changes_with) {
    return terms_.data(changes_with, is_condition(value) ? 0.5 : typical_datum);
}

TermId ValueTerms::opaque(const llvm::Instruction& instruction) {
    Variables changes_with = ids_behind_.lookup(&instruction);
    for (const llvm::Loop* loop = flow_.loop_of(instruction.getParent()); loop != nullptr;
         loop = loop->getParentLoop()) {
        changes_with |= variable::counter(KernelFlow::depth_of(*loop));
    }
    return unknown(instruction, changes_with);
}

/// A value that is used after its loop is that of the last pass.
TermId ValueTerms::after_leaving(TermId term, const llvm::Loop* from, const llvm::Loop* scope) {
    for (; from != nullptr && !from->contains(scope); from = from->getParentLoop()) {
        const std::size_t depth = KernelFlow::depth_of(*from);
        if ((terms_.all_variables(term) & variable::counter(depth)) == 0) continue;
        const auto passes = flow_.passes.find(from);
        const TermId last =
            passes != flow_.passes.end() ? terms_.add(passes->second, terms_.constant(-1)) : terms_.data(0, 0);
        term = terms_.make({TermOp::bind, {term, last}, double(depth)});
    }
    return term;
}

TermId ValueTerms::of(llvm::Value* value, const llvm::Loop* scope, unsigned lane) {
    if (!value->getType()->isVectorTy()) lane = 0;
    if (auto* constant = llvm::dyn_cast<llvm::Constant>(value)) return of_constant(*constant, lane);
    if (const auto* argument = llvm::dyn_cast<llvm::Argument>(value)) {
        if (value->getType()->isPointerTy()) return terms_.constant(0);
        return terms_.make({TermOp::argument, {terms_.constant(lane)}, double(argument->getArgNo())});
    }
    auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
    if (instruction == nullptr) return unknown(*value, 0);

    const llvm::Loop* home = flow_.loop_of(instruction->getParent());
    if (!known_.count({value, lane})) {
        ++nesting_;
        const auto term =
            nesting_ < TermTable::max_height ? of_instruction({*this, *instruction, home, lane}) : std::nullopt;
        --nesting_;
        const TermId found = term ? *term : opaque(*instruction);
        known_[{value, lane}] = found;
    }
    return after_leaving(known_.lookup({value, lane}), home, scope);
}

TermId ValueTerms::of_constant(llvm::Constant& constant, unsigned lane) {
    const llvm::Constant* part = constant.getType()->isVectorTy() ? constant.getAggregateElement(lane) : &constant;
    if (const auto* integer = llvm::dyn_cast_or_null<llvm::ConstantInt>(part)) {
        return terms_.constant(integer->getValue().roundToDouble(!is_condition(constant)));
    }
    if (const auto* real = llvm::dyn_cast_or_null<llvm::ConstantFP>(part)) {
        return terms_.constant(real->getValueAPF().convertToDouble());
    }
    const auto* address = llvm::dyn_cast_or_null<llvm::GEPOperator>(part);
    return address != nullptr ? of_element_address(*address, nullptr) : terms_.constant(0);
}

std::optional<TermId> ValueTerms::of_instruction(const Site& site) {
    const llvm::Instruction& instruction = site.instruction;
    if (instruction.isCast()) return of_cast(site);
    if (instruction.isBinaryOp()) return is_condition(instruction) ? of_logic(site) : of_arithmetic(site);
    if (const auto builtin = builtin_called(instruction)) {
        return builtin->name.starts_with("get_") ? of_work_item_query(site, *builtin) : of_math_call(site, *builtin);
    }
    switch (instruction.getOpcode()) {
        case llvm::Instruction::ICmp:
        case llvm::Instruction::FCmp:
            return of_comparison(site);
        case llvm::Instruction::Select:
            if (is_condition(instruction)) return of_logic(site);
            return terms_.select(site.operand(0), site.operand(1), site.operand(2));
        case llvm::Instruction::PHI:
            return flow_.loops.isLoopHeader(instruction.getParent()) ? of_recurrence(site) : of_merge(site);
        case llvm::Instruction::GetElementPtr:
            return of_element_address(llvm::cast<llvm::GEPOperator>(instruction), site.scope);
        case llvm::Instruction::Load:
            return of_load(site);
        case llvm::Instruction::Alloca:
            return terms_.constant(0);
        case llvm::Instruction::FNeg:
            return terms_.negative(site.operand(0));
        case llvm::Instruction::Freeze:
            return site.operand(0);
        default:
            return of_vector_part(site);
    }
}

std::optional<TermId> ValueTerms::of_vector_part(const Site& site) {
    const llvm::Instruction& instruction = site.instruction;
    if (const auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(&instruction)) {
        const unsigned width = llvm::cast<llvm::FixedVectorType>(shuffle->getOperand(0)->getType())->getNumElements();
        if (site.lane >= shuffle->getShuffleMask().size() || shuffle->getMaskValue(site.lane) < 0) return std::nullopt;
        const auto source = unsigned(shuffle->getMaskValue(site.lane));
        return of(shuffle->getOperand(source / width), site.scope, source % width);
    }
    if (!llvm::isa<llvm::ExtractElementInst, llvm::InsertElementInst>(instruction)) return std::nullopt;
    const auto* index = llvm::dyn_cast<llvm::ConstantInt>(instruction.getOperand(instruction.getNumOperands() - 1));
    if (index == nullptr) return std::nullopt;
    const auto lane = unsigned(index->getLimitedValue(16));
    if (llvm::isa<llvm::ExtractElementInst>(instruction)) return of(instruction.getOperand(0), site.scope, lane);
    return site.operand(lane == site.lane ? 1 : 0);
}

std::optional<TermId> ValueTerms::of_cast(const Site& site) {
    const bool from_condition = is_condition(*site.instruction.getOperand(0));
    switch (site.instruction.getOpcode()) {
        case llvm::Instruction::ZExt:
        case llvm::Instruction::UIToFP:
            return site.unsigned_operand(0);
        case llvm::Instruction::SExt:
            return from_condition ? terms_.negative(site.operand(0)) : site.operand(0);
        case llvm::Instruction::Trunc:
            if (!is_condition(site.instruction)) return site.operand(0);
            return terms_.compare(TermOp::equal, terms_.as_unsigned(site.operand(0), 1), terms_.constant(1));
        case llvm::Instruction::FPToSI:
        case llvm::Instruction::FPToUI:
            return terms_.apply(TermOp::truncate, site.operand(0));
        case llvm::Instruction::BitCast:
            return std::nullopt;
        default:
            return site.operand(0);
    }
}

std::optional<TermId> ValueTerms::of_arithmetic(const Site& site) {
    using Op = llvm::Instruction;
    const unsigned opcode = site.instruction.getOpcode();
    const bool is_unsigned = opcode == Op::UDiv || opcode == Op::URem || opcode == Op::LShr;
    const TermId a = is_unsigned ? site.unsigned_operand(0) : site.operand(0);
    const TermId b =
        site.instruction.isShift() ? terms_.apply(TermOp::power, terms_.constant(2), site.operand(1)) : site.operand(1);
    // clang-format off
    switch (opcode) {
        case Op::Add: case Op::FAdd: return terms_.add(a, b);
        case Op::Sub: case Op::FSub: return terms_.apply(TermOp::subtract, a, b);
        case Op::Mul: return terms_.integer_product(a, b);
        case Op::FMul: case Op::Shl: return terms_.multiply(a, b);
        case Op::FDiv: return terms_.apply(TermOp::divide, a, b);
        case Op::SDiv: case Op::UDiv: return terms_.apply(TermOp::truncate, terms_.apply(TermOp::divide, a, b));
        case Op::AShr: case Op::LShr: return terms_.apply(TermOp::floor, terms_.apply(TermOp::divide, a, b));
        case Op::SRem: case Op::URem: case Op::FRem: return terms_.apply(TermOp::remainder, a, b);
        case Op::And: return terms_.apply(TermOp::bit_and, a, b);
        case Op::Or: return terms_.apply(TermOp::bit_or, a, b);
        case Op::Xor: return terms_.apply(TermOp::bit_xor, a, b);
        default: return std::nullopt;
    }
    // clang-format on
}

std::optional<TermId> ValueTerms::of_logic(const Site& site) {
    const TermId a = site.operand(0);
    const TermId b = site.operand(1);
    const auto choose = [&](TermId if_true, TermId if_false) {
        return terms_.add(terms_.multiply(a, if_true), terms_.multiply(terms_.opposite(a), if_false));
    };
    // clang-format off
    switch (site.instruction.getOpcode()) {
        case llvm::Instruction::And: return terms_.multiply(a, b);
        case llvm::Instruction::Or: return terms_.either(a, b);
        case llvm::Instruction::Xor: return choose(terms_.opposite(b), b);
        case llvm::Instruction::Select: return choose(b, site.operand(2));
        default: return std::nullopt;
    }
    // clang-format on
}

std::optional<TermId> ValueTerms::of_comparison(const Site& site) {
    using Cmp = llvm::CmpInst;
    const auto& comparison = llvm::cast<Cmp>(site.instruction);
    const TermId a = comparison.isUnsigned() ? site.unsigned_operand(0) : site.operand(0);
    const TermId b = comparison.isUnsigned() ? site.unsigned_operand(1) : site.operand(1);
    const auto less = [&](TermId left, TermId right) { return terms_.compare(TermOp::less, left, right); };
    // clang-format off
    switch (comparison.getPredicate()) {
        case Cmp::ICMP_EQ: case Cmp::FCMP_OEQ: case Cmp::FCMP_UEQ: return terms_.compare(TermOp::equal, a, b);
        case Cmp::ICMP_NE: case Cmp::FCMP_ONE: case Cmp::FCMP_UNE:
            return terms_.opposite(terms_.compare(TermOp::equal, a, b));
        case Cmp::ICMP_SLT: case Cmp::ICMP_ULT: case Cmp::FCMP_OLT: case Cmp::FCMP_ULT: return less(a, b);
        case Cmp::ICMP_SGT: case Cmp::ICMP_UGT: case Cmp::FCMP_OGT: case Cmp::FCMP_UGT: return less(b, a);
        case Cmp::ICMP_SGE: case Cmp::ICMP_UGE: case Cmp::FCMP_OGE: case Cmp::FCMP_UGE:
            return terms_.opposite(less(a, b));
        case Cmp::ICMP_SLE: case Cmp::ICMP_ULE: case Cmp::FCMP_OLE: case Cmp::FCMP_ULE:
            return terms_.opposite(less(b, a));
        case Cmp::FCMP_ORD: return terms_.constant(1);  // NaNs are rare.
        case Cmp::FCMP_UNO: return terms_.constant(0);
        default: return std::nullopt;
    }
    // clang-format on
}

TermId ValueTerms::of_element_address(const llvm::GEPOperator& address, const llvm::Loop* scope) {
    TermId offset = of(address.getOperand(0), scope);
    for (auto step = llvm::gep_type_begin(address); step != llvm::gep_type_end(address); ++step) {
        if (llvm::StructType* record = step.getStructTypeOrNull()) {
            const auto field =
                unsigned(llvm::cast<llvm::Constant>(step.getOperand())->getUniqueInteger().getZExtValue());
            const std::uint64_t start = flow_.layout.getStructLayout(record)->getElementOffset(field);
            offset = terms_.add(offset, terms_.constant(double(start)));
        } else {
            const std::uint64_t size = flow_.layout.getTypeAllocSize(step.getIndexedType());
            offset = terms_.add(offset, terms_.multiply(of(step.getOperand(), scope), terms_.constant(double(size))));
        }
    }
    return offset;
}

TermId ValueTerms::of_load(const Site& site) {
    const auto& load = llvm::cast<llvm::LoadInst>(site.instruction);
    const TermId address = site.operand(0);
    const auto* argument = llvm::dyn_cast<llvm::Argument>(llvm::getUnderlyingObject(load.getPointerOperand()));
    const std::optional<Scalar> scalar = scalar_of(*load.getType()->getScalarType());
    if (argument != nullptr && argument->hasByValAttr() && scalar) {
        const TermId offset = terms_.add(address, terms_.constant(double(site.lane * size_of(*scalar))));
        return terms_.make({TermOp::field, {offset, terms_.constant(double(*scalar))}, double(argument->getArgNo())});
    }
    const unsigned space = load.getPointerAddressSpace();
    const bool is_input = space == global_space || space == constant_space;
    return is_input ? unknown(load, terms_.all_variables(address)) : opaque(load);
}

std::optional<TermId> ValueTerms::of_merge(const Site& site) {
    const auto& phi = llvm::cast<llvm::PHINode>(site.instruction);
    if (phi.getNumIncomingValues() == 1) return site.operand(0);
    std::optional<TermId> chosen;
    TermId total = terms_.constant(0);
    TermId holding = total;
    for (unsigned index = 0; index < phi.getNumIncomingValues(); ++index) {
        const auto edge = flow_.edge_weights.find({phi.getIncomingBlock(index), phi.getParent()});
        if (edge == flow_.edge_weights.end()) return std::nullopt;
        const TermId value = site.operand(index);
        chosen = chosen ? terms_.select(edge->second, value, *chosen) : value;
        total = terms_.add(total, edge->second);
        holding = terms_.add(holding, terms_.multiply(edge->second, value));
    }
    return is_condition(phi) ? terms_.apply(TermOp::divide, holding, total) : chosen;
}

}  // namespace pdlb::kernel
