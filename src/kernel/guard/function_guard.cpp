#include "kernel/guard/function_guard.hpp"

#include <clang/AST/Attr.h>
#include <clang/AST/Stmt.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "kernel/rewrite/wrapper.hpp"

namespace pdlb::kernel {
namespace {

bool is_pointer(const clang::ParmVarDecl* parameter) {
    return parameter->getType()->isPointerType();
}

bool may_read_memory(const clang::Stmt& statement) {
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&statement);
    const auto* member = llvm::dyn_cast<clang::MemberExpr>(&statement);
    return llvm::isa<clang::ArraySubscriptExpr>(statement) || own_callee(statement) != nullptr ||
           (unary != nullptr && unary->getOpcode() == clang::UO_Deref) || (member != nullptr && member->isArrow());
}

/// Most reads are a cast in Clang's tree, but `as_int(a[i])` and a few built-in operators take their lvalue as it is.
bool reads_its_operands(const clang::Stmt& statement) {
    if (const auto* cast = llvm::dyn_cast<clang::CastExpr>(&statement))
        return cast->getCastKind() == clang::CK_LValueToRValue ||
               cast->getCastKind() == clang::CK_LValueToRValueBitCast;
    return llvm::isa<clang::AsTypeExpr, clang::ConvertVectorExpr, clang::ShuffleVectorExpr>(statement);
}

/// Whether it steps a variable up or down to a limit, so that nothing in memory decides whether that moves.
bool is_counted(const clang::Stmt& statement) {
    const auto* loop = llvm::dyn_cast<clang::ForStmt>(&statement);
    if (loop == nullptr || loop->getCond() == nullptr || contains(loop->getInc(), may_read_memory)) return false;
    const auto is_stepped = [&](const clang::Stmt& tested) {
        const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(&tested);
        return name != nullptr && contains(loop->getInc(), [&](const clang::Stmt& each) {
                   const auto* other = llvm::dyn_cast<clang::DeclRefExpr>(&each);
                   return other != nullptr && other->getDecl() == name->getDecl();
               });
    };
    const auto is_counter = [&](const clang::Expr* side) {
        return !contains(side, may_read_memory) && contains(side, is_stepped);
    };
    const auto changes_step = [&](const clang::Stmt& each) {
        const auto* change = llvm::dyn_cast<clang::BinaryOperator>(&each);
        return change != nullptr && change->isAssignmentOp() && is_stepped(*change->getLHS()->IgnoreParens());
    };
    if (contains(loop->getBody(), changes_step)) return false;
    const auto* test = llvm::dyn_cast<clang::BinaryOperator>(loop->getCond()->IgnoreParenImpCasts());
    return test != nullptr && test->isRelationalOp() && (is_counter(test->getLHS()) || is_counter(test->getRHS()));
}

}  // namespace

std::string room_for(std::string_view name, std::size_t bytes) {
    return fmt::format("ulong {}[{}] __attribute__((aligned({})));", name, (bytes + 7) / 8,
                       std::clamp<std::size_t>(std::bit_ceil(bytes), 8, 128));
}

FunctionGuard::FunctionGuard(GuardContext& context, const clang::FunctionDecl& function, bool is_entry)
    : context_(context), ast_(context.ast), edits_(context.edits), function_(function), is_entry_(is_entry) {
    contains(function.getBody(), [&](const clang::Stmt& each) {
        const clang::Expr* lvalue = addressed_by(each);
        const auto* name = lvalue != nullptr ? llvm::dyn_cast<clang::DeclRefExpr>(lvalue->IgnoreParens()) : nullptr;
        if (name != nullptr) addressed_.insert(name->getDecl());
        return false;
    });
}

std::string FunctionGuard::added_parameters(const clang::FunctionDecl& function, bool is_entry) {
    std::string text = is_entry ? "" : "__private pdlb_state* pdlb_g";
    for (const clang::ParmVarDecl* parameter : llvm::make_filter_range(function.parameters(), is_pointer)) {
        text += fmt::format(fmt::runtime(is_entry ? "ulong pdlb_given_{}, " : ", __private pdlb_bounds* pdlb_given_{}"),
                            parameter->getFunctionScopeIndex());
    }
    if (is_entry) return text + "__global uint* pdlb_report";
    return function.getReturnType()->isPointerType() ? text + ", __private pdlb_bounds* pdlb_returned" : text;
}

