#include "kernel/coarsen/divergence.hpp"

#include <clang/Lex/Lexer.h>

#include <algorithm>

#include "kernel/guard/syntax.hpp"

namespace pdlb::kernel {
namespace {

/// A struct may hold one, and an image is like one.
bool takes_pointer(const clang::CallExpr& call) {
    return llvm::any_of(call.arguments(), [](const clang::Expr* argument) {
        return !argument->getType()->isArithmeticType() && !argument->getType()->isVectorType();
    });
}

bool may_store(const clang::Stmt& expression, const clang::ASTContext& ast) {
    if (const clang::Expr* target = changed_by(expression)) return path_of(*target, ast).variable == nullptr;
    const auto* call = llvm::dyn_cast<clang::CallExpr>(&expression);
    return call != nullptr && takes_pointer(*call);
}

template <class... Kinds>
bool has(const clang::Stmt* statement) {
    return contains(statement, [](const clang::Stmt& each) { return llvm::isa<Kinds...>(each); });
}

/// Whether its name has another meaning earlier in its declaration, as `k` has in `int i = k, k = 0`.
bool hides_earlier_name(const clang::VarDecl& variable, const clang::DeclStmt& declarations) {
    const clang::ASTContext& ast = variable.getASTContext();
    const auto before = clang::CharSourceRange::getCharRange(declarations.getBeginLoc(), variable.getLocation());
    // The expanded text has a space after each token.
    const std::string tokens =
        " " + clang::Lexer::getSourceText(before, ast.getSourceManager(), ast.getLangOpts()).str();
    const std::string name = variable.getNameAsString() + " ";
    return tokens.find(" " + name) != std::string::npos || tokens.find("\n" + name) != std::string::npos;
}

}  // namespace

const clang::VarDecl* variable_named(const clang::Stmt& expression) {
    const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(&expression);
    return name != nullptr ? llvm::dyn_cast<clang::VarDecl>(name->getDecl()) : nullptr;
}

const clang::Expr* changed_by(const clang::Stmt& expression) {
    const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&expression);
    if (binary != nullptr && binary->isAssignmentOp()) return binary->getLHS()->IgnoreParens();
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&expression);
    return unary != nullptr && unary->isIncrementDecrementOp() ? unary->getSubExpr()->IgnoreParens() : nullptr;
}

std::optional<unsigned> dimension_asked(const clang::Stmt& expression, std::string_view function,
                                        const clang::ASTContext& ast) {
    const auto* call = llvm::dyn_cast<clang::CallExpr>(&expression);
    const clang::FunctionDecl* callee = call != nullptr ? call->getDirectCallee() : nullptr;
    if (callee == nullptr || callee->getNameAsString() != function) return std::nullopt;
    const auto dimension = call->getNumArgs() == 1 ? call->getArg(0)->getIntegerConstantExpr(ast) : std::nullopt;
    if (!dimension || callee->isDefined()) throw Unguardable("it asks for a dimension that is not a constant");
    return unsigned(dimension->getZExtValue());
}

bool accesses_memory(const clang::Stmt& expression) {
    if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&expression)) return takes_pointer(*call);
    if (const auto* member = llvm::dyn_cast<clang::MemberExpr>(&expression)) return member->isArrow();
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&expression);
    return llvm::isa<clang::ArraySubscriptExpr>(expression) ||
           (unary != nullptr && unary->getOpcode() == clang::UO_Deref);
}

Divergence::Divergence(const clang::FunctionDecl& kernel, unsigned axis) : ast_(kernel.getASTContext()), axis_(axis) {
    if (has<clang::LabelStmt, clang::StmtExpr, clang::BlockExpr, clang::PredefinedExpr>(kernel.getBody()))
        throw Unguardable("it has a label, a block or an extension of C");
    // Only a plain number or pointer is shared, and only if nothing can reach it through an address.
    contains(kernel.getBody(), [&](const clang::Stmt& each) {
        const clang::Expr* object = addressed_by(each);
        const clang::VarDecl* variable = object != nullptr ? path_of(*object, ast_).variable : variable_named(each);
        if (variable == nullptr || !variable->hasLocalStorage()) return false;
        const clang::QualType type = variable->getType();
        if (object != nullptr || !(type->isScalarType() || type->isImageType() || type->isSamplerT()))
            variables_.insert(variable);
        return false;
    });
    for (std::size_t known = SIZE_MAX; std::exchange(known, variables_.size()) != variables_.size();) {
        repeated_.clear();
        agreed_.clear();
        has_stored_ = false;
        visit(kernel.getBody(), false);
    }
}

