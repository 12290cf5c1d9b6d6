#include "kernel/features/struct_copies.hpp"

#include <clang/AST/ASTContext.h>
#include <clang/Basic/SourceManager.h>
#include <fmt/core.h>

#include <ranges>

namespace pdlb::kernel {

std::vector<StructParameter> find_struct_parameters(const clang::FunctionDecl& kernel) {
    const clang::SourceManager& sources = kernel.getASTContext().getSourceManager();
    const auto is_written = [&](clang::SourceLocation at) { return at.isFileID() && sources.isWrittenInMainFile(at); };
    const clang::SourceLocation brace = kernel.getBody()->getBeginLoc();
    std::vector<StructParameter> found;
    for (const clang::ParmVarDecl* parameter : kernel.parameters()) {
        if (!parameter->getType()->isRecordType()) continue;
        if (!is_written(parameter->getLocation()) || !is_written(brace)) {
            found.push_back({.position = parameter->getFunctionScopeIndex(), .is_in_macro = true});
            continue;
        }
        found.push_back({parameter->getFunctionScopeIndex(), sources.getFileOffset(parameter->getLocation()),
                         sources.getFileOffset(brace) + std::size_t{1}});
    }
    return found;
}

void add_copy(const StructParameter& place, const Parameter& parameter, Insertions& insertions) {
    insertions[place.name] = copied_struct_prefix;
    insertions[place.in_body] +=
        fmt::format(" {} = {}{};", parameter.declaration, copied_struct_prefix, parameter.name);
}

std::string with_insertions(std::string text, const Insertions& insertions) {
    for (const auto& [offset, inserted] : std::views::reverse(insertions)) text.insert(offset, inserted);
    return text;
}

}  // namespace pdlb::kernel
