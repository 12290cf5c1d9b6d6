#include "kernel/features/expand_macros.hpp"

#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Lex/Pragma.h>
#include <clang/Lex/Preprocessor.h>

#include "job/source_lines.hpp"
#include "kernel/features/clang_invocation.hpp"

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

}  // namespace

std::optional<std::string> expand_macros(const ProgramSource& source) {
    std::string text;
    clang::DiagnosticConsumer ignored;
    if (!run_clang(source, {}, "-cl-std=CL1.2", std::make_unique<ExpandAction>(text), ignored)) return std::nullopt;
    return text;
}

}  // namespace pdlb::kernel
