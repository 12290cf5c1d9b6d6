#include "kernel/features/short_loops.hpp"

#include <clang/AST/ASTContext.h>
#include <clang/AST/Expr.h>
#include <clang/Basic/SourceManager.h>

namespace pdlb::kernel {
namespace {

/// Of the syntax tree. A compiler takes seconds to unroll much more.
constexpr std::size_t max_unrolled_nodes = 200;
constexpr std::size_t max_unrolled_loops = 4;

struct StatementContents {
    std::size_t nodes = 0;
    bool indexes = false;
    bool has_loop_or_call = false;
};

StatementContents collect_short_loops(const clang::Stmt* statement, bool has_pragma,
                                      const clang::SourceManager& sources, std::vector<std::size_t>& found) {
    if (statement == nullptr) return {};
    StatementContents all{1, llvm::isa<clang::ArraySubscriptExpr>(statement)};
    for (const clang::Stmt* child : statement->children()) {
        const StatementContents part =
            collect_short_loops(child, llvm::isa<clang::AttributedStmt>(statement), sources, found);
        all = {all.nodes + part.nodes, all.indexes || part.indexes, all.has_loop_or_call || part.has_loop_or_call};
    }
    const clang::SourceLocation start = statement->getBeginLoc();
    if (llvm::isa<clang::ForStmt>(statement) && !has_pragma && all.indexes && !all.has_loop_or_call &&
        all.nodes <= max_unrolled_nodes && start.isFileID() && sources.isWrittenInMainFile(start) &&
        found.size() < max_unrolled_loops)
        found.push_back(sources.getFileOffset(start));

    const auto* call = llvm::dyn_cast<clang::CallExpr>(statement);
    const bool calls_own_code =
        call != nullptr && (call->getDirectCallee() == nullptr || call->getDirectCallee()->hasBody());
    all.has_loop_or_call = all.has_loop_or_call || calls_own_code ||
                           llvm::isa<clang::ForStmt, clang::WhileStmt, clang::DoStmt, clang::LabelStmt>(statement);
    return all;
}

}  // namespace

std::vector<std::size_t> find_short_loops(const clang::FunctionDecl& kernel) {
    std::vector<std::size_t> found;
    collect_short_loops(kernel.getBody(), false, kernel.getASTContext().getSourceManager(), found);
    return found;
}

}  // namespace pdlb::kernel
