#include "kernel/features/ir_passes.hpp"

#include <llvm/IR/Function.h>
#include <llvm/IR/GlobalVariable.h>
#include <llvm/IR/InstrTypes.h>

#include <algorithm>
#include <set>

#include "kernel/features/builtins.hpp"
#include "kernel/features/call_graph.hpp"
#include "kernel/features/compile.hpp"

namespace pdlb::kernel {

void describe_launch_use(llvm::Function& kernel, KernelSignature& signature) {
    std::set<std::string> builtins;
    const bool has_local_arrays =
        std::ranges::count(reachable_variables(kernel), local_space, &llvm::GlobalVariable::getAddressSpace) > 0;
    bool has_unknown_code = false;
    for (const llvm::Instruction* instruction : reachable_instructions(kernel)) {
        has_unknown_code = has_unknown_code || calls_unknown_code(*instruction);
        if (const std::optional<Builtin> builtin = builtin_called(*instruction)) builtins.insert(builtin->name);
    }
    const auto calls = [&](std::string_view word) {
        return std::ranges::any_of(builtins, [&](const std::string& name) { return name.find(word) != name.npos; });
    };
    const auto is_local = [](const Parameter& each) { return each.kind == Parameter::Kind::local; };
    signature.sees_group = has_local_arrays || has_unknown_code || calls("local") || calls("group") ||
                           calls("barrier") || std::ranges::any_of(signature.parameters, is_local);

    // A called kernel's local arrays are shared among work-groups by PoCL, and the caller's attributes set the size of
    // sub-groups.
    signature.is_callable = !has_local_arrays && !calls("sub_group");

    if (has_unknown_code || calls("get_global_linear_id")) return;
    std::erase_if(builtins,
                  [](const std::string& name) { return !name.starts_with("get_") || name.starts_with("get_image"); });
    signature.work_item_functions.emplace(builtins.begin(), builtins.end());
}

}  // namespace pdlb::kernel
