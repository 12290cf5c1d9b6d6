#include "kernel/guard/expansion.hpp"

#include <clang/AST/Attr.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendActions.h>

#include "kernel/analysis/guarded_kernel.hpp"
#include "kernel/features/clang_invocation.hpp"
#include "kernel/features/compile.hpp"
#include "kernel/features/expand_macros.hpp"

namespace pdlb::kernel {
namespace {

class VisitAction final : public clang::SyntaxOnlyAction {
public:
    explicit VisitAction(std::function<void(clang::ASTContext&)> visit) : visit_(std::move(visit)) {}

private:
    void EndSourceFileAction() override {
        if (!getCompilerInstance().getDiagnostics().hasErrorOccurred()) visit_(getCompilerInstance().getASTContext());
    }

    std::function<void(clang::ASTContext&)> visit_;
};

const clang::FunctionDecl& kernel_named(const std::string& name, const clang::ASTContext& ast) {
    for (const clang::Decl* declaration : ast.getTranslationUnitDecl()->decls()) {
        const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
        if (function != nullptr && function->hasAttr<clang::OpenCLKernelAttr>() &&
            function->doesThisDeclarationHaveABody() && function->getNameAsString() == name)
            return *function;
    }
    throw Unguardable("its program has no such kernel");
}

}  // namespace

void visit_expanded_program(const ProgramSource& source, const MacroValues& macros,
                            const std::function<void(const clang::ASTContext&)>& visit) {
    const std::optional<std::string> text = expand_macros(source);
    std::optional<std::string> why_not;  // Empty once `visit` has succeeded.
    const auto visit_tree = [&](const clang::ASTContext& ast) {
        try {  // No exception may pass through Clang's code.
            visit(ast);
            why_not.emplace();
        } catch (const Unguardable& error) {
            why_not = error.what();
        }
    };
    for (const char* standard : language_versions) {
        clang::DiagnosticConsumer errors;
        if (text && !why_not)
            run_clang(*with_text(source, *text), macros, standard, std::make_unique<VisitAction>(visit_tree), errors);
    }
    if (why_not != "") throw Unguardable(why_not.value_or("its macros cannot be expanded"));
}

void visit_expanded_kernel(const ProgramSource& source, const MacroValues& macros, const std::string& kernel,
                           const std::function<void(const clang::FunctionDecl&)>& visit) {
    visit_expanded_program(source, macros, [&](const clang::ASTContext& ast) { visit(kernel_named(kernel, ast)); });
}

}  // namespace pdlb::kernel
