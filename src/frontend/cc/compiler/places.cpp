#include "frontend/cc/compiler/places.hpp"

#include <fmt/core.h>

#include "frontend/cc/compiler/affine_expressions.hpp"
#include "frontend/cc/compiler/inductions.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {

void PlaceFinder::refuse(const clang::Expr& expression) const {
    scope_.refuse(expression, fmt::format("it is not known where '{}' lies", scope_.spelling(expression)));
}

Place PlaceFinder::moved(Place place, const Index& elements, clang::QualType element) const {
    if (!place.element.isNull()) throw Unfit("it moves a 'void*'; cast that first");
    Index& last = place.subscripts.back().index;
    last = last.plus(elements.times(place.units ? bytes_of(element, scope_.ast) : 1));
    return place;
}

Place PlaceFinder::moved(Place place, const clang::Expr& offset, long direction, clang::QualType element) {
    std::optional<Index> index = index_of(scope_, offset);
    const std::optional<Stepping> stepping = Stepping::in(scope_, *offset.IgnoreParens());
    if (stepping && scope_.unstored.contains(stepping->variable) &&
        scope_.bindings.numbers.contains(stepping->variable) &&
        (offset.getType()->isSignedIntegerType() || scope_.ast.getIntWidth(offset.getType()) == 64)) {
        const Index old = scope_.bindings.numbers.at(stepping->variable);
        stepping->apply(scope_);
        index = stepping->gives_old_value ? old : scope_.bindings.numbers.at(stepping->variable);
    }
    if (place.is_path() && index && index->text(always()) == "0") return place;
    if (place.subscripts.empty() || bytes_of(scope_.ast.getBaseElementType(element), scope_.ast) == 0) refuse(offset);
    if (index) return moved(place, index->times(direction), element);

    const long scale = direction * (place.units ? bytes_of(element, scope_.ast) : 1);
    const auto [value, interval] = write_value_(offset);
    Place::Subscript& last = place.subscripts.back();
    last.text += fmt::format("{}(long){}{}", last.text.empty() ? "" : " + ", grouped(value),
                             scale == 1 ? "" : fmt::format(" * {}", scale));
    const Interval scaled = scale == -1 ? interval.negated()
                            : scale < 0
                                ? interval.negated().with(Interval::Kind::product, Interval::exactly(-double(scale)))
                            : scale > 1 ? interval.with(Interval::Kind::product, Interval::exactly(double(scale)))
                                        : interval;
    last.interval = last.interval.with(Interval::Kind::sum, scaled);
    return place;
}

Place PlaceFinder::of_first_element(Place array, clang::QualType type, const clang::Expr& at) {
    if (!array.root) refuse(at);
    const long extent = extent_of(type, scope_.ast);
    if (array.is_path()) {
        // A struct's last member may be longer than it is declared.
        const bool is_bounded = extent > 1 || !array.root->base || scope_.is_local(*array.root->variable);
        if (!scope_.is_local(*array.root->variable) && !scope_.is_fixed(*array.root))
            scope_.refuse(at, fmt::format("it assigns to the struct that holds '{}'", array.root->text));
        return {array.root, {{.extent = is_bounded ? extent : 0}}};
    }
    if (array.units) return array;
    std::string extent_text = std::to_string(extent);
    if (extent == 0) {
        if (array.is_table || array.is_cast || scope_.is_local(*array.root->variable)) refuse(at);
        std::string row = grouped(array.root->text);
        for (std::size_t level = 0; level < array.subscripts.size(); ++level) row += "[0]";
        const std::string size = fmt::format("(long)(sizeof {0}[0] ? sizeof {0} / sizeof {0}[0] : 0)", row);
        extent_text = c_text(scope_.nest.sizes.of_program(size));
    }
    array.extents.push_back(extent_text);
    array.subscripts.push_back({.extent = extent});
    return array;
}

Place PlaceFinder::of_member(Place whole, const clang::FieldDecl& field, const clang::Expr& at) {
    if (!whole.root || field.isBitField() || field.getParent()->isUnion()) refuse(at);
    if (whole.is_path()) return {whole.root->member(field)};
    if (!whole.units) {
        const clang::QualType structure = scope_.ast.getRecordType(field.getParent());
        whole.units = StructUnits::of(structure, scope_.ast);
        if (!whole.units)
            scope_.refuse(at,
                          fmt::format("'{}' is in a struct that is packed, or has no numbers", scope_.spelling(at)));
        whole.subscripts.push_back({.extent = whole.units->count});
        whole.extents.push_back(std::to_string(whole.units->count));
    }
    Index& bytes = whole.subscripts.back().index;
    bytes = bytes.plus(Index(constant(long(scope_.ast.getFieldOffset(&field) / 8))));
    return whole;
}

Place PlaceFinder::of_part(const Place& whole, clang::QualType type, const Part& part, const clang::Expr& at) {
    if (part.field != nullptr) return of_member(whole, *part.field, at);
    return moved(of_first_element(whole, type, at), Index(constant(part.element)), part.type);
}

Place PlaceFinder::of_stored_pointer(const clang::Expr& object) {
    const auto bound = scope_.bindings.pointers.find(variable_of(&object));
    if (bound != scope_.bindings.pointers.end()) return bound->second;
    Place place = of_object(object);
    if (place.is_path() && scope_.is_fixed(*place.root)) return Place::at(*place.root);
    if (place.is_path()) {
        scope_.refuse(object, fmt::format("it moves the pointer '{}'; use a subscript, or a pointer that is declared "
                                          "in the loop",
                                          scope_.spelling(object)));
    }
    if (place.subscripts.size() != 1 || scope_.is_local(*place.root->variable)) {
        scope_.refuse(object, fmt::format("it follows the pointer '{}', which it reads from memory; keep the data in "
                                          "one array",
                                          scope_.spelling(object)));
    }
    place.is_table = true;
    place.subscripts.emplace_back();
    place.extents.emplace_back();
    return place;
}

