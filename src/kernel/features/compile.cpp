#include "kernel/features/compile.hpp"

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <llvm/IR/Module.h>

#include "kernel/features/clang_invocation.hpp"
#include "kernel/features/declarations.hpp"
#include "kernel/features/short_loops.hpp"

namespace pdlb::kernel {
namespace {

class KernelAction final : public clang::EmitLLVMOnlyAction {
public:
    KernelAction(llvm::LLVMContext& context, CompiledProgram& result) : EmitLLVMOnlyAction(&context), result_(result) {}

private:
    void EndSourceFileAction() override {
        EmitLLVMOnlyAction::EndSourceFileAction();
        if (getCompilerInstance().getDiagnostics().hasErrorOccurred()) return;
        result_.module = takeModule();
        if (!result_.module) return;
        const clang::ASTContext& ast = getCompilerInstance().getASTContext();
        for (const clang::Decl* declaration : ast.getTranslationUnitDecl()->decls()) {
            const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
            if (function == nullptr || !function->hasAttr<clang::OpenCLKernelAttr>()) continue;
            if (!function->doesThisDeclarationHaveABody()) continue;
            result_.kernels.push_back(describe_declaration(*function));
            result_.short_loops[function->getNameAsString()] = find_short_loops(*function);
            result_.struct_parameters[function->getNameAsString()] = find_struct_parameters(*function);
        }
    }

    CompiledProgram& result_;
};

CompiledProgram compile_as(const ProgramSource& source, const MacroValues& macros, const char* standard,
                           llvm::LLVMContext& context) {
    CompiledProgram result;
    std::string errors;
    llvm::raw_string_ostream stream(errors);
    const auto format = llvm::makeIntrusiveRefCnt<clang::DiagnosticOptions>();
    format->ShowPresumedLoc = 1;  // The user's own file names and lines.
    clang::TextDiagnosticPrinter printer(stream, format.get());

    const bool compiles = run_clang(source, macros, standard, std::make_unique<KernelAction>(context, result), printer);
    if (compiles && result.module) return result;
    return {.errors = llvm::StringRef(errors).rtrim().str()};
}

}  // namespace

CompiledProgram compile_opencl(const ProgramSource& source, const MacroValues& macros, llvm::LLVMContext& context) {
    CompiledProgram program = compile_as(source, macros, language_versions[0], context);
    if (program.module) return program;
    CompiledProgram newer = compile_as(source, macros, language_versions[1], context);
    return std::move(newer.module ? newer : program);
}

}  // namespace pdlb::kernel
