#include "frontend/cc/compiler/host_accesses.hpp"

#include <clang/AST/Attr.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Lex/Lexer.h>
#include <fmt/core.h>

#include <ranges>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/openmp.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"
#include "pdlb/nest.h"

namespace pdlb::cc {
namespace {

/// Whether it does nothing to memory but what its children, its casts and its assignments show.
bool is_plain(const clang::Stmt& node) {
    using namespace clang;
    if (const auto* cast = llvm::dyn_cast<CStyleCastExpr>(&node)) return !cast->getType()->isVariablyModifiedType();
    if (const auto* size = llvm::dyn_cast<UnaryExprOrTypeTraitExpr>(&node))
        return !size->getTypeOfArgument()->isVariablyModifiedType();
    if (const auto* literal = llvm::dyn_cast<CompoundLiteralExpr>(&node))
        return !literal->getType()->isVariablyModifiedType();
    if (const auto* declaration = llvm::dyn_cast<DeclStmt>(&node))
        return std::ranges::none_of(declaration->decls(),
                                    [](const Decl* each) { return each->hasAttr<CleanupAttr>(); });
    return llvm::isa<DeclRefExpr, IntegerLiteral, FloatingLiteral, CharacterLiteral, StringLiteral, PredefinedExpr,
                     ParenExpr, ImplicitCastExpr, UnaryOperator, BinaryOperator, ConditionalOperator,
                     ArraySubscriptExpr, MemberExpr, CallExpr, InitListExpr, ImplicitValueInitExpr, DesignatedInitExpr,
                     ConstantExpr, StmtExpr, CompoundStmt, NullStmt, IfStmt, ForStmt, WhileStmt, DoStmt, SwitchStmt,
                     SwitchCase, BreakStmt, ContinueStmt, ReturnStmt>(node);
}

/// Of the C library's, and using no memory of the program's but what its arguments point to.
bool is_harmless(const clang::CallExpr& call, const clang::FunctionDecl& callee) {
    static const std::set<std::string> names = names_in(
        "printf fprintf puts fputs putchar fflush __printf_chk __fprintf_chk clock time clock_gettime gettimeofday "
        "omp_get_wtime rand random drand48 abs labs llabs __builtin_expect __builtin_inf __builtin_inff "
        "__builtin_huge_val __builtin_huge_valf __builtin_nan __builtin_nanf");
    const clang::SourceManager& sources = callee.getASTContext().getSourceManager();
    const clang::FunctionDecl* definition = callee.getDefinition();
    if (definition != nullptr && !sources.isInSystemHeader(definition->getLocation())) return false;
    const bool is_builtin = callee.getBuiltinID() != 0;
    if (!is_builtin && !sources.isInSystemHeader(callee.getFirstDecl()->getLocation())) return false;
    const auto is_number = [](const clang::Expr* each) { return each->getType()->isArithmeticType(); };
    const auto is_floating = [](const clang::Expr* each) { return each->getType()->isFloatingType(); };
    return names.contains(callee.getNameAsString()) ||
           (is_builtin && std::ranges::all_of(call.arguments(), is_number) &&
            std::ranges::any_of(call.arguments(), is_floating));
}

bool is_stream(const clang::Expr& pointer) {
    const clang::RecordDecl* record = pointer.getType()->getPointeeType()->getAsRecordDecl();
    return record != nullptr && record->getNameAsString() == "_IO_FILE";
}

/// The pointer in `*p`, `p->a` or `(*p).a.b`.
const clang::VarDecl* pointer_followed_by(const clang::Expr* place) {
    place = place->IgnoreParens();
    if (const auto* member = llvm::dyn_cast<clang::MemberExpr>(place))
        return member->isArrow() ? variable_of(member->getBase()) : pointer_followed_by(member->getBase());
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(place);
    return unary != nullptr && unary->getOpcode() == clang::UO_Deref ? variable_of(unary->getSubExpr()) : nullptr;
}

bool holds_node(const clang::Stmt& outer, const clang::Expr* inner) {
    return std::ranges::count(nodes_in<clang::Expr>(&outer), inner) > 0;
}

void add_initialisers(const clang::Expr* value, std::vector<const clang::Expr*>& expressions) {
    if (const auto* designated = llvm::dyn_cast<clang::DesignatedInitExpr>(value))
        return add_initialisers(designated->getInit(), expressions);
    const auto* list = llvm::dyn_cast<clang::InitListExpr>(value->IgnoreImpCasts());
    if (list == nullptr) return expressions.push_back(value);
    for (const clang::Expr* each : (list->getSyntacticForm() != nullptr ? list->getSyntacticForm() : list)->inits())
        add_initialisers(each, expressions);
}

}  // namespace

bool is_large(clang::QualType type, const clang::ASTContext& ast) {
    const long bytes = type->isIncompleteType() || !type->isConstantSizeType() ? 0 : bytes_of(type, ast);
    const clang::RecordDecl* record = type->getAsRecordDecl();
    return bytes == 0 || bytes > PDLB_NEST_SMALL_BYTES || (record != nullptr && record->hasFlexibleArrayMember());
}

bool uses_only_variables(const clang::Expr& expression) {
    return std::ranges::none_of(nodes_in<clang::Expr>(&expression), [](const clang::Expr* node) {
        const auto* cast = llvm::dyn_cast<clang::CastExpr>(node);
        const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(node);
        return llvm::isa<clang::CallExpr>(node) ||
               (cast != nullptr && cast->getCastKind() == clang::CK_LValueToRValue && variable_of(node) == nullptr) ||
               (binary != nullptr && (binary->getOpcode() == clang::BO_Div || binary->getOpcode() == clang::BO_Rem));
    });
}

std::vector<const clang::Expr*> size_expressions_of(clang::QualType type, const clang::ASTContext& ast) {
    std::vector<const clang::Expr*> sizes;
    while (type->isPointerType() || type->isArrayType()) {
        const clang::VariableArrayType* array = ast.getAsVariableArrayType(type);
        if (array != nullptr && array->getSizeExpr() != nullptr) sizes.push_back(array->getSizeExpr());
        type = type->isPointerType() ? type->getPointeeType() : ast.getAsArrayType(type)->getElementType();
    }
    return sizes;
}

std::vector<const clang::Expr*> expressions_in(const clang::DeclStmt& declaration) {
    std::vector<const clang::Expr*> expressions;
    for (const clang::Decl* declared : declaration.decls()) {
        const auto* variable = llvm::dyn_cast<clang::VarDecl>(declared);
        const auto* name = llvm::dyn_cast<clang::TypedefNameDecl>(declared);
        if (variable == nullptr && name == nullptr) continue;
        const clang::QualType type = variable != nullptr ? variable->getType() : name->getUnderlyingType();
        for (const clang::Expr* size : size_expressions_of(type, declared->getASTContext())) {
            // Any other belongs to an earlier declaration.
            if (declaration.getBeginLoc() < size->getBeginLoc()) expressions.push_back(size);
        }
        if (variable != nullptr && variable->hasLocalStorage() && variable->hasInit())
            add_initialisers(variable->getInit(), expressions);
    }
    return expressions;
}

std::string HostAccesses::text_of(const clang::Expr& expression) const {
    const unsigned begin = offset_of(expression.getBeginLoc(), ast_);
    const unsigned end =
        offset_of(expression.getEndLoc(), ast_) +
        clang::Lexer::MeasureTokenLength(expression.getEndLoc(), ast_.getSourceManager(), ast_.getLangOpts());
    const std::string text = text_.substr(begin, end - begin);
    return text.find('\n') == std::string::npos ? text : "";
}

bool HostAccesses::is_small_variable(const clang::Expr& place) const {
    const clang::VarDecl* owner = owner_of(&place);
    return owner != nullptr && !is_large(owner->getType(), ast_) && !owner->hasAttr<clang::AliasAttr>();
}

bool HostAccesses::points_to_small(const clang::Expr& pointer) const {
    const clang::Expr* bare = pointer.IgnoreParenCasts();
    if (llvm::isa<clang::StringLiteral, clang::PredefinedExpr, clang::IntegerLiteral>(bare)) return true;
    if (const auto* choice = llvm::dyn_cast<clang::ConditionalOperator>(bare))
        return points_to_small(*choice->getTrueExpr()) && points_to_small(*choice->getFalseExpr());
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(bare);
    if (unary != nullptr && unary->getOpcode() == clang::UO_AddrOf) return is_small_variable(*unary->getSubExpr());
    return bare->getType()->isArrayType() && is_small_variable(*bare);
}

void HostAccesses::add_place(const clang::Expr& place, bool is_write, bool is_conditional, Survey& found) const {
    // Another thread may be told by it that the arrays are ready.
    if (place.getType().isVolatileQualified() || place.getType()->isAtomicType())
        found.objection = "it uses something volatile or atomic";
    if (is_small_variable(place) || llvm::isa<clang::CompoundLiteralExpr>(place.IgnoreParens())) return;
    found.accesses.push_back({place.IgnoreParens(), 0, is_write, is_conditional});
}

void HostAccesses::add_call(const clang::CallExpr& call, bool is_conditional, Survey& found) {
    const clang::FunctionDecl* callee = call.getDirectCallee();
    const clang::FunctionDecl* definition = definition_of(call);
    if (callee == nullptr) {
        found.objection = "it calls through a pointer";
    } else if (is_harmless(call, *callee)) {
        for (const clang::Expr* argument : call.arguments()) {
            if (!argument->getType()->isPointerType() || is_stream(*argument)) continue;
            if (!points_to_small(*argument))
                found.objection = fmt::format("it gives a pointer to '{}'", callee->getNameAsString());
            if (!argument->getType()->getPointeeType()->isCharType() || !addressed_in(argument).empty())
                found.calls.push_back(&call);
        }
    } else if (may_hold_(call)) {
        found.calls.push_back(&call);
        found.callees.push_back(definition);
    } else if (const auto known = definition != nullptr ? helper(*definition) : std::nullopt) {
        if (!is_numeric(*definition)) found.calls.push_back(&call);
        for (const auto& [position, is_write] : known->follows) {
            const long bytes = bytes_of(definition->getParamDecl(position)->getType()->getPointeeType(), ast_);
            if (!points_to_small(*call.getArg(position)))
                found.accesses.push_back({call.getArg(position), bytes, is_write, is_conditional});
        }
    } else {
        found.objection = fmt::format("it calls '{}'", callee->getNameAsString());
    }
}

const std::optional<HostAccesses::Helper>& HostAccesses::helper(const clang::FunctionDecl& definition) {
    const auto [known, is_new] = helpers_.try_emplace(&definition);  // A recursive call finds none.
    if (!is_new || !directives_inside(*definition.getBody(), ast_).empty()) return known->second;
    const Survey found = survey(*definition.getBody());
    if (!found.objection.empty() || !found.callees.empty()) return known->second;
    Helper made;
    for (const Access& access : found.accesses) {
        const auto* parameter = llvm::dyn_cast_or_null<clang::ParmVarDecl>(
            access.followed_bytes > 0 ? variable_of(access.expression) : pointer_followed_by(access.expression));
        if (parameter == nullptr || changes_in(*definition.getBody(), parameter) > 0) return known->second;
        const clang::QualType pointee = parameter->getType()->getPointeeType();
        if (pointee.isNull() || pointee->isIncompleteType() ||
            bytes_of(pointee, ast_) < std::max(access.followed_bytes, 1L))
            return known->second;
        made.follows[parameter->getFunctionScopeIndex()] |= access.is_write;
    }
    return known->second = made;
}

HostAccesses::Survey HostAccesses::survey(const clang::Stmt& root) {
    Survey found;
    std::vector<std::pair<const clang::Stmt*, bool>> waiting{{&root, false}};
    while (!waiting.empty() && found.objection.empty()) {
        const auto [node, is_conditional] = waiting.back();
        waiting.pop_back();
        if (node == nullptr) continue;
        if (!is_plain(*node)) found.objection = "it has code that is not followed";
        if (llvm::isa<clang::UnaryExprOrTypeTraitExpr>(node)) continue;
        if (const auto* declaration = llvm::dyn_cast<clang::DeclStmt>(node)) {
            for (const clang::Expr* each : expressions_in(*declaration)) waiting.emplace_back(each, true);
            continue;
        }
        const auto* cast = llvm::dyn_cast<clang::CastExpr>(node);
        if (cast != nullptr && cast->getCastKind() == clang::CK_LValueToRValue)
            add_place(*cast->getSubExpr(), false, is_conditional, found);
        if (const clang::Expr* target = target_of(*node)) add_place(*target, true, is_conditional, found);
        if (const auto* call = llvm::dyn_cast<clang::CallExpr>(node)) add_call(*call, is_conditional, found);
        const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(node);
        const bool branches =
            llvm::isa<clang::ConditionalOperator>(node) || (binary != nullptr && binary->isLogicalOp());
        for (const clang::Stmt* child : node->children())
            waiting.emplace_back(child, is_conditional || (branches && child != *node->child_begin()));
    }
    return found;
}

std::string HostAccesses::objection_to(const clang::Stmt& statement) {
    const Survey found = survey(statement);
    if (!found.objection.empty() || (found.accesses.empty() && found.callees.empty())) return found.objection;
    return "it uses arrays on the host";
}

/// Empty if the address cannot be worked out ahead of its expression.
std::string HostAccesses::touch_for(const Access& access) const {
    const clang::Expr& expression = *access.expression;
    const std::string text = text_of(expression);
    const bool has_address =
        access.followed_bytes > 0 || (expression.isLValue() && expression.getObjectKind() == clang::OK_Ordinary &&
                                      !expression.getType()->isVariablyModifiedType());
    const auto is_register = [](const clang::DeclRefExpr* name) {
        const clang::VarDecl* variable = variable_of(name);
        return variable != nullptr && variable->getStorageClass() == clang::SC_Register &&
               !variable->getType()->isIntegerType() && !variable->getType()->isPointerType();
    };
    if (text.empty() || !has_address || !nodes_in<clang::CallExpr>(&expression).empty() ||
        !targets_in(&expression).empty() || (access.is_conditional && !uses_only_variables(expression)) ||
        std::ranges::any_of(nodes_in<clang::DeclRefExpr>(&expression), is_register))
        return "";
    return access.followed_bytes > 0
               ? fmt::format("pdlb_nest_touch({}, {}, {:d})", text, access.followed_bytes, access.is_write)
               : fmt::format("pdlb_nest_touch(&({0}), sizeof({0}), {1:d})", text, access.is_write);
}

HostNeeds HostAccesses::needs_of(const clang::Expr& expression,
                                 const std::function<bool(const clang::VarDecl&)>& is_steady) {
    const Survey found = survey(expression);
    const bool has_statements = !nodes_in<clang::StmtExpr>(&expression).empty();
    if (!found.objection.empty()) return {found.objection};
    if (has_statements && (!found.accesses.empty() || !nodes_in<clang::ReturnStmt>(&expression).empty()))
        return {"it has statements inside an expression"};
    HostNeeds needs{.callees = found.callees};
    if (found.accesses.empty()) return needs;

    // Each touch must name the memory that is then used, and no nest may take that in between.
    constexpr const char* too_involved = "it uses an array among other effects; give that a statement of its own";
    const auto* root = llvm::dyn_cast<clang::BinaryOperator>(expression.IgnoreParenImpCasts());
    std::size_t last_changes = root == nullptr && target_of(*expression.IgnoreParenImpCasts()) != nullptr ? 1 : 0;
    for (const auto* link = root; link != nullptr && link->isAssignmentOp(); ++last_changes)
        link = llvm::dyn_cast<clang::BinaryOperator>(link->getRHS()->IgnoreParenImpCasts());
    if (targets_in(&expression).size() > last_changes || found.calls.size() > 1) return {too_involved};
    const auto is_steady_name = [&](const clang::DeclRefExpr* name) {
        return variable_of(name) == nullptr || is_steady(*variable_of(name));
    };
    for (const Access& access : found.accesses | std::views::reverse) {
        const std::string touch = touch_for(access);
        if (touch.empty()) return {too_involved};
        if (found.calls.empty() || holds_node(*found.calls.front(), access.expression)) {
            needs.touches.push_back(touch);
        } else if (last_changes == 1 && root != nullptr && root->getOpcode() == clang::BO_Assign &&
                   target_of(*root) == access.expression && root->getType()->isArithmeticType() &&
                   uses_only_variables(*access.expression) &&
                   std::ranges::all_of(nodes_in<clang::DeclRefExpr>(access.expression), is_steady_name)) {
            needs.late_touch = touch;
        } else {
            return {too_involved};
        }
    }
    return needs;
}

}  // namespace pdlb::cc
