#include "kernel/features/analyze_program.hpp"

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <algorithm>

#include "kernel/analysis/alternating_loops.hpp"
#include "kernel/analysis/synchronizing_names.hpp"
#include "kernel/features/builtins.hpp"
#include "kernel/features/call_graph.hpp"
#include "kernel/features/clang_invocation.hpp"
#include "kernel/features/compile.hpp"
#include "kernel/features/expand_macros.hpp"
#include "kernel/features/ir_passes.hpp"
#include "kernel/features/resolve.hpp"

namespace pdlb::kernel {
namespace {

bool takes_doubles(const KernelSignature& kernel) {
    return std::ranges::any_of(kernel.parameters,
                               [](const Parameter& each) { return each.type && each.type->scalar == Scalar::f64; });
}

/// A device without double precision reads a literal such as 2.0 as a float. So does a second compilation.
void forgive_double_literals(ProgramSource source, const MacroValues& macros, std::vector<KernelAnalysis>& kernels) {
    const auto in_doubt = [](const KernelAnalysis& kernel) {
        return kernel.signature.uses_double && !takes_doubles(kernel.signature);
    };
    if (std::ranges::none_of(kernels, in_doubt)) return;
    source.options.emplace_back("-cl-single-precision-constant");
    llvm::LLVMContext context;
    const CompiledProgram demoted = compile_opencl(source, macros, context);
    if (!demoted.module) return;
    for (KernelAnalysis& kernel : kernels) {
        llvm::Function* function = demoted.module->getFunction(kernel.signature.name);
        if (function != nullptr && in_doubt(kernel)) kernel.signature.uses_double = computes_in_double(*function);
    }
}

void describe_as_written(llvm::Function& function, KernelAnalysis& kernel) {
    kernel.features = count_static_features(function);
    kernel.signature.alignment = assumed_alignment(function);
    kernel.signature.uses_double = takes_doubles(kernel.signature) || computes_in_double(function);
    describe_launch_use(function, kernel.signature);
}

/// On PoCL, the variables of a kernel with barriers stay in memory, even those that an optimiser would remove.
void count_variables_across_barriers(llvm::Function& function, KernelAnalysis& kernel) {
    const auto synchronizes = [](const llvm::Instruction* instruction) {
        const std::optional<Builtin> builtin = builtin_called(*instruction);
        return builtin && is_synchronizing_name(builtin->name);
    };
    if (std::ranges::any_of(reachable_instructions(function), synchronizes))
        kernel.signature.private_bytes = private_array_bytes(function);
}

void describe_inlined(llvm::Function& function, KernelAnalysis& kernel) {
    kernel.signature.may_be_misaligned = may_be_misaligned(function);
    kernel.signature.private_bytes = std::max(kernel.signature.private_bytes, private_array_bytes(function));
    for (const llvm::Argument& argument : function.args()) {
        Parameter& parameter = kernel.signature.parameters[argument.getArgNo()];
        if (parameter.kind == Parameter::Kind::image) {
            parameter.channel_types = channel_types_of(argument);
        } else if (parameter.may_write) {
            parameter.may_write = may_write_through(argument);
        }
        parameter.dense_store = prove_dense_store(argument, parameter);
    }
}

/// It works on a copy, so that the work is counted in code that keeps no needless variables in memory.
void add_bounds(const llvm::Module& inlined, std::vector<KernelAnalysis>& kernels) {
    const std::unique_ptr<llvm::Module> copy = llvm::CloneModule(inlined);
    for (const KernelAnalysis& kernel : kernels) keep_private_accesses(*copy->getFunction(kernel.signature.name));
    split_aggregates(*copy);
    for (KernelAnalysis& kernel : kernels)
        kernel.bounds = build_bounds_model(*copy->getFunction(kernel.signature.name), AccessKind::instructions);
}

bool relaxes_math(const ProgramSource& source) {
    constexpr std::array exact{"-cl-std=",
                               "-cl-kernel-arg-info",
                               "-cl-single-precision-constant",
                               "-cl-fp32-correctly",
                               "-cl-nv-verbose",
                               "-W",
                               "-w"};
    const auto is_exact = [&](const std::string& option) {
        return std::ranges::any_of(exact, [&](const char* start) { return option.starts_with(start); });
    };
    return !std::ranges::all_of(source.options, is_exact) || source.text.find("clang fp") != std::string::npos ||
           source.text.find("float_control") != std::string::npos;
}

/// Takes IR that has not been optimised yet.
void add_restricted_work(const llvm::Module& module, std::vector<KernelAnalysis>& kernels) {
    const auto gains = [](const KernelAnalysis& kernel) { return kernel.tuning.is_bound_by_aliasing; };
    if (std::ranges::none_of(kernels, gains)) return;
    const std::unique_ptr<llvm::Module> copy = llvm::CloneModule(module);
    for (const KernelAnalysis& kernel : kernels) {
        for (llvm::Argument& argument : copy->getFunction(kernel.signature.name)->args()) {
            if (argument.getType()->isPointerTy()) argument.addAttr(llvm::Attribute::NoAlias);
        }
    }
    optimize_like_a_driver(*copy);
    for (KernelAnalysis& kernel : kernels) {
        if (gains(kernel)) kernel.restricted_work = build_work_model(*copy->getFunction(kernel.signature.name));
    }
}

/// What a program needs to run right on PoCL.
struct Workarounds {
    Insertions copies;             ///< These give each work-item its own copy of the structs that it may write to.
    bool needs_expansion = false;  ///< A macro hides the place for such a copy.
    bool has_alternating_loops = false;
};

void add_struct_copies(CompiledProgram& inlined, const std::vector<KernelAnalysis>& kernels, Workarounds& workarounds) {
    for (const KernelAnalysis& kernel : kernels) {
        const llvm::Function& function = *inlined.module->getFunction(kernel.signature.name);
        for (const StructParameter& place : inlined.struct_parameters[kernel.signature.name]) {
            if (!may_write_through(*function.getArg(unsigned(place.position)))) continue;
            workarounds.needs_expansion = workarounds.needs_expansion || place.is_in_macro;
            if (!place.is_in_macro) add_copy(place, kernel.signature.parameters[place.position], workarounds.copies);
        }
    }
}

ProgramAnalysis analyze_text(const ProgramSource& source, const MacroValues& macros, Workarounds& workarounds) {
    llvm::LLVMContext context;
    CompiledProgram program = compile_opencl(source, macros, context);
    if (!program.module) return {.error = std::move(program.errors)};

    ProgramAnalysis analysis;
    for (KernelSignature& signature : program.kernels) {
        const llvm::Function* function = program.module->getFunction(signature.name);
        if (function == nullptr || function->isDeclaration() || function->arg_size() != signature.parameters.size())
            continue;
        analysis.kernels.push_back({std::move(signature)});
    }
    const auto for_each_kernel = [&](void (*describe)(llvm::Function&, KernelAnalysis&)) {
        for (KernelAnalysis& kernel : analysis.kernels)
            describe(*program.module->getFunction(kernel.signature.name), kernel);
    };
    for_each_kernel(describe_as_written);
    for_each_kernel(count_variables_across_barriers);
    forgive_double_literals(source, macros, analysis.kernels);
    // Where a front end is told not to contract, its back end may still fuse some products.
    if (source.text.find("FP_CONTRACT") == std::string::npos) mark_contractions(*program.module);
    inline_calls(*program.module);
    add_bounds(*program.module, analysis.kernels);
    split_aggregates(*program.module);
    for_each_kernel(describe_inlined);
    add_struct_copies(program, analysis.kernels, workarounds);
    analysis.has_variables = writes_own_variables(*program.module);
    for (const KernelAnalysis& kernel : analysis.kernels) {
        const std::string& name = kernel.signature.name;
        if (analysis.has_variables && uses_written_variables(*program.module->getFunction(name)))
            analysis.variable_users.push_back(name);
    }
    for (KernelAnalysis& kernel : analysis.kernels) {
        llvm::Function& function = *program.module->getFunction(kernel.signature.name);
        if (has_alternating_loop(function)) workarounds.has_alternating_loops = true;
        if (!analysis.has_variables)
            kernel.tuning = find_tuning_facts(function, kernel.signature, relaxes_math(source));
        kernel.tuning.short_loops = program.short_loops[kernel.signature.name];
    }
    add_restricted_work(*program.module, analysis.kernels);
    optimize_like_a_driver(*program.module);
    for_each_kernel([](llvm::Function& function, KernelAnalysis& kernel) { kernel.work = build_work_model(function); });
    return analysis;
}

/// It may change `text`. For messages, the parameters keep the names that the user gave them.
ProgramAnalysis analyze_with_workarounds(const ProgramSource& source, const MacroValues& macros, std::string& text) {
    Workarounds workarounds;
    ProgramAnalysis written = analyze_text(*with_text(source, text), macros, workarounds);
    if (auto expanded = workarounds.needs_expansion ? expand_macros(*with_text(source, text)) : std::nullopt) {
        Workarounds in_expanded;
        ProgramAnalysis analysis = analyze_text(*with_text(source, *expanded), macros, in_expanded);
        if (analysis.kernels.size() == written.kernels.size()) {
            written = std::move(analysis);
            workarounds = std::move(in_expanded);
            text = std::move(*expanded);
        }
    }
    if (workarounds.has_alternating_loops) mark_alternating_loops(text);
    if (workarounds.copies.empty()) return written;
    std::string changed = with_insertions(text, workarounds.copies);
    ProgramAnalysis analysis = analyze_text(*with_text(source, changed), macros, workarounds);
    if (analysis.kernels.size() != written.kernels.size()) return written;
    for (std::size_t index = 0; index < written.kernels.size(); ++index) {
        std::vector<Parameter>& parameters = analysis.kernels[index].signature.parameters;
        for (std::size_t position = 0; position < parameters.size(); ++position)
            parameters[position].name = written.kernels[index].signature.parameters[position].name;
    }
    text = std::move(changed);
    return analysis;
}

/// A wrapper replaces work-item functions by macros, which the program's own of those names would undo.
bool redefines_work_item_function(const ResolvedProgram& program) {
    constexpr std::array replaced{"get_global_id", "get_global_offset", "get_global_size",
                                  "get_group_id",  "get_num_groups",    "get_work_dim"};
    return std::ranges::any_of(replaced, [&](const char* name) { return program.own_macros.contains(name); });
}

}  // namespace

ProgramAnalysis analyze_program(const ProgramSource& source, const MacroValues& macros) {
    ResolvedProgram resolved = resolve_directives(source, macros);
    ProgramAnalysis analysis = analyze_with_workarounds(source, macros, resolved.text);
    for (const std::string& name : resolved.device_macros) {
        if (!macros.contains(name)) analysis.unknown_macros.push_back(name);
    }
    analysis.header_paths = resolved.header_paths;
    analysis.is_proof =
        resolved.is_certain && analysis.error.empty() && std::ranges::all_of(source.options, is_understood_option);
    if (analysis.has_variables || redefines_work_item_function(resolved)) {
        for (KernelAnalysis& kernel : analysis.kernels) kernel.signature.work_item_functions.reset();
    }
    // Without a proof the driver gets the source as it is, unless it could not find the headers, or needs the copies.
    const bool has_copies = resolved.text.find(copied_struct_prefix) != std::string::npos;
    if ((analysis.is_proof && resolved.text != source.text) || !source.search_folders.empty() || has_copies)
        analysis.text = std::move(resolved.text);
    return analysis;
}

}  // namespace pdlb::kernel
