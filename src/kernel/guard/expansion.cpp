#include "kernel/guard/expansion.hpp"

#include <clang/AST/Attr.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Lex/Pragma.h>
#include <clang/Lex/Preprocessor.h>

#include "job/source_lines.hpp"
#include "kernel/analysis/guarded_kernel.hpp"
#include "kernel/features/clang_invocation.hpp"
#include "kernel/features/compile.hpp"

namespace pdlb::kernel {
namespace {

/// Writes tokens with a space between them.
class TokenWriter {
public:
    TokenWriter(const clang::Preprocessor& preprocessor, std::string& text)
        : preprocessor_(preprocessor), text_(text) {}

    void write(const clang::Token& token) {
        const clang::PresumedLoc place = preprocessor_.getSourceManager().getPresumedLoc(token.getLocation());
        if (place.isValid()) move_to(place.getFilename(), place.getLine());
        text_ += preprocessor_.getSpelling(token) + " ";
        parentheses_ += token.is(clang::tok::l_paren) ? 1 : token.is(clang::tok::r_paren) ? -1 : 0;
    }

    void write_directive(const std::string& words) {
        text_ += "\n#" + words + "\n";
        line_ += 2;
    }

private:
    void move_to(std::string_view file, unsigned line) {
        constexpr unsigned most_empty_lines = 8;
        const bool is_ahead = file == file_ && line >= line_;
        // A directive must not come among the arguments of one of the driver's macros.
        if (is_ahead && (line - line_ <= most_empty_lines || parentheses_ > 0)) {
            text_.append(line - line_, '\n');
        } else if (parentheses_ == 0) {
            text_ += "\n" + line_directive(line, file_ = file);
        } else {
            return;
        }
        line_ = line;
    }

    const clang::Preprocessor& preprocessor_;
    std::string& text_;
    std::string file_;
    unsigned line_ = 0;
    int parentheses_ = 0;
};

class PragmaCopier final : public clang::PragmaHandler {
public:
    PragmaCopier(std::string prefix, TokenWriter& writer) : prefix_(std::move(prefix)), writer_(writer) {}

    void HandlePragma(clang::Preprocessor& preprocessor, clang::PragmaIntroducer, clang::Token& token) override {
        // The name of an extension may be a macro too, which a compiler does not expand there.
        const bool expands = preprocessor.getSpelling(token) != "OPENCL";
        std::string words = prefix_;
        while (!token.isOneOf(clang::tok::eod, clang::tok::eof)) {
            words += " " + preprocessor.getSpelling(token);
            expands ? preprocessor.Lex(token) : preprocessor.LexUnexpandedToken(token);
        }
        writer_.write_directive(words);
    }

private:
    std::string prefix_;
    TokenWriter& writer_;
};

/// A program may undefine one of the driver's macros, to use the name for its own purpose.
class UndefCopier final : public clang::PPCallbacks {
public:
    explicit UndefCopier(TokenWriter& writer) : writer_(writer) {}

    void MacroUndefined(const clang::Token& name, const clang::MacroDefinition&,
                        const clang::MacroDirective*) override {
        writer_.write_directive("undef " + name.getIdentifierInfo()->getName().str());
    }

private:
    TokenWriter& writer_;
};

class ExpandAction final : public clang::PreprocessorFrontendAction {
public:
    explicit ExpandAction(std::string& text) : text_(text) {}

private:
    void ExecuteAction() override {
        clang::Preprocessor& preprocessor = getCompilerInstance().getPreprocessor();
        TokenWriter& writer = writer_.emplace(preprocessor, text_);
        preprocessor.setPredefines("");
        preprocessor.addPPCallbacks(std::make_unique<UndefCopier>(writer));
        for (const std::string space : {"", "clang", "GCC"})
            preprocessor.AddPragmaHandler(
                space, std::make_unique<PragmaCopier>(space.empty() ? "pragma" : "pragma " + space, writer).release());
        preprocessor.EnterMainSourceFile();
        clang::Token token{};
        for (preprocessor.Lex(token); token.isNot(clang::tok::eof); preprocessor.Lex(token)) writer.write(token);
        text_ += '\n';
    }

    std::string& text_;
    std::optional<TokenWriter> writer_;
};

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

void visit_expanded_kernel(const ProgramSource& source, const MacroValues& macros, const std::string& kernel,
                           const std::function<void(const clang::FunctionDecl&)>& visit) {
    std::string text;
    clang::DiagnosticConsumer ignored;
    const bool is_expanded = run_clang(source, {}, "-cl-std=CL1.2", std::make_unique<ExpandAction>(text), ignored);
    std::optional<std::string> why_not;  // Empty once `visit` has succeeded.
    const auto visit_kernel = [&](const clang::ASTContext& ast) {
        try {  // No exception may pass through Clang's code.
            visit(kernel_named(kernel, ast));
            why_not.emplace();
        } catch (const Unguardable& error) {
            why_not = error.what();
        }
    };
    for (const char* standard : language_versions) {
        clang::DiagnosticConsumer errors;
        if (is_expanded && !why_not)
            run_clang(*with_text(source, text), macros, standard, std::make_unique<VisitAction>(visit_kernel), errors);
    }
    if (why_not != "") throw Unguardable(why_not.value_or("its macros cannot be expanded"));
}

}  // namespace pdlb::kernel
