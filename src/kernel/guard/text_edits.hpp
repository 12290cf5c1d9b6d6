#pragma once

#include <clang/Basic/SourceLocation.h>

#include <deque>
#include <string>
#include <utility>

#include "kernel/analysis/guarded_kernel.hpp"

namespace clang {
class ASTContext;
}

namespace pdlb::kernel {

/// Where tokens begin and end in their program's text. Throws Unguardable if they lie within a macro.
std::pair<unsigned, unsigned> offsets_of(clang::SourceRange tokens, const clang::ASTContext& ast);
/// The offset after a block's brace, and after the pragmas that must come first there.
unsigned start_of_statements(clang::SourceLocation brace, const clang::ASTContext& ast);

/// Changes to a program's text, at places that its syntax tree gives. Each throws Unguardable for a place that lies
/// within a macro.
class TextEdits {
public:
    struct Wrap {
        std::string before;
        std::string after;
    };

    explicit TextEdits(const clang::ASTContext& ast) : ast_(ast) {}

    /// The caller fills it in. Wraps nest as their ranges do; of those with one range, the first is the outermost.
    Wrap& wrap(clang::SourceRange tokens);
    void wrap(clang::SourceRange tokens, std::string before, std::string after) {
        wrap(tokens) = {std::move(before), std::move(after)};
    }
    void replace(clang::SourceRange tokens, std::string text);
    /// Inserts at the `start_of_statements`.
    void begin_block(clang::SourceLocation brace, const std::string& text);
    void replace_token_after(clang::SourceLocation token, std::string text);

    std::string result() const;

private:
    struct Edit {
        unsigned begin = 0;
        unsigned end = 0;
        Wrap wrap;
        bool erases = false;
    };

    const clang::ASTContext& ast_;
    std::deque<Edit> edits_;
};

}  // namespace pdlb::kernel
