#include "kernel/features/builtins.hpp"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <array>

namespace pdlb::kernel {
namespace {

/// From text such as "unsigned int vector[4] const AS1*".
BuiltinParameter parse_builtin_parameter(llvm::StringRef text) {
    std::string name = text.consume_front("unsigned ") ? "u" : "";
    name += text.split(' ').first;
    name += text.split("vector[").second.split(']').first;
    return {DataType::parse(name).value_or(DataType{Scalar::i32}), text.contains(" const")};
}

}  // namespace

bool Builtin::is_atomic() const {
    return (name.starts_with("atomic_") || name.starts_with("atom_")) && name != "atomic_work_item_fence";
}

std::size_t Builtin::moved_components() const {
    if (!name.starts_with("vload") && !name.starts_with("vstore")) return 0;
    const std::size_t digits = name.find_first_of("123456789");
    return digits == std::string::npos ? 1 : std::stoul(name.substr(digits, 2));
}

std::size_t Builtin::components_of_step() const {
    const bool is_aligned = name.starts_with("vloada") || name.starts_with("vstorea");
    return is_aligned && moved_components() == 3 ? 4 : moved_components();
}

bool Builtin::is_async_copy() const {
    return name == "async_work_group_copy" || name == "async_work_group_strided_copy";
}

bool Builtin::accesses_one_value() const {
    constexpr std::array with_results{"sincos", "fract", "modf", "frexp", "remquo", "lgamma_r"};
    return is_atomic() || std::ranges::count(with_results, name) > 0;
}

bool Builtin::ignores_pointers() const {
    constexpr std::array starts{"printf",     "prefetch",      "wait_group_events",         "read_image",
                                "get_image_", "llvm.lifetime", "llvm.experimental.noalias", "pdlb_probe_keep"};
    return std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); });
}

std::optional<Builtin> builtin_called(const llvm::Value& value) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&value);
    const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    if (callee == nullptr || !callee->isDeclaration()) return std::nullopt;
    if (callee->getIntrinsicID() != llvm::Intrinsic::not_intrinsic) {
        return Builtin{llvm::Intrinsic::getBaseName(callee->getIntrinsicID()).str()};
    }

    const std::string text = llvm::demangle(callee->getName().str());
    const auto [name, rest] = llvm::StringRef(text).split('(');
    llvm::SmallVector<llvm::StringRef> parameters;
    rest.rtrim(')').split(parameters, ", ", -1, false);
    Builtin builtin{name.str()};
    for (const llvm::StringRef parameter : parameters) builtin.parameters.push_back(parse_builtin_parameter(parameter));
    return builtin;
}

bool is_probe(const llvm::Instruction& instruction, std::string_view kind) {
    const std::optional<Builtin> builtin = builtin_called(instruction);
    return builtin && builtin->name.starts_with("pdlb_probe_") && builtin->name.ends_with(kind);
}

std::int64_t bytes_moved_by(const llvm::Instruction& instruction) {
    llvm::Type* type =
        llvm::isa<llvm::LoadInst>(instruction) ? instruction.getType() : instruction.getOperand(0)->getType();
    return std::int64_t(instruction.getModule()->getDataLayout().getTypeStoreSize(type));
}

}  // namespace pdlb::kernel
