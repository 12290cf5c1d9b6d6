#include "frontend/cc/compiler/syntax.hpp"

#include <clang/Basic/SourceManager.h>
#include <clang/Lex/Lexer.h>

#include <algorithm>

namespace pdlb::cc {

const clang::Stmt* unlabelled(const clang::Stmt* statement) {
    const auto* label = llvm::dyn_cast_or_null<clang::LabelStmt>(statement);
    return label != nullptr && !label->getDecl()->isUsed() ? unlabelled(label->getSubStmt()) : statement;
}

std::vector<const clang::Stmt*> statements_in(const clang::Stmt* body) {
    if (body == nullptr) return {};
    const auto* block = llvm::dyn_cast<clang::CompoundStmt>(unlabelled(body));
    if (block == nullptr) return {unlabelled(body)};
    std::vector<const clang::Stmt*> statements;
    std::ranges::transform(block->body(), std::back_inserter(statements), unlabelled);
    return statements;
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

std::vector<const clang::Stmt*> comma_parts(const clang::Stmt* statement) {
    if (statement == nullptr) return {};
    const auto* expression = llvm::dyn_cast<clang::Expr>(statement);
    if (expression == nullptr) return {statement};
    const auto* comma = llvm::dyn_cast<clang::BinaryOperator>(expression->IgnoreParens());
    if (comma == nullptr || !comma->isCommaOp()) return {expression->IgnoreParens()};
    std::vector<const clang::Stmt*> parts = comma_parts(comma->getLHS());
    std::ranges::copy(comma_parts(comma->getRHS()), std::back_inserter(parts));
    return parts;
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

const clang::VarDecl* owner_of(const clang::Expr* place) {
    for (;;) {
        place = place->IgnoreParenImpCasts();
        const auto* member = llvm::dyn_cast<clang::MemberExpr>(place);
        const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(place);
        if (member != nullptr && !member->isArrow()) {
            place = member->getBase();
        } else if (element != nullptr && element->getBase()->IgnoreParenImpCasts()->getType()->isArrayType()) {
            place = element->getBase();
        } else {
            return variable_of(place);
        }
    }
}

std::vector<const clang::VarDecl*> addressed_in(const clang::Stmt* root) {
    std::vector<const clang::VarDecl*> variables;
    for (const auto* unary : nodes_in<clang::UnaryOperator>(root)) {
        if (unary->getOpcode() == clang::UO_AddrOf) variables.push_back(owner_of(unary->getSubExpr()));
    }
    return variables;
}

std::vector<const clang::VarDecl*> declared_in(const clang::Stmt* root) {
    std::vector<const clang::VarDecl*> variables;
    for (const auto* declarations : nodes_in<clang::DeclStmt>(root)) {
        for (const clang::Decl* each : declarations->decls()) {
            if (const auto* variable = llvm::dyn_cast<clang::VarDecl>(each)) variables.push_back(variable);
        }
    }
    return variables;
}

bool is_null(const clang::Expr& pointer, clang::ASTContext& ast) {
    return pointer.IgnoreParenCasts()->isNullPointerConstant(ast, clang::Expr::NPC_NeverValueDependent) !=
           clang::Expr::NPCK_NotNull;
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

long extent_of(clang::QualType array, const clang::ASTContext& ast) {
    if (const auto* fixed = ast.getAsConstantArrayType(array)) return fixed->getSize().getSExtValue();
    const auto* variable = ast.getAsVariableArrayType(array);
    clang::Expr::EvalResult size;
    const bool is_constant =
        variable != nullptr && variable->getSizeExpr() != nullptr && variable->getSizeExpr()->EvaluateAsInt(size, ast);
    return is_constant ? std::max(size.Val.getInt().getExtValue(), 0L) : 0;
}

long bytes_of(clang::QualType type, const clang::ASTContext& ast) {
    if (const clang::ArrayType* array = ast.getAsArrayType(type))
        return extent_of(type, ast) * bytes_of(array->getElementType(), ast);
    return type->isIncompleteType() ? 0 : ast.getTypeSizeInChars(type).getQuantity();
}

long sizeof_value(const clang::Expr& expression, const clang::ASTContext& ast) {
    const auto* size = llvm::dyn_cast<clang::UnaryExprOrTypeTraitExpr>(&expression);
    const bool is_of_variable = size != nullptr && size->getKind() == clang::UETT_SizeOf && !size->isArgumentType() &&
                                variable_of(size->getArgumentExpr()) != nullptr;
    return is_of_variable ? bytes_of(size->getTypeOfArgument(), ast) : 0;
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

unsigned end_offset_of(const clang::Stmt& node, const clang::ASTContext& ast) {
    return offset_of(node.getEndLoc(), ast) +
           clang::Lexer::MeasureTokenLength(node.getEndLoc(), ast.getSourceManager(), ast.getLangOpts());
}

}  // namespace pdlb::cc
