#include "frontend/cc/compiler/scope.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace pdlb::cc {

void Bindings::bind(const clang::VarDecl* variable, const Index& number) {
    numbers.insert_or_assign(variable, number);
    stamps_[variable] = std::make_shared<int>();
}

void Bindings::bind(const clang::VarDecl* variable, const Place& place) {
    pointers.insert_or_assign(variable, place);
    stamps_[variable] = std::make_shared<int>();
}

void Bindings::forget(const clang::VarDecl* variable) {
    numbers.erase(variable);
    pointers.erase(variable);
    replaced.erase(variable);
    stamps_.erase(variable);
}

void Bindings::forget_changes_in(const clang::Stmt* node) {
    for (const clang::Expr* target : targets_in(node)) forget(variable_of(target));
}

Bindings Bindings::unchanged_in(const Bindings& later) const {
    Bindings common = *this;
    for (const auto& [variable, stamp] : stamps_) {
        const auto other = later.stamps_.find(variable);
        if (other == later.stamps_.end() || other->second != stamp) common.forget(variable);
    }
    return common;
}

Scope::Scope(const FunctionFacts& function_facts, const Region& region)
    : facts(function_facts), ast(facts.ast()), region_(region) {
    for (const clang::Stmt* statement : region) {
        for (const clang::Expr* target : targets_in(statement)) {
            if (root_of_path(target) != nullptr) assigned_.insert(key_of(*target));
        }
        for (const auto* declarations : nodes_in<clang::DeclStmt>(statement)) {
            for (const clang::Decl* each : declarations->decls())
                declared_.insert(llvm::dyn_cast<clang::VarDecl>(each));
        }
    }
}

void Scope::refuse(const clang::Stmt& at, const std::string& reason) const {
    throw Unfit(reason, line_of(at, ast));
}

Scalar Scope::scalar(const clang::Expr& value) const {
    const std::optional<Scalar> type = scalar_of(value.getType(), ast);
    if (!type)
        refuse(value, fmt::format("'{}' is of type '{}', which a kernel cannot have", spelling(value),
                                  value.getType().getAsString()));
    return *type;
}

bool Scope::is_path(const clang::Expr& place) const {
    const auto* member = llvm::dyn_cast<clang::MemberExpr>(place.IgnoreParenImpCasts());
    if (member == nullptr) return variable_of(&place) != nullptr;
    const auto* field = llvm::dyn_cast<clang::FieldDecl>(member->getMemberDecl());
    return field != nullptr && !field->isBitField() && !field->getParent()->isUnion() && is_fixed(*member->getBase());
}

bool Scope::is_fixed(const clang::Expr& place) const {
    const clang::VarDecl* root = root_of_path(&place);
    return is_path(place) && !declared_.contains(root) && !assigned_.contains(key_of(place)) &&
           !place.IgnoreParenImpCasts()->getType().isVolatileQualified();
}

void Scope::watch(const std::string& text, clang::QualType type, bool is_written) {
    if (type->isArrayType() || type->isRecordType() || std::ranges::count(nest.watched, text, &Watched::c_text) > 0)
        return;
    nest.watched.push_back({text, scalar_of(type, ast).value_or(Scalar::u64), is_written});
}

void Scope::note_use(const clang::Expr& path, bool is_written) {
    const clang::Expr& plain = *path.IgnoreParenImpCasts();
    const auto* member = llvm::dyn_cast<clang::MemberExpr>(&plain);
    bool is_reachable = facts.escapes(*root_of_path(&plain));
    for (const auto* step = member; step != nullptr;
         step = llvm::dyn_cast<clang::MemberExpr>(step->getBase()->IgnoreParenImpCasts())) {
        is_reachable = is_reachable || step->isArrow();
    }
    if (member != nullptr) {
        note_use(*member->getBase(), false);
        const std::string base = spelling(*member->getBase());
        if (member->isArrow() && std::ranges::count(nest.followed, base) == 0) nest.followed.push_back(base);
    }
    if (is_reachable) watch(spelling(plain), plain.getType(), is_written);
}

