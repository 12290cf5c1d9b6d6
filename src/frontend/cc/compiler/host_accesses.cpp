#include "frontend/cc/compiler/host_accesses.hpp"

#include <clang/AST/Attr.h>
#include <clang/Basic/SourceManager.h>
#include <fmt/core.h>

#include <ranges>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/openmp.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"
#include "frontend/cc/polyhedral/time_limit.hpp"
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
        "getrusage exit abort __assert_fail perror omp_get_wtime rand random drand48 abs labs llabs __builtin_expect "
        "__builtin_inf __builtin_inff "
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

/// Whether to work out its address or value can neither fail nor need a touch.
bool uses_only_variables(const clang::Expr& expression) {
    return std::ranges::none_of(nodes_in<clang::Expr>(&expression), [](const clang::Expr* node) {
        const auto* cast = llvm::dyn_cast<clang::CastExpr>(node);
        const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(node);
        return llvm::isa<clang::CallExpr>(node) ||
               (cast != nullptr && cast->getCastKind() == clang::CK_LValueToRValue && variable_of(node) == nullptr) ||
               (binary != nullptr && (binary->getOpcode() == clang::BO_Div || binary->getOpcode() == clang::BO_Rem));
    });
}

/// Of the variable-length arrays in a type, also behind pointers.
std::vector<const clang::Expr*> size_expressions_of(clang::QualType type, const clang::ASTContext& ast) {
    std::vector<const clang::Expr*> sizes;
    while (type->isPointerType() || type->isArrayType()) {
        const clang::VariableArrayType* array = ast.getAsVariableArrayType(type);
        if (array != nullptr && array->getSizeExpr() != nullptr) sizes.push_back(array->getSizeExpr());
        type = type->isPointerType() ? type->getPointeeType() : ast.getAsArrayType(type)->getElementType();
    }
    return sizes;
}

bool holds_node(const clang::Stmt& outer, const clang::Expr* inner) {
    return std::ranges::count(nodes_in<clang::Expr>(&outer), inner) > 0;
}

