// How FunctionGuard finds the object that a pointer belongs to. Bounds are an expression of type pdlb_bounds, which
// holds just after the pointer has been evaluated.

#include <fmt/core.h>

#include "kernel/guard/function_guard.hpp"

namespace pdlb::kernel {
namespace {

AddressSpace space_pointed_to(const clang::Expr& pointer) {
    return space_of(pointer.getType()->getPointeeType());
}

}  // namespace

std::string FunctionGuard::bounds_of(const clang::Expr& pointer) {
    const clang::Expr& value = *pointer.IgnoreParens();
    if (value.isNullPointerConstant(context_.ast, clang::Expr::NPC_NeverValueDependent) != clang::Expr::NPCK_NotNull)
        return "pdlb_object(0, 0, 0)";
    if (const clang::Expr* lvalue = addressed_by(value)) return bounds_of_object(path_of(*lvalue, ast_), &value);
    if (const auto* cast = llvm::dyn_cast<clang::CastExpr>(&value)) return bounds_of_cast(*cast);
    if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&value); unary && unary->isIncrementDecrementOp())
        return bounds_stored_in(*unary->getSubExpr());
    if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&value)) {
        if (binary->isAssignmentOp()) return bounds_stored_in(*binary->getLHS());
        const bool is_left = !binary->isCommaOp() && binary->getLHS()->getType()->isPointerType();
        return bounds_of(is_left ? *binary->getLHS() : *binary->getRHS());
    }
    if (const auto* choice = llvm::dyn_cast<clang::ConditionalOperator>(&value)) {
        const std::string taken = declare("int");
        edits_.wrap(choice->getCond()->getSourceRange(), fmt::format("({} = !!(", taken), "))");
        const std::string first = bounds_of(*choice->getTrueExpr());
        return fmt::format("({} ? {} : {})", taken, first, bounds_of(*choice->getFalseExpr()));
    }
    if (own_callee(value) != nullptr) return bounds_returned_by(llvm::cast<clang::CallExpr>(value));
    return unknown_bounds(value);
}

std::string FunctionGuard::bounds_of_cast(const clang::CastExpr& cast) {
    const clang::Expr& operand = *cast.getSubExpr();
    if (cast.getCastKind() == clang::CK_LValueToRValue) return bounds_stored_in(operand);
    if (cast.getCastKind() == clang::CK_NullToPointer) return "pdlb_object(0, 0, 0)";
    if (!operand.getType()->isPointerType()) return unknown_bounds(cast);
    const AddressSpace from = space_pointed_to(operand);
    const AddressSpace to = space_pointed_to(cast);
    if (from == to || operand.isNullPointerConstant(context_.ast, clang::Expr::NPC_NeverValueDependent) != 0)
        return bounds_of(operand);

    // A cast to or from the generic space may change the address, so the bounds move with it.
    if (!context_.spaces_with_lookup.empty())
        throw Unguardable("it keeps pointers in memory, and also uses generic pointers");
    const std::string before = declare_pointer(from);
    const std::string after = declare_pointer(to);
    std::string bounds = declare("pdlb_bounds");
    TextEdits::Wrap& wrap = edits_.wrap(operand.getSourceRange());
    wrap.before = fmt::format("(({})({} = ({} void*)(", spelling_of(cast.getType(), ast_), before, keyword_of(from));
    wrap.after = fmt::format("), {0} = ({1} void*){2}, {3} = {4}, {3}.base += (size_t){0} - (size_t){2}, {0}))", after,
                             keyword_of(to), before, bounds, bounds_of(operand));
    return bounds;
}