isl::pw_aff Scope::size_for(const clang::Expr& path) {
    note_use(path, false);
    const Key key = key_of(path);
    if (!sizes_.contains(key)) sizes_[key] = nest.new_name(key.second);
    return nest.sizes.add(sizes_[key], "(long)" + (path.getType()->isPointerType() ? "!!" + key.second : key.second));
}

std::string Scope::value_for(const clang::Expr& path) {
    note_use(path, false);
    const Key key = key_of(path);
    if (!values_.contains(key)) {
        nest.values.push_back({nest.new_name(key.second), key.second, scalar(path)});
        values_[key] = nest.values.back().name;
    }
    return values_[key];
}

std::size_t Scope::variable_for(const clang::VarDecl& variable) {
    const Key key(&variable, variable.getNameAsString());
    if (variables_.contains(key)) return variables_[key];
    const std::optional<Scalar> type = scalar_of(variable.getType(), ast);
    if (!type || is_local(variable))
        throw Unfit(fmt::format("it changes '{}', which a kernel cannot have", key.second));
    if (facts.escapes(variable)) watch(key.second, variable.getType(), true);
    nest.variables.push_back(
        {nest.new_name(key.second), key.second, *type, 0, 0, facts.is_read_after(variable, region_)});
    return variables_[key] = nest.variables.size() - 1;
}

std::size_t Scope::variable_for(const clang::Expr& path) {
    const Scalar type = scalar(path);
    if (const clang::VarDecl* variable = variable_of(&path)) return variable_for(*variable);
    const Key key = key_of(path);
    if (variables_.contains(key)) return variables_[key];
    note_use(path, true);
    nest.variables.push_back({nest.new_name(key.second), key.second, type, 0, 0, true});
    return variables_[key] = nest.variables.size() - 1;
}

void Scope::declare(const clang::VarDecl& variable, std::size_t depth, const clang::Stmt& at) {
    const std::string name = variable.getNameAsString();
    if (!variable.hasLocalStorage() || facts.escapes(variable))
        refuse(at, fmt::format("'{}' is static, or its address is taken", name));
    if (variable.getType()->isPointerType()) return;
    const auto* array = ast.getAsConstantArrayType(variable.getType());
    const std::optional<Scalar> type =
        scalar_of(array != nullptr ? ast.getBaseElementType(array) : variable.getType(), ast);
    const bool is_variable_length = variable.getType()->isVariablyModifiedType();
    if (!type || is_variable_length || (array != nullptr && variable.hasInit())) {
        refuse(at, fmt::format("it declares '{}', which is no number, nor an array of a fixed size with no initializer",
                               name));
    }
    const std::size_t elements =
        array != nullptr ? std::max<std::size_t>(ast.getConstantArrayElementCount(array), 1) : 0;
    variables_[{&variable, name}] = nest.variables.size();
    nest.variables.push_back({nest.new_name(name), "", *type, elements, depth});
}

void Scope::require_no_wrap(const isl::set& wraps, const isl::set& where) {
    nest.invalid = nest.invalid.unite(wraps.intersect(where)).coalesce();
}

void Scope::require_unread_later(const clang::VarDecl& pointer, const clang::Stmt& at) const {
    if (is_local(pointer) || !facts.is_read_after(pointer, region_)) return;
    refuse(at, fmt::format("it moves the pointer '{}'", pointer.getNameAsString()));
}

std::size_t Scope::array_for(const Place& place, Scalar type, const clang::Expr& access) {
    const Key key = key_of(*place.root);
    const Array::Kind kind = place.is_table ? Array::Kind::rows : Array::Kind::plain;
    if (!arrays_.contains(key)) {
        note_use(*place.root, false);
        arrays_[key] = nest.arrays.size();
        nest.arrays.push_back({nest.new_name(key.second), key.second, type, place.extents, kind});
    }
    const Array& array = nest.arrays[arrays_[key]];
    if (array.type != type || array.extents != place.extents || array.kind != kind) {
        refuse(access, fmt::format("it uses parts of '{}' that differ in type", key.second));
    }
    return arrays_[key];
}

}  // namespace pdlb::cc