Place PlaceFinder::of_cast(const clang::CastExpr& cast) {
    const clang::ASTContext& ast = scope_.ast;
    Place place = of_pointer(*cast.getSubExpr());
    if (!place.root || scope_.ast.hasSimilarType(cast.getSubExpr()->getType(), cast.getType())) return place;
    const clang::QualType from =
        place.element.isNull() ? cast.getSubExpr()->getType()->getPointeeType() : place.element;
    const clang::QualType to = cast.getType()->getPointeeType();
    place.element = to->isVoidType() ? from.getCanonicalType().getUnqualifiedType() : clang::QualType();
    if (to->isVoidType() || scope_.ast.hasSimilarType(from, to)) return place;

    place.is_cast = true;
    const long old_size = from->isVoidType() ? 1 : bytes_of(from, ast);
    const long size = bytes_of(to, ast);
    const bool keeps_elements = old_size == size && scalar_of(from, ast) && scalar_of(to, ast);
    if (place.is_path() && keeps_elements) return place;
    const bool is_plain = !place.is_path() && !scope_.is_local(*place.root->variable) && !place.units &&
                          !to->isVariablyModifiedType() && size > 0 && old_size > 0;
    if (is_plain && keeps_elements) return place;
    if (is_plain && place.subscripts.size() == 1 && !place.depends_on_data()) {
        Place::Subscript& subscript = place.subscripts.front();
        subscript.extent = 0;
        const Index bytes = subscript.index.times(old_size);
        const std::optional<isl::pw_aff> affine = bytes.affine(scope_.nest.sizes);
        if (old_size % size == 0) {
            subscript.index = subscript.index.times(old_size / size);
            return place;
        }
        if (affine && !bytes.is_narrow && affine->mod(size).ne_set(constant(0)).is_empty()) {
            subscript.index = Index(affine->scale_down(size).floor());
            subscript.index.wraps = bytes.wraps;
            subscript.index.most = bytes.most;
            return place;
        }
    }
    scope_.refuse(cast, fmt::format("it casts '{:.60}' to a pointer to '{}'; do that before the loop",
                                    scope_.spelling(*cast.getSubExpr()), to.getAsString()));
}

Place PlaceFinder::of_choice(const clang::ConditionalOperator& choice) {
    if (write_choice_) return write_choice_(choice);
    Place place = of_pointer(*choice.getTrueExpr());
    if (place.subscripts.empty()) refuse(choice);
    place.subscripts.back().text = write_value_(*choice.getCond()).first;
    return place;
}

Place PlaceFinder::of_pointer(const clang::Expr& pointer) {
    const clang::Expr& expression = *pointer.IgnoreParens();
    if (is_null(expression, scope_.ast)) return {};
    if (const auto* cast = llvm::dyn_cast<clang::CastExpr>(&expression)) {
        const clang::Expr& inner = *cast->getSubExpr()->IgnoreParens();
        if (cast->getCastKind() == clang::CK_ArrayToPointerDecay)
            return of_first_element(of_object(inner), inner.getType(), inner);
        if (cast->getCastKind() == clang::CK_LValueToRValue) return of_stored_pointer(inner);
        const bool is_pointer_cast = cast->getCastKind() == clang::CK_NoOp || cast->getCastKind() == clang::CK_BitCast;
        if (is_pointer_cast && inner.getType()->isPointerType() && !inner.getType()->isVariablyModifiedType())
            return of_cast(*cast);
    }
    if (const auto* choice = llvm::dyn_cast<clang::ConditionalOperator>(&expression)) return of_choice(*choice);
    if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&expression);
        binary != nullptr && binary->isAdditiveOp()) {
        const bool is_left = binary->getLHS()->getType()->isPointerType();
        return moved(of_pointer(*(is_left ? binary->getLHS() : binary->getRHS())),
                     *(is_left ? binary->getRHS() : binary->getLHS()), binary->getOpcode() == clang::BO_Add ? 1 : -1,
                     expression.getType()->getPointeeType());
    }
    if (const std::optional<Stepping> stepping = Stepping::in(scope_, expression)) {
        Place old = of_stored_pointer(*target_of(expression));
        scope_.require_unread_later(*stepping->variable, expression);
        stepping->apply(scope_);
        return stepping->gives_old_value ? old : scope_.bindings.pointers.at(stepping->variable);
    }
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&expression);
    if (unary == nullptr || unary->getOpcode() != clang::UO_AddrOf) refuse(expression);
    return of_object(*unary->getSubExpr());
}

Place PlaceFinder::of_object(const clang::Expr& object) {
    const clang::Expr& expression = *object.IgnoreParens();
    if (std::optional<Path> path = scope_.path_of(expression)) return {std::move(path)};
    Place place;
    if (const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(&expression)) {
        place = moved(of_pointer(*element->getBase()), *element->getIdx(), 1, expression.getType());
    } else if (const auto* member = llvm::dyn_cast<clang::MemberExpr>(&expression)) {
        const clang::Expr& base = *member->getBase();
        place = of_member(member->isArrow() ? of_pointer(base) : of_object(base),
                          *llvm::cast<clang::FieldDecl>(member->getMemberDecl()), expression);
    } else if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&expression)) {
        if (unary->getOpcode() == clang::UO_Deref) place = of_pointer(*unary->getSubExpr());
    }
    if (!place.root) refuse(expression);
    return place;
}

}  // namespace pdlb::cc