std::string FunctionGuard::rewrite() {
    const std::string start = bind_parameters();
    visit(function_.getBody());
    context_.kernel.private_bytes += 2 * scratch_bytes_;  // A compiler may make one more copy of a struct that is read.
    return room_for("pdlb_scratch", scratch_bytes_) + declarations_ + start;
}

std::string FunctionGuard::bind_parameters() {
    std::string text;
    for (const clang::ParmVarDecl* parameter : llvm::make_filter_range(function_.parameters(), is_pointer)) {
        const std::string name = parameter->getNameAsString();
        const std::optional<std::string> shadow = shadow_of(parameter);
        std::string bounds = fmt::format("*pdlb_given_{}", parameter->getFunctionScopeIndex());
        if (is_entry_ && !name.empty()) {
            const clang::QualType element = parameter->getType()->getPointeeType();
            const bool is_wrapped = name.starts_with(wrapped_parameter_prefix);
            const std::uint32_t tag = context_.add_object(
                fmt::format("argument '{}'", is_wrapped ? name.substr(wrapped_parameter_prefix.size()) : name),
                is_wrapped ? 0 : size_of(element));
            bounds = fmt::format("PDLB_OBJECT({0}, {1} & ((1UL << {2}) - 1), (uint)({1} >> {2}) | {3}u)", name,
                                 bounds.substr(1), object_tag::size_bits, tag);
            if (context_.spaces_with_lookup.contains(space_of(element)))
                text += context_.registration(tag, space_of(element), bounds) + "; ";
        }
        if (shadow && !name.empty()) text += fmt::format("{} = {}; ", *shadow, bounds);
    }
    return text;
}

std::string FunctionGuard::declare(std::string_view type) {
    std::string name = fmt::format("pdlb_v{}", names_++);
    declarations_ += fmt::format(" {} {}{};", type, name, type == "pdlb_bounds" ? " = pdlb_object(0, 0, 0)" : "");
    return name;
}

std::size_t FunctionGuard::size_of(clang::QualType type) const {
    return type->isIncompleteType() ? 0 : std::size_t(ast_.getTypeSizeInChars(type).getQuantity());
}

void FunctionGuard::visit(const clang::Stmt* statement) {
    if (statement == nullptr || !visited_.insert(statement).second) return;
    if (llvm::isa<clang::UnaryExprOrTypeTraitExpr, clang::ConstantExpr, clang::OffsetOfExpr>(statement)) return;
    if (llvm::isa<clang::AsmStmt>(statement)) throw Unguardable("it has inline assembly");
    if (llvm::isa<clang::BlockExpr, clang::AtomicExpr, clang::GenericSelectionExpr, clang::ChooseExpr>(statement))
        throw Unguardable("it uses an extension of Clang's");
    if (const auto* declarations = llvm::dyn_cast<clang::DeclStmt>(statement)) return visit_declarations(*declarations);

    if (const clang::Expr* lvalue = addressed_by(*statement)) {
        register_address(*llvm::cast<clang::Expr>(statement), *lvalue);
    } else if (reads_its_operands(*statement)) {
        for (const clang::Stmt* child : statement->children()) {
            const auto& operand = *llvm::cast<clang::Expr>(child);
            if (operand.isLValue() && !operand.getType()->isArrayType()) guard_access(operand, false);
        }
    } else if (const auto* cast = llvm::dyn_cast<clang::CStyleCastExpr>(statement)) {
        if (cast->getType()->isVectorType()) enclose_operand(*cast->getSubExprAsWritten());
    } else if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(statement)) {
        if (binary->isAssignmentOp()) guard_access(*binary->getLHS(), true);
        const auto shadow = binary->getOpcode() == clang::BO_Assign ? shadow_of(*binary->getLHS()) : std::nullopt;
        if (shadow) capture(*binary->getRHS(), *shadow);
    } else if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(statement)) {
        if (unary->getOpcode() == clang::UO_Real || unary->getOpcode() == clang::UO_Imag)
            throw Unguardable("it uses an extension of Clang's");
        if (unary->isIncrementDecrementOp()) guard_access(*unary->getSubExpr(), true);
    } else if (const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(statement)) {
        used_at_once_.insert(element->getBase()->IgnoreParens());
    } else if (const auto* call = llvm::dyn_cast<clang::CallExpr>(statement)) {
        const clang::FunctionDecl* callee = own_callee(*call);
        callee != nullptr ? visit_own_call(*call, *callee) : guard_builtin(*call);
    } else if (const auto* exit = llvm::dyn_cast<clang::ReturnStmt>(statement)) {
        if (exit->getRetValue() != nullptr && function_.getReturnType()->isPointerType())
            capture(*exit->getRetValue(), "*pdlb_returned");
    } else if (const auto* jump = llvm::dyn_cast<clang::GotoStmt>(statement)) {
        visit_jump(*jump);
    } else if (llvm::isa<clang::ForStmt, clang::WhileStmt, clang::DoStmt>(statement)) {
        visit_loop(*statement);
    }
    for (const clang::Stmt* child : statement->children()) visit(child);
}

