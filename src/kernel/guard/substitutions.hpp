#pragma once

#include <clang/AST/ASTContext.h>

#include <map>
#include <string>
#include <utility>

namespace pdlb::kernel {

/// A program's text, with some of its parts replaced. Throws Unguardable for tokens that lie within a macro.
class Substitutions {
public:
    explicit Substitutions(const clang::ASTContext& ast) : ast_(ast) {}

    /// It hides those that lie within it. `end` must be past `begin`.
    void replace(unsigned begin, unsigned end, std::string text) { replacements_[begin] = {end, std::move(text)}; }
    void replace(clang::SourceRange tokens, std::string text);

    std::string text_of(unsigned begin, unsigned end) const;
    std::string text_of(clang::SourceRange tokens) const;
    std::string text_of(const clang::Stmt* node) const {
        return node != nullptr ? text_of(node->getSourceRange()) : "";
    }
    std::string_view original() const;

private:
    const clang::ASTContext& ast_;
    std::map<unsigned, std::pair<unsigned, std::string>> replacements_;  // By their start, each with its end.
};

}  // namespace pdlb::kernel
