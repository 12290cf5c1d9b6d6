#include "kernel/phases/shared_memory.hpp"

#include <fmt/core.h>

#include "kernel/guard/syntax.hpp"

namespace pdlb::kernel {

std::string exposure_of(std::string_view variable) {
    return fmt::format(R"( __asm__ volatile("" : : "X"(&{}));)", variable);
}

bool expose_local_variables(const clang::Stmt& statement, Substitutions& text) {
    const auto* declarations = llvm::dyn_cast<clang::DeclStmt>(&statement);
    if (declarations == nullptr) return false;
    std::string exposures;
    for (const clang::Decl* declaration : declarations->decls()) {
        const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
        if (variable != nullptr && space_of(variable->getType()) == local_space)
            exposures += exposure_of(text.text_of(variable->getLocation()));
    }
    if (!exposures.empty()) text.replace(statement.getEndLoc(), ";" + exposures);
    return !exposures.empty();
}

bool drop_restrict(const clang::FunctionDecl& kernel, Substitutions& text) {
    bool has_dropped = false;
    for (const clang::ParmVarDecl* parameter : kernel.parameters()) {
        if (!parameter->getType().isRestrictQualified()) continue;
        auto [begin, end] = offsets_of(parameter->getSourceRange(), kernel.getASTContext());
        // Since the macros were expanded, a space has followed each token.
        while (begin < end) {
            const auto space = unsigned(text.original().find(' ', begin));
            const llvm::StringRef word = llvm::StringRef(text.original()).slice(begin, space).ltrim();
            if (word == "restrict" || word == "__restrict" || word == "__restrict__") {
                text.replace(unsigned(space - word.size()), space, "");
                has_dropped = true;
            }
            begin = space + 1;
        }
    }
    return has_dropped;
}

}  // namespace pdlb::kernel