/// A guard starts with a parenthesis, and `(float4)(v).x` would be a component of the vector `(float4)(v)`. A `bool`
/// must not become such a literal at all, since only a cast makes -1 of it.
void FunctionGuard::enclose_operand(const clang::Expr& operand) {
    if (llvm::isa<clang::ExtVectorElementExpr, clang::MemberExpr, clang::ArraySubscriptExpr, clang::UnaryOperator,
                  clang::CallExpr>(operand))
        edits_.wrap(operand.getSourceRange(), operand.getType()->isBooleanType() ? "__extension__(" : "(", ")");
}

void FunctionGuard::visit_declarations(const clang::DeclStmt& statement) {
    for (const clang::Decl* declaration : statement.decls()) {
        const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
        if (const std::string entry = variable != nullptr ? context_.shared_registration(*variable) : "";
            !entry.empty())
            edits_.wrap(statement.getEndLoc(), "", entry);
        if (variable == nullptr || !variable->hasInit() || !variable->hasLocalStorage()) continue;
        if (const std::optional<std::string> shadow = shadow_of(variable)) {
            const auto* braces = llvm::dyn_cast<clang::InitListExpr>(variable->getInit());
            capture(braces != nullptr && braces->getNumInits() == 1 ? *braces->getInit(0) : *variable->getInit(),
                    *shadow);
        }
        visit(variable->getInit());
    }
}

/// A jump back makes a loop too.
void FunctionGuard::visit_jump(const clang::GotoStmt& jump) {
    const bool goes_back =
        ast_.getSourceManager().isBeforeInTranslationUnit(jump.getLabel()->getLocation(), jump.getGotoLoc());
    if (goes_back && !context_.synchronizes(function_.getBody()))
        edits_.wrap(jump.getSourceRange(), "do { if (PDLB_GOES_ON) ", "; } while (0)");
}

/// A loop that may wait for a value in memory ends once the work-item has strayed too often. One that has a barrier
/// cannot, since the other work-items would still wait there.
void FunctionGuard::visit_loop(const clang::Stmt& loop) {
    if (is_counted(loop) || context_.synchronizes(&loop)) return;
    const auto* counting = llvm::dyn_cast<clang::ForStmt>(&loop);
    const auto* testing = llvm::dyn_cast<clang::WhileStmt>(&loop);
    const clang::SourceLocation before_body = counting != nullptr  ? counting->getRParenLoc()
                                              : testing != nullptr ? testing->getRParenLoc()
                                                                   : loop.getBeginLoc();
    edits_.wrap(before_body, "", " if (!PDLB_GOES_ON) break; else");
}

void FunctionGuard::visit_own_call(const clang::CallExpr& call, const clang::FunctionDecl& callee) {
    if (call.getNumArgs() != callee.getNumParams())
        throw Unguardable("it calls a function with a variable argument list");
    std::string added = call.getNumArgs() > 0 ? ", pdlb_g" : "pdlb_g";
    for (const clang::ParmVarDecl* parameter : llvm::make_filter_range(callee.parameters(), is_pointer)) {
        const std::string bounds = declare("pdlb_bounds");
        capture(*call.getArg(parameter->getFunctionScopeIndex()), bounds, callee.hasAttr<clang::OverloadableAttr>());
        added += ", &" + bounds;
    }
    if (callee.getReturnType()->isPointerType()) added += ", &" + bounds_returned_by(call);
    edits_.wrap(call.getRParenLoc(), added, "");
}

}  // namespace pdlb::kernel
