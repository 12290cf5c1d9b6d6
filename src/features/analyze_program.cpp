#include "features/analyze_program.hpp"

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "features/compile.hpp"
#include "features/memory_use.hpp"
#include "features/simplify.hpp"
#include "features/static_counts.hpp"
#include "features/work_builder.hpp"

namespace pdlb::core {
namespace {

bool takes_doubles(const KernelSignature& kernel) {
    return std::ranges::any_of(kernel.parameters,
                               [](const Parameter& each) { return each.type && each.type->scalar == Scalar::f64; });
}

/// A device without double precision reads a literal such as 2.0 as a float. So does a second compilation.
void forgive_double_literals(ProgramSource source, std::vector<KernelAnalysis>& kernels) {
    const auto in_doubt = [](const KernelAnalysis& kernel) {
        return kernel.signature.uses_double && !takes_doubles(kernel.signature);
    };
    if (std::ranges::none_of(kernels, in_doubt)) return;
    source.options.emplace_back("-cl-single-precision-constant");
    llvm::LLVMContext context;
    const CompiledProgram demoted = compile_opencl(source, context);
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
}

void describe_inlined(llvm::Function& function, KernelAnalysis& kernel) {
    kernel.signature.private_bytes = private_array_bytes(function);
    for (const llvm::Argument& argument : function.args()) {
        Parameter& parameter = kernel.signature.parameters[argument.getArgNo()];
        if (parameter.may_write && parameter.kind != Parameter::Kind::image) {
            parameter.may_write = may_write_through(argument);
        }
    }
}

}  // namespace

ProgramAnalysis analyze_program(const ProgramSource& source) {
    llvm::LLVMContext context;
    CompiledProgram program = compile_opencl(source, context);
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
    forgive_double_literals(source, analysis.kernels);
    inline_calls(*program.module);
    for_each_kernel(describe_inlined);
    optimize_like_a_driver(*program.module);
    for_each_kernel([](llvm::Function& function, KernelAnalysis& kernel) { kernel.work = build_work_model(function); });
    return analysis;
}

}  // namespace pdlb::core