/// Whether a call may change where an expression outside it points.
bool may_move(const clang::CallExpr& call, const clang::Expr& place, const std::set<const clang::VarDecl*>& addressed) {
    const clang::FunctionDecl* definition = definition_of(call);
    std::vector<const clang::Expr*> targets;
    for (const clang::Stmt* code :
         definition != nullptr ? code_run_by(definition->getBody()) : std::vector<const clang::Stmt*>{})
        std::ranges::copy(targets_in(code), std::back_inserter(targets));
    const bool is_unknown = definition == nullptr || HostAccesses::calls_unknown(*definition->getBody());
    return std::ranges::any_of(nodes_in<clang::CastExpr>(&place), [&](const clang::CastExpr* load) {
        const clang::VarDecl* variable = variable_of(load);
        if (load->getCastKind() != clang::CK_LValueToRValue ||
            (variable != nullptr && variable->hasLocalStorage() && !addressed.contains(variable)))
            return false;
        return is_unknown || std::ranges::any_of(targets, [&](const clang::Expr* target) {
                   const clang::QualType type = target->getType();
                   if (const clang::VarDecl* owner = owner_of(target)) {
                       if (owner->hasLocalStorage()) return false;
                       if (variable != nullptr) return owner->getCanonicalDecl() == variable->getCanonicalDecl();
                   }
                   const clang::QualType loaded = load->getType();
                   return type->isCharType() || !type->isScalarType() ||
                          (type->isPointerType() == loaded->isPointerType() &&
                           type->isFloatingType() == loaded->isFloatingType());
               });
    });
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

/// Empty if it cannot be repeated: it takes several lines, or may define a type.
std::string HostAccesses::text_of(const clang::Expr& expression) const {
    const unsigned begin = offset_of(expression.getBeginLoc(), ast_);
    const std::string text = file_.text.substr(begin, end_offset_of(expression, ast_) - begin);
    return text.find_first_of("\n{") == std::string::npos ? text : "";
}

void HostAccesses::check_time() const {
    if (processor_time() > file_.deadline) throw Unfit("no time is left");
}

bool HostAccesses::runs_only_body(const clang::FunctionDecl& definition) const {
    check_time();
    const auto has_plain_type = [&](const clang::ParmVarDecl* parameter) {
        return std::ranges::all_of(size_expressions_of(parameter->getOriginalType(), ast_),
                                   [](const clang::Expr* size) { return uses_only_variables(*size); });
    };
    // Another library's may run in its place, or for `inline` alone another file's.
    const bool is_replaceable =
        definition.isExternallyVisible() && (file_.is_for_shared_library || definition.isInlined());
    return !is_replaceable && std::ranges::all_of(definition.parameters(), has_plain_type);
}

bool HostAccesses::is_small_variable(const clang::Expr& place) const {
    const auto* member = llvm::dyn_cast<clang::MemberExpr>(place.IgnoreParens());
    const auto* address = member != nullptr && member->isArrow()
                              ? llvm::dyn_cast<clang::UnaryOperator>(member->getBase()->IgnoreParens())
                              : nullptr;
    const bool is_in_macro_form = address != nullptr && address->getOpcode() == clang::UO_AddrOf;  // `(&t)->tv_sec`
    const clang::VarDecl* owner = owner_of(is_in_macro_form ? address->getSubExpr() : &place);
    // The library cannot tell a thread's own variables from allocated memory.
    return owner != nullptr && !is_large(owner->getType(), ast_) && owner->getTLSKind() == clang::VarDecl::TLS_None &&
           !owner->hasAttr<clang::AliasAttr>();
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
        found.calls.push_back(&call);
        if (known->reads_anything) found.accesses.push_back({.expression = &call, .reads_anything = true});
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
    if (!is_new || !runs_only_body(definition) || !directives_inside(*definition.getBody(), ast_).empty())
        return known->second;
    if (file_.has_nest(*definition.getBody())) return known->second;  // It could start to hold arrays unseen.
    const Survey found = survey(*definition.getBody());
    if (!found.objection.empty() || !found.callees.empty()) return known->second;
    std::vector<const clang::VarDecl*> changed = addressed_in(definition.getBody());
    std::ranges::transform(targets_in(definition.getBody()), std::back_inserter(changed), owner_of);
    Helper made;
    for (const Access& access : found.accesses) {
        const auto* parameter = llvm::dyn_cast_or_null<clang::ParmVarDecl>(
            access.followed_bytes > 0 ? variable_of(access.expression) : pointer_followed_by(access.expression));
        const clang::QualType pointee =
            parameter != nullptr ? parameter->getType()->getPointeeType() : clang::QualType();
        if (!pointee.isNull() && !pointee->isIncompleteType() && std::ranges::count(changed, parameter) == 0 &&
            bytes_of(pointee, ast_) >= std::max(access.followed_bytes, 1L)) {
            made.follows[parameter->getFunctionScopeIndex()] |= access.is_write;
        } else if (access.is_write) {
            return known->second;
        } else {
            made.reads_anything = true;
        }
    }
    return known->second = made;
}

HostAccesses::Survey HostAccesses::survey(const clang::Stmt& root) {
    Survey found;
    std::vector<std::pair<const clang::Stmt*, bool>> waiting;
    // An element of an initialiser, as it is written, lacks the cast that reads it.
    const auto add_root = [&](const clang::Stmt* node, bool is_conditional) {
        const auto* value = llvm::dyn_cast<clang::Expr>(node);
        if (value != nullptr && value->isLValue() && !value->getType()->isArrayType())
            add_place(*value, false, is_conditional, found);
        waiting.emplace_back(node, is_conditional);
    };
    add_root(&root, false);
    while (!waiting.empty() && found.objection.empty()) {
        const auto [node, is_conditional] = waiting.back();
        waiting.pop_back();
        if (node == nullptr) continue;
        if (!is_plain(*node)) found.objection = "it has code that is not followed";
        if (llvm::isa<clang::UnaryExprOrTypeTraitExpr>(node)) continue;
        if (const auto* declaration = llvm::dyn_cast<clang::DeclStmt>(node)) {
            for (const clang::Expr* each : expressions_in(*declaration)) add_root(each, true);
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

HostAccesses::Effects HostAccesses::effects_of(const clang::Stmt& statement) {
    const Survey found = survey(statement);
    if (!found.objection.empty()) return {found.objection};
    if (!found.callees.empty()) return {fmt::format("it calls '{}'", found.callees.front()->getNameAsString())};
    if (std::ranges::any_of(found.accesses, &Access::is_write)) return {"it writes to memory, and is not a nest"};
    return {"", !found.accesses.empty()};
}

bool HostAccesses::calls_unknown(const clang::Stmt& code) {
    const auto is_unknown = [](const clang::CallExpr* call) {
        const clang::FunctionDecl* callee = call->getDirectCallee();
        return callee == nullptr || (definition_of(*call) == nullptr && !is_harmless(*call, *callee));
    };
    return std::ranges::any_of(code_run_by(&code), [&](const clang::Stmt* each) {
        return std::ranges::any_of(nodes_in<clang::CallExpr>(each), is_unknown);
    });
}

/// Empty if the address cannot be worked out ahead of its expression.
std::string HostAccesses::touch_for(const Access& access) const {
    if (access.reads_anything) return touch_of_all;
    const clang::Expr& expression = *access.expression;
    const std::string text = text_of(expression);
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&expression);
    const bool is_part_of_complex = unary != nullptr && unary->getOpcode() != clang::UO_Deref;
    const bool has_address =
        access.followed_bytes > 0 || (expression.isLValue() && expression.getObjectKind() == clang::OK_Ordinary &&
                                      !expression.getType()->isVariablyModifiedType() && !is_part_of_complex);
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

HostNeeds HostAccesses::needs_of(const clang::Expr& expression, const std::set<const clang::VarDecl*>& addressed) {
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
    if (targets_in(&expression).size() > last_changes || found.callees.size() > 1) return {too_involved};
    const clang::Expr* target = last_changes == 1 && root != nullptr ? target_of(*root) : nullptr;
    for (const Access& access : found.accesses | std::views::reverse) {
        needs.touches.push_back(touch_for(access));
        if (needs.touches.back().empty()) return {too_involved};
        for (const clang::CallExpr* call : found.calls) {
            if (holds_node(*call, access.expression) && (access.followed_bytes == 0 || found.calls.size() == 1))
                continue;
            check_time();
            if (!access.reads_anything && may_move(*call, *access.expression, addressed)) return {too_involved};
            if (!may_hold_(*call)) continue;
            if (access.reads_anything || target == nullptr || !target->getType()->isArithmeticType() ||
                !root->getRHS()->IgnoreImpCasts()->getType()->isArithmeticType() ||
                !holds_node(*target, access.expression) || holds_node(*target, call))
                return {too_involved};
            needs.late_touches.push_back(needs.touches.back());
        }
    }
    return needs;
}

}  // namespace pdlb::cc
