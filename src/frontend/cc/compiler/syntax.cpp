#include "frontend/cc/compiler/syntax.hpp"

#include <clang/Basic/SourceManager.h>

#include <algorithm>

namespace pdlb::cc {

std::vector<const clang::Stmt*> statements_in(const clang::Stmt* body) {
    if (const auto* block = llvm::dyn_cast_or_null<clang::CompoundStmt>(body))
        return {block->body_begin(), block->body_end()};
    return body != nullptr ? std::vector{body} : std::vector<const clang::Stmt*>{};
}

bool is_loop(const clang::Stmt& statement) {
    return llvm::isa<clang::ForStmt, clang::WhileStmt, clang::DoStmt>(statement);
}

const clang::Stmt* body_of(const clang::Stmt& loop) {
    if (const auto* counted = llvm::dyn_cast<clang::ForStmt>(&loop)) return counted->getBody();
    const auto* tested_last = llvm::dyn_cast<clang::DoStmt>(&loop);
    return tested_last != nullptr ? tested_last->getBody() : llvm::cast<clang::WhileStmt>(loop).getBody();
}

bool jumps_out(const clang::Stmt* statement, clang::Stmt::StmtClass kind) {
    if (statement == nullptr || is_loop(*statement) || llvm::isa<clang::Expr>(statement)) return false;
    if (kind == clang::Stmt::BreakStmtClass && llvm::isa<clang::SwitchStmt>(statement)) return false;
    const auto children = statement->children();
    return statement->getStmtClass() == kind ||
           std::any_of(children.begin(), children.end(),
                       [&](const clang::Stmt* child) { return jumps_out(child, kind); });
}

bool has_default(const clang::SwitchStmt& selection) {
    const clang::SwitchCase* label = selection.getSwitchCaseList();
    while (label != nullptr && !llvm::isa<clang::DefaultStmt>(label)) label = label->getNextSwitchCase();
    return label != nullptr;
}

const clang::Expr* returned_by(const clang::Stmt* statement) {
    const std::vector<const clang::Stmt*> inside = statements_in(statement);
    const auto* only = inside.size() == 1 ? llvm::dyn_cast<clang::ReturnStmt>(inside[0]) : nullptr;
    return only != nullptr ? only->getRetValue() : nullptr;
}

std::optional<Alternatives> alternatives_in(const clang::Stmt& node) {
    if (const auto* value = llvm::dyn_cast<clang::Expr>(&node)) {
        const auto* choice = llvm::dyn_cast<clang::ConditionalOperator>(value->IgnoreParenImpCasts());
        if (choice == nullptr) return std::nullopt;
        return Alternatives{choice->getCond(), choice->getTrueExpr(), choice->getFalseExpr()};
    }
    if (const clang::Expr* value = returned_by(&node)) return alternatives_in(*value);
    const std::vector<const clang::Stmt*> body = statements_in(&node);
    const auto* choice = body.empty() ? nullptr : llvm::dyn_cast<clang::IfStmt>(body[0]);
    if (choice == nullptr || body.size() != (choice->getElse() != nullptr ? 1U : 2U)) return std::nullopt;
    const Alternatives found{choice->getCond(), returned_by(choice->getThen()),
                             returned_by(body.size() == 1 ? choice->getElse() : body[1])};
    return found.yes != nullptr && found.no != nullptr ? std::optional(found) : std::nullopt;
}

const clang::VarDecl* variable_of(const clang::Expr* expression) {
    const auto* name =
        llvm::dyn_cast_or_null<clang::DeclRefExpr>(expression != nullptr ? expression->IgnoreParenImpCasts() : nullptr);
    const auto* variable = name != nullptr ? llvm::dyn_cast<clang::VarDecl>(name->getDecl()) : nullptr;
    return variable != nullptr ? variable->getCanonicalDecl() : nullptr;
}

const clang::Expr* target_of(const clang::Stmt& node) {
    if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&node)) {
        return binary->isAssignmentOp() ? binary->getLHS()->IgnoreParens() : nullptr;
    }
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&node);
    return unary != nullptr && unary->isIncrementDecrementOp() ? unary->getSubExpr()->IgnoreParens() : nullptr;
}

std::pair<const clang::VarDecl*, const clang::Expr*> setting_in(const clang::Stmt* statement) {
    if (const auto* declaration = llvm::dyn_cast_or_null<clang::DeclStmt>(statement);
        declaration != nullptr && declaration->isSingleDecl()) {
        const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration->getSingleDecl());
        return {variable, variable != nullptr ? variable->getInit() : nullptr};
    }
    const auto* assignment = llvm::dyn_cast_or_null<clang::BinaryOperator>(statement);
    if (assignment == nullptr || assignment->getOpcode() != clang::BO_Assign) return {};
    return {variable_of(assignment->getLHS()), assignment->getRHS()};
}

std::vector<const clang::Expr*> targets_in(const clang::Stmt* root) {
    std::vector<const clang::Expr*> targets;
    for (const clang::Expr* node : nodes_in<clang::Expr>(root)) {
        if (const clang::Expr* target = target_of(*node)) targets.push_back(target);
    }
    return targets;
}

long changes_in(const clang::Stmt& node, const clang::VarDecl* variable) {
    return std::ranges::count(targets_in(&node), variable, variable_of);
}

const clang::VarDecl* root_of_path(const clang::Expr* expression) {
    while (const auto* member = llvm::dyn_cast<clang::MemberExpr>(expression->IgnoreParenImpCasts()))
        expression = member->getBase();
    return variable_of(expression);
}

std::optional<Scalar> scalar_of(clang::QualType type, const clang::ASTContext& ast) {
    using enum Scalar;
    if (type.isVolatileQualified()) return std::nullopt;
    if (type->isSpecificBuiltinType(clang::BuiltinType::Double)) return f64;
    if (type->isSpecificBuiltinType(clang::BuiltinType::Float)) return f32;
    if (!type->isIntegerType() || type->isBitIntType()) return std::nullopt;
    const auto candidates =
        type->isSignedIntegerOrEnumerationType() ? std::vector{i8, i16, i32, i64} : std::vector{u8, u16, u32, u64};
    const auto found = std::ranges::find(candidates, std::size_t(ast.getTypeSizeInChars(type).getQuantity()), size_of);
    return found != candidates.end() ? std::optional(*found) : std::nullopt;
}

std::string spelling_of(const clang::Stmt& node, const clang::ASTContext& ast) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    node.printPretty(stream, nullptr, ast.getPrintingPolicy());
    return text;
}

unsigned line_of(const clang::Stmt& node, const clang::ASTContext& ast) {
    return ast.getSourceManager().getPresumedLineNumber(node.getBeginLoc());
}

unsigned offset_of(clang::SourceLocation location, const clang::ASTContext& ast) {
    return ast.getSourceManager().getDecomposedExpansionLoc(location).second;
}

}  // namespace pdlb::cc