/// `address` is the pointer that is made of the path's lvalue, if there is one.
std::string FunctionGuard::bounds_of_object(const AccessPath& path, const clang::Expr* address) {
    if (path.pointer != nullptr) return bounds_of(*path.pointer);
    if (path.variable != nullptr) return context_.bounds_of(*path.variable);

    // A literal, or an array in a function's result.
    const clang::Expr& whole = path.last_array != nullptr ? *path.last_array : *address;
    const AddressSpace space = space_pointed_to(whole);
    const std::string pointer = declare_pointer(space);
    edits_.wrap(whole.getSourceRange(),
                fmt::format("(({})({} = ({} void*)(", spelling_of(whole.getType(), ast_), pointer, keyword_of(space)),
                ")))");
    return fmt::format("PDLB_OBJECT({}, {}, {}u)", pointer, size_of(addressed_by(whole)->getType()),
                       context_.add_object("a literal", size_of(whole.getType()->getPointeeType())));
}

std::string FunctionGuard::bounds_stored_in(const clang::Expr& lvalue) {
    const std::optional<std::string> shadow = shadow_of(lvalue);
    return shadow ? *shadow : unknown_bounds(lvalue);
}

std::string FunctionGuard::unknown_bounds(const clang::Expr& pointer) {
    if (space_pointed_to(pointer) == generic_space) throw Unguardable("it keeps generic pointers in memory");
    context_.spaces_needing_lookup.insert(space_pointed_to(pointer));
    return "pdlb_object(0, 0, PDLB_UNKNOWN_TAG)";
}

const std::string& FunctionGuard::bounds_returned_by(const clang::CallExpr& call) {
    const auto [entry, is_new] = returned_.try_emplace(&call);
    if (is_new) entry->second = declare("pdlb_bounds");
    return entry->second;
}

/// Only a private pointer whose address is never taken has one, since nothing else can change that.
std::optional<std::string> FunctionGuard::shadow_of(const clang::Decl* variable) {
    const auto* pointer = llvm::dyn_cast<clang::VarDecl>(variable);
    if (pointer == nullptr || !pointer->getType()->isPointerType() || !pointer->hasLocalStorage() ||
        space_of(pointer->getType()) != private_space || addressed_.contains(pointer))
        return std::nullopt;
    const auto [entry, is_new] = shadows_.try_emplace(pointer);
    if (is_new) entry->second = declare("pdlb_bounds");
    return entry->second;
}

std::optional<std::string> FunctionGuard::shadow_of(const clang::Expr& lvalue) {
    const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(lvalue.IgnoreParens());
    return name != nullptr ? shadow_of(name->getDecl()) : std::nullopt;
}

/// Makes a pointer, which is about to be assigned or passed, leave its bounds in `target`. It becomes a pointer to void
/// unless it `keeps_type`.
void FunctionGuard::capture(const clang::Expr& pointer, const std::string& target, bool keeps_type) {
    TextEdits::Wrap& wrap = edits_.wrap(pointer.getSourceRange());
    const std::string bounds = bounds_of(pointer);
    if (bounds == target) return;
    const AddressSpace space = space_pointed_to(pointer);
    const std::string value = declare_pointer(space);
    wrap.before = fmt::format("({} = ({} void*)(", value, keyword_of(space));
    wrap.after = fmt::format("), {} = {}, {}{})", target, bounds,
                             keeps_type ? "(" + spelling_of(pointer.getType(), ast_) + ")" : "", value);
}

/// Where pointers are looked up by their addresses, each variable enters the table when its address is taken.
void FunctionGuard::register_address(const clang::Expr& address, const clang::Expr& lvalue) {
    const AddressSpace space = space_pointed_to(address);
    if (!context_.spaces_with_lookup.contains(space) || used_at_once_.contains(&address)) return;
    const AccessPath path = path_of(lvalue, ast_);
    if (path.pointer != nullptr) return;
    if (path.variable == nullptr) throw Unguardable("it keeps pointers in memory, and also points to a literal");
    edits_.wrap(
        address.getSourceRange(),
        "(" + context_.registration(context_.tag_of(*path.variable), space, context_.bounds_of(*path.variable)) + ", ",
        ")");
}

}  // namespace pdlb::kernel
