#include "kernel/phases/shared_memory.hpp"

#include <fmt/core.h>

#include "kernel/guard/syntax.hpp"

namespace pdlb::kernel {

// An empty `asm` would do too, but PoCL 4 to 6 crash on one.
std::string exposure_of(std::string_view variable) {
    return fmt::format(" pdlb_address = (unsigned long)&{};", variable);
}

void expose_local_variables(const clang::DeclStmt& statement, Substitutions& text) {
    std::string exposures;
    for (const clang::Decl* declaration : statement.decls()) {
        const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
        if (variable != nullptr && space_of(variable->getType()) == local_space)
            exposures += exposure_of(text.text_of(variable->getLocation()));
    }
    if (!exposures.empty()) text.replace(statement.getEndLoc(), ";" + exposures);
}

void drop_restrict(const clang::FunctionDecl& kernel, Substitutions& text) {
    for (const clang::ParmVarDecl* parameter : kernel.parameters()) {
        if (!parameter->getType().isRestrictQualified()) continue;
        auto [begin, end] = offsets_of(parameter->getSourceRange(), kernel.getASTContext());
        // Since the macros were expanded, a space has followed each token.
        while (begin < end) {
            const auto space = unsigned(text.original().find(' ', begin));
            const llvm::StringRef word = llvm::StringRef(text.original()).slice(begin, space).ltrim();
            if (word == "restrict" || word == "__restrict" || word == "__restrict__")
                text.replace(unsigned(space - word.size()), space, "");
            begin = space + 1;
        }
    }
}

}  // namespace pdlb::kernel
