#include "frontend/cc/compiler/memory_call.hpp"

#include <clang/Basic/SourceManager.h>
#include <fmt/core.h>

#include "frontend/cc/compiler/affine_expressions.hpp"
#include "frontend/cc/compiler/callees.hpp"

namespace pdlb::cc {
namespace {

MemoryCall::Side side_of(const Scope& scope, const clang::Expr& argument) {
    const clang::Expr* pointer = argument.IgnoreParens();
    while (const auto* cast = llvm::dyn_cast<clang::CastExpr>(pointer)) {
        if (!cast->getType()->isVoidPointerType() || !cast->getSubExpr()->getType()->isPointerType() ||
            cast->getCastKind() == clang::CK_LValueToRValue)
            break;
        pointer = cast->getSubExpr()->IgnoreParens();
    }
    const clang::QualType pointee = pointer->getType()->getPointeeType();
    if (pointee.isNull() || bytes_of(pointee, scope.ast) == 0)
        scope.refuse(argument, fmt::format("it copies or fills '{}', whose elements' size is not known",
                                           scope.spelling(argument)));
    return {pointer, scope.ast.getBaseElementType(pointee)};
}

}  // namespace

Place MemoryCall::Side::element_at(Place start, const isl::pw_aff& number, PlaceFinder& places,
                                   const clang::ASTContext& ast) const {
    isl::pw_aff rest = number;
    for (clang::QualType type = pointer->getType()->getPointeeType();;
         type = ast.getAsArrayType(type)->getElementType()) {
        const long each = bytes_of(type, ast) / bytes_of(element, ast);
        if (!start.is_path()) start = places.moved(start, Index(rest.scale_down(each).floor()), type);
        if (!type->isArrayType()) return start;
        if (!start.is_path()) rest = rest.mod(each);
        start = places.of_first_element(start, type, *pointer);
    }
}

std::optional<MemoryCall> MemoryCall::read(Scope& scope, const clang::Stmt& statement, const isl::set& where) {
    const auto* expression = llvm::dyn_cast<clang::Expr>(&statement);
    const auto* call =
        llvm::dyn_cast_or_null<clang::CallExpr>(expression != nullptr ? expression->IgnoreParenCasts() : nullptr);
    const clang::FunctionDecl* callee = call != nullptr ? call->getDirectCallee() : nullptr;
    if (callee == nullptr || callee->getBuiltinID() == 0 || call->getNumArgs() != 3) return std::nullopt;
    // Under _FORTIFY_SOURCE, the system's header wraps them.
    if (callee->isDefined() && !scope.ast.getSourceManager().isInSystemHeader(callee->getDefinition()->getLocation()))
        return std::nullopt;
    llvm::StringRef name = callee->getName();
    name.consume_front("__builtin_");
    if (name != "memcpy" && name != "memmove" && name != "memset") return std::nullopt;

    const Side to = side_of(scope, *call->getArg(0));
    const std::optional<Side> from = name != "memset" ? std::optional(side_of(scope, *call->getArg(1))) : std::nullopt;
    const long size = bytes_of(to.element, scope.ast);
    const std::optional<Index> index = index_of(scope, *call->getArg(2));
    const std::optional<isl::pw_aff> bytes = index ? index->affine(scope.nest.sizes) : std::nullopt;
    const auto changes_something = [](const clang::Expr* argument) { return has_effects(*argument); };
    if (!bytes || std::ranges::any_of(call->arguments(), changes_something))
        scope.refuse(*call,
                     fmt::format("the length of its '{}' is not affine, or an argument changes something", name.str()));
    const bool are_numbers = from && scalar_of(from->element, scope.ast) && scalar_of(to.element, scope.ast);
    if (from && !scope.ast.hasSameUnqualifiedType(from->element, to.element) &&
        !(are_numbers && bytes_of(from->element, scope.ast) == size))
        scope.refuse(*call, fmt::format("its '{}' copies between different types", name.str()));
    scope.require_no_wrap(index->wraps.unite(bytes->mod(size).ne_set(constant(0))), where);
    return MemoryCall{call, to, from, bytes->scale_down(size).floor().coalesce(), name == "memmove"};
}

isl::set MemoryCall::passes(const std::string& iterator) const {
    return parameter(iterator).ge_set(constant(0)).intersect(parameter(iterator).lt_set(count));
}

}  // namespace pdlb::cc