Divergence::Way Divergence::way_of(const clang::Stmt& statement) const {
    return repeated_.contains(&statement) ? Way::repeated : agreed_.contains(&statement) ? Way::agreed : Way::once;
}

bool Divergence::differs(const clang::Stmt* expression) const {
    return contains(expression, [&](const clang::Stmt& each) {
        const auto* declarations = llvm::dyn_cast<clang::DeclStmt>(&each);
        const auto is_own = [&](const clang::Decl* one) {
            return variables_.contains(llvm::dyn_cast<clang::VarDecl>(one));
        };
        // An address may be that of a compound literal, of which each work-item needs its own.
        return variables_.contains(variable_named(each)) || accesses_memory(each) || addressed_by(each) != nullptr ||
               dimension_asked(each, "get_global_id", ast_) == axis_ ||
               (declarations != nullptr && llvm::any_of(declarations->decls(), is_own));
    });
}

/// Whatever the statement assigns to is then each work-item's own.
void Divergence::repeat(const clang::Stmt& statement) {
    if (has<clang::ReturnStmt>(&statement)) throw Unguardable("its work-items return at different points");
    repeated_.insert(&statement);
    contains(&statement, [&](const clang::Stmt& each) {
        const clang::Expr* target = changed_by(each);
        if (const clang::VarDecl* variable = target != nullptr ? path_of(*target, ast_).variable : nullptr)
            variables_.insert(variable);
        has_stored_ = has_stored_ || may_store(each, ast_);
        return false;
    });
}

void Divergence::visit(const clang::Stmt* statement, bool is_in_loop) {
    if (statement == nullptr) return;
    if (const auto* block = llvm::dyn_cast<clang::CompoundStmt>(statement)) {
        for (const clang::Stmt* inner : block->body()) visit(inner, is_in_loop);
    } else if (const auto* attributed = llvm::dyn_cast<clang::AttributedStmt>(statement)) {
        visit(attributed->getSubStmt(), is_in_loop);
    } else if (const auto* declarations = llvm::dyn_cast<clang::DeclStmt>(statement)) {
        for (const clang::Decl* declaration : declarations->decls()) {
            const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
            if (variable == nullptr || !variable->hasLocalStorage()) throw Unguardable("it declares a type or a table");
            if (differs(variable->getInit()) || hides_earlier_name(*variable, *declarations))
                variables_.insert(variable);
        }
        if (differs(statement)) repeat(*statement);
    } else if (const auto* branch = llvm::dyn_cast<clang::IfStmt>(statement)) {
        if (differs(branch->getCond())) {
            const auto has_effect = [&](const clang::Stmt& each) { return changed_by(each) || may_store(each, ast_); };
            if (has_stored_ || is_in_loop || contains(branch->getCond(), has_effect)) return repeat(*statement);
            agreed_.insert(statement);
        }
        const bool had_stored = has_stored_;
        visit(branch->getThen(), is_in_loop);
        const bool then_stores = std::exchange(has_stored_, had_stored);
        visit(branch->getElse(), is_in_loop);
        has_stored_ = has_stored_ || then_stores;
    } else if (const auto* loop = llvm::dyn_cast<clang::ForStmt>(statement)) {
        if (differs(loop->getInit()) || differs(loop->getCond()) || differs(loop->getInc()) ||
            has<clang::BreakStmt, clang::ContinueStmt>(loop))
            return repeat(*statement);
        visit(loop->getBody(), true);
    } else if (llvm::isa<clang::Expr, clang::ReturnStmt, clang::NullStmt>(statement)) {
        if (differs(statement)) repeat(*statement);
    } else {
        repeat(*statement);
    }
}

}  // namespace pdlb::kernel
