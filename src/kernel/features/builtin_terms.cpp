#include <llvm/IR/Constants.h>

#include <map>
#include <string_view>

#include "kernel/features/value_terms.hpp"

// The built-in functions that indices and bounds are made with.

namespace pdlb::kernel {
namespace {

std::size_t dimension_asked(const llvm::Instruction& call) {
    const auto* dimension = llvm::dyn_cast<llvm::ConstantInt>(call.getOperand(0));
    return dimension != nullptr ? dimension->getLimitedValue(2) : 0;
}

}  // namespace

Variables ids_given_by(const llvm::Instruction& call, const Builtin& builtin) {
    const Variables local = variable::local_id(dimension_asked(call));
    const Variables group = variable::group_id(dimension_asked(call));
    if (builtin.name == "get_global_id") return local | group;
    if (builtin.name == "get_local_id") return local;
    if (builtin.name == "get_group_id") return group;
    return builtin.is_atomic() || builtin.name.ends_with("_id") ? variable::any_id : 0;
}

std::optional<TermId> ValueTerms::of_work_item_query(const Site& site, const Builtin& builtin) {
    static const std::map<std::string_view, TermOp> queries{
        {"get_global_id", TermOp::global_id},        {"get_local_id", TermOp::local_id},
        {"get_group_id", TermOp::group_id},          {"get_global_size", TermOp::global_size},
        {"get_local_size", TermOp::local_size},      {"get_enqueued_local_size", TermOp::local_size},
        {"get_global_offset", TermOp::global_offset}};
    const std::string& name = builtin.name;
    const std::size_t dimension = dimension_asked(site.instruction);
    if (const auto query = queries.find(name); query != queries.end()) return terms_.leaf(query->second, dimension);
    if (name == "get_num_groups") {
        return terms_.apply(TermOp::divide, terms_.leaf(TermOp::global_size, dimension),
                            terms_.leaf(TermOp::local_size, dimension));
    }
    if (name == "get_local_linear_id" || name == "get_global_linear_id") {
        const bool local = name == "get_local_linear_id";
        TermId index = terms_.constant(0);
        for (const std::size_t axis : {2, 1, 0}) {
            index = terms_.multiply(index, terms_.leaf(local ? TermOp::local_size : TermOp::global_size, axis));
            index = terms_.add(index, terms_.leaf(local ? TermOp::local_id : TermOp::global_id, axis));
        }
        return index;
    }
    // An image is nearly always as large as the range that works on it.
    if (name == "get_image_width") return terms_.leaf(TermOp::global_size, 0);
    if (name == "get_image_height") return terms_.leaf(TermOp::global_size, 1);
    if (name == "get_image_dim" && site.lane < 3) return terms_.leaf(TermOp::global_size, site.lane);
    return std::nullopt;
}

std::optional<TermId> ValueTerms::of_math_call(const Site& site, const Builtin& builtin) {
    static const std::map<std::string_view, TermOp> direct{
        {"min", TermOp::minimum},       {"fmin", TermOp::minimum},      {"llvm.smin", TermOp::minimum},
        {"llvm.umin", TermOp::minimum}, {"max", TermOp::maximum},       {"fmax", TermOp::maximum},
        {"llvm.smax", TermOp::maximum}, {"llvm.umax", TermOp::maximum}, {"mul24", TermOp::multiply},
        {"pow", TermOp::power},         {"pown", TermOp::power},        {"floor", TermOp::floor},
        {"trunc", TermOp::truncate},    {"log2", TermOp::log2}};
    const std::string& name = builtin.name;
    const unsigned arguments = llvm::cast<llvm::CallBase>(site.instruction).arg_size();
    const auto is = [&](std::string_view wanted, unsigned count) { return name == wanted && arguments == count; };
    const auto floor = [&](TermId term) { return terms_.apply(TermOp::floor, term); };

    if (const auto op = direct.find(name); op != direct.end() && arguments == traits_of(op->second).operands) {
        const auto operand = [&](unsigned index) {
            return name.starts_with("llvm.u") ? site.unsigned_operand(index) : site.operand(index);
        };
        return terms_.apply(op->second, operand(0), operand(arguments - 1));
    }
    if (is("mad24", 3) || is("mad", 3) || is("fma", 3)) {
        return terms_.add(terms_.multiply(site.operand(0), site.operand(1)), site.operand(2));
    }
    if (is("clamp", 3)) {
        return terms_.apply(TermOp::minimum, terms_.apply(TermOp::maximum, site.operand(0), site.operand(1)),
                            site.operand(2));
    }
    if (is("abs", 1) || is("fabs", 1) || is("llvm.abs", 2)) {
        return terms_.apply(TermOp::maximum, site.operand(0), terms_.negative(site.operand(0)));
    }
    if (is("llvm.usub.sat", 2)) {
        return terms_.apply(TermOp::maximum, terms_.apply(TermOp::subtract, site.operand(0), site.operand(1)),
                            terms_.constant(0));
    }
    if (is("ceil", 1)) return terms_.negative(floor(terms_.negative(site.operand(0))));
    if (is("round", 1) || is("rint", 1)) return floor(terms_.add(site.operand(0), terms_.constant(0.5)));
    if (is("sqrt", 1)) return terms_.apply(TermOp::power, site.operand(0), terms_.constant(0.5));
    if (name.starts_with("convert_") && arguments == 1) {
        const bool to_integer = site.instruction.getType()->isIntOrIntVectorTy();
        return to_integer ? terms_.apply(TermOp::truncate, site.operand(0)) : site.operand(0);
    }
    return std::nullopt;
}

}  // namespace pdlb::kernel
