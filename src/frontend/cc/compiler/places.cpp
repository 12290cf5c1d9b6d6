#include "frontend/cc/compiler/places.hpp"

#include <fmt/core.h>

#include "frontend/cc/compiler/affine_expressions.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {

void PlaceFinder::refuse(const clang::Expr& expression) const {
    scope_.refuse(expression, fmt::format("it is not known where '{}' lies", scope_.spelling(expression)));
}

Place PlaceFinder::moved(Place place, const clang::Expr& offset, long direction, clang::QualType element) {
    Place::Subscript& last = place.subscripts.back();
    const std::optional<Index> index = index_of(scope_, offset);
    if (index && last.index) {
        const long scale = place.struct_bytes > 0 ? scope_.ast.getTypeSizeInChars(element).getQuantity() : 1;
        last.index = last.index->plus(index->times(direction * scale));
        return place;
    }
    const bool is_at_start = last.index && last.index->text(always()) == "0";
    if (!value_text_ || !is_at_start || direction < 0 || last.extent == 0 || place.struct_bytes > 0) {
        scope_.refuse(offset,
                      fmt::format("the subscript '{}' depends on data, or is not affine", scope_.spelling(offset)));
    }
    last = {std::nullopt, value_text_(offset), last.extent};
    return place;
}

/// The place of its first element.
Place PlaceFinder::of_array(const clang::Expr& array) {
    const auto* fixed = scope_.ast.getAsConstantArrayType(array.getType());
    const long extent = fixed != nullptr ? fixed->getSize().getSExtValue() : 0;
    const Place::Subscript start{Index(constant(0)), "", extent};
    if (const clang::VarDecl* variable = variable_of(&array)) {
        return scope_.is_local(*variable) ? Place{nullptr, variable, {start}} : Place{&array, nullptr, {start}};
    }
    // A struct's last member may be longer than it is declared.
    if (scope_.is_fixed(array)) return {&array, nullptr, {{start.index, "", extent > 1 ? extent : 0}}};

    Place place = of_object(array);
    if (place.struct_bytes > 0) return place;
    if (place.is_table) refuse(array);
    std::string extent_text = std::to_string(extent);
    if (fixed == nullptr) {
        std::string row = grouped(scope_.spelling(*place.root));
        for (std::size_t level = 0; level < place.subscripts.size(); ++level) row += "[0]";
        const std::string size = fmt::format("(long)(sizeof {0}[0] ? sizeof {0} / sizeof {0}[0] : 0)", row);
        extent_text = c_text(scope_.nest.sizes.of_program(size));
    }
    place.extents.push_back(extent_text);
    place.subscripts.push_back(start);
    return place;
}

Place PlaceFinder::of_member(const clang::MemberExpr& member) {
    const auto* field = llvm::dyn_cast<clang::FieldDecl>(member.getMemberDecl());
    if (field == nullptr || field->isBitField() || field->getParent()->isUnion()) refuse(member);
    Place place = member.isArrow() ? of_pointer(*member.getBase()) : of_object(*member.getBase());
    if (place.is_table) refuse(member);
    if (place.struct_bytes == 0) {
        place.struct_bytes = scope_.ast.getTypeSizeInChars(scope_.ast.getRecordType(field->getParent())).getQuantity();
        place.subscripts.push_back({Index(constant(0))});
    }
    const long offset = scope_.ast.toCharUnitsFromBits(long(scope_.ast.getFieldOffset(field))).getQuantity();
    const clang::QualType element = scope_.ast.getBaseElementType(field->getType());
    if (element->isScalarType() && offset % scope_.ast.getTypeSizeInChars(element).getQuantity() != 0) refuse(member);
    place.subscripts.back().index = place.subscripts.back().index->plus(Index(constant(offset)));
    return place;
}

Place PlaceFinder::of_stored_pointer(const clang::Expr& object) {
    const auto bound = scope_.bindings.pointers.find(variable_of(&object));
    if (bound != scope_.bindings.pointers.end()) return bound->second;
    if (scope_.is_fixed(object)) return {&object, nullptr, {{Index(constant(0))}}};
    if (scope_.is_path(object))
        scope_.refuse(object, fmt::format("it moves the pointer '{}'", scope_.spelling(object)));

    Place place = of_object(object);
    if (place.root == nullptr || place.subscripts.size() != 1 || !place.subscripts[0].index) refuse(object);
    place.is_table = true;
    place.subscripts.push_back({Index(constant(0))});
    place.extents.emplace_back();
    return place;
}

Place PlaceFinder::of_pointer(const clang::Expr& pointer) {
    const clang::Expr& expression = *pointer.IgnoreParens();
    if (const auto* cast = llvm::dyn_cast<clang::CastExpr>(&expression)) {
        const clang::Expr& inner = *cast->getSubExpr()->IgnoreParens();
        if (cast->getCastKind() == clang::CK_ArrayToPointerDecay) return of_array(inner);
        if (cast->getCastKind() == clang::CK_LValueToRValue) return of_stored_pointer(inner);
        if (cast->getCastKind() == clang::CK_NoOp && !inner.getType()->isVariablyModifiedType())
            return of_pointer(inner);
    }
    if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&expression);
        binary != nullptr && binary->isAdditiveOp()) {
        const bool is_left = binary->getLHS()->getType()->isPointerType();
        return moved(of_pointer(*(is_left ? binary->getLHS() : binary->getRHS())),
                     *(is_left ? binary->getRHS() : binary->getLHS()), binary->getOpcode() == clang::BO_Add ? 1 : -1,
                     expression.getType()->getPointeeType());
    }
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&expression);
    if (unary == nullptr || unary->getOpcode() != clang::UO_AddrOf) refuse(expression);
    return of_object(*unary->getSubExpr());
}

Place PlaceFinder::of_object(const clang::Expr& object) {
    const clang::Expr& expression = *object.IgnoreParens();
    if (const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(&expression)) {
        return moved(of_pointer(*element->getBase()), *element->getIdx(), 1, expression.getType());
    }
    if (const auto* member = llvm::dyn_cast<clang::MemberExpr>(&expression)) return of_member(*member);
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&expression);
    if (unary == nullptr || unary->getOpcode() != clang::UO_Deref) refuse(expression);
    return of_pointer(*unary->getSubExpr());
}

}  // namespace pdlb::cc
