#include "frontend/cc/compiler/scope.hpp"

#include <clang/AST/Attr.h>
#include <clang/Basic/SourceManager.h>
#include <fmt/core.h>

#include <algorithm>

#include "frontend/cc/compiler/callees.hpp"

namespace pdlb::cc {
namespace {

/// A work-item's own memory is scarce, so a larger array is left for the plan to place.
constexpr std::size_t most_inner_elements = 256;

bool is_at_start(const Place& place) {
    return place.root && !place.is_cast && place.subscripts.size() == 1 && !place.depends_on_data() &&
           place.subscripts[0].index.text(always()) == "0";
}

}  // namespace

Path::Path(const clang::VarDecl& named)
    : variable(&named),
      text(named.getNameAsString()),
      type(named.getType()),
      member_prefix(text + (type->isPointerType() ? "->" : ".")) {}

Path Path::member(const clang::FieldDecl& field) const {
    Path inner = *this;
    inner.base = std::make_shared<const Path>(*this);
    inner.text = member_prefix + field.getNameAsString();
    inner.type =
        field.getType().withCVRQualifiers((type->isPointerType() ? type->getPointeeType() : type).getCVRQualifiers());
    inner.is_copy = is_copy && !type->isPointerType();
    if (!field.isAnonymousStructOrUnion())
        inner.member_prefix = inner.text + (inner.type->isPointerType() ? "->" : ".");
    return inner;
}

Path Path::pointee() const {
    Path inner = *this;
    inner.base = std::make_shared<const Path>(*this);
    inner.text = "(*" + text + ")";
    inner.type = type->getPointeeType();
    inner.is_copy = false;
    inner.member_prefix = (inner.type->isPointerType() ? inner.text : text) + "->";
    return inner;
}

bool Place::depends_on_data() const {
    return std::ranges::any_of(subscripts, [](const Subscript& subscript) { return !subscript.text.empty(); });
}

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
    intervals.erase(variable);
    texts.erase(variable);
    structs.erase(variable);
    stamps_.erase(variable);
}

void Bindings::forget_changes_in(const clang::Stmt* node) {
    for (const clang::VarDecl* variable : changed_by(node)) forget(variable);
}

Bindings Bindings::unchanged_in(const Bindings& later) const {
    Bindings common = *this;
    for (const auto& [variable, stamp] : stamps_) {
        const auto other = later.stamps_.find(variable);
        if (other == later.stamps_.end() || other->second != stamp) common.forget(variable);
    }
    for (const auto& [variable, interval] : intervals) {
        const auto other = later.intervals.find(variable);
        if (other == later.intervals.end() || other->second != interval) common.intervals.erase(variable);
    }
    return common;
}

Scope::Scope(const FunctionFacts& function_facts, const Region& region, Discoveries& discoveries)
    : facts(function_facts), ast(facts.ast()), region_(region), discoveries_(discoveries) {
    for (const clang::Stmt* statement : region) {
        for (const clang::FunctionDecl* callee : callees_of(statement)) {
            if (callee == &facts.function()) refuse(*statement, "it is recursive");
            declared_.insert(callee->param_begin(), callee->param_end());
        }
        for (const clang::Stmt* code : code_run_by(statement)) {
            for (const clang::Expr* target : targets_in(code)) {
                if (root_of_path(target) != nullptr)
                    discoveries_.assigned.emplace(root_of_path(target), spelling(*target));
            }
            std::ranges::copy(declared_in(code), std::inserter(declared_, declared_.end()));
            std::ranges::copy(addressed_in(code), std::inserter(addressed_, addressed_.end()));
        }
    }
}

void Scope::refuse(const clang::Stmt& at, const std::string& reason) const {
    throw Unfit(reason, line_of(at, ast));
}

Scalar Scope::scalar(clang::QualType type, const clang::Expr& value) const {
    const std::optional<Scalar> found = scalar_of(type, ast);
    if (!found)
        refuse(value,
               fmt::format("'{}' is of type '{}', which a kernel cannot have", spelling(value), type.getAsString()));
    return *found;
}

/// The object, if the pointer is the address of a path.
std::optional<Path> Scope::pointee_of(const clang::Expr& pointer) const {
    const clang::Expr* plain = pointer.IgnoreParenImpCasts();
    const auto* address = llvm::dyn_cast<clang::UnaryOperator>(plain);
    if (address != nullptr && address->getOpcode() == clang::UO_AddrOf) return path_of(*address->getSubExpr());
    const auto bound = bindings.pointers.find(variable_of(plain));
    return bound != bindings.pointers.end() && bound->second.is_path() && !bound->second.is_cast ? bound->second.root
                                                                                                 : std::nullopt;
}

std::optional<Path> Scope::pointer_path_of(const clang::Expr& pointer) const {
    const auto bound = bindings.pointers.find(variable_of(&pointer));
    std::optional<Path> path = bound == bindings.pointers.end() ? path_of(pointer)
                               : is_at_start(bound->second)     ? bound->second.root
                                                                : std::nullopt;
    const bool is_known = path && path->type->isPointerType() && (bound != bindings.pointers.end() || is_fixed(*path));
    return is_known ? path : std::nullopt;
}

/// A function that the nest calls may know a struct that is opaque where the nest stands.
bool Scope::is_defined_here(const clang::RecordDecl& record) const {
    return record.getDefinition() != nullptr &&
           offset_of(record.getDefinition()->getLocation(), ast) < offset_of(region_.front()->getBeginLoc(), ast);
}

std::optional<Path> Scope::member_path_of(const clang::MemberExpr& member) const {
    const auto* field = llvm::dyn_cast<clang::FieldDecl>(member.getMemberDecl());
    if (field == nullptr || field->isBitField()) return std::nullopt;
    if (member.isArrow() && !is_defined_here(*field->getParent()) && !pointee_of(*member.getBase()))
        return std::nullopt;
    const clang::Expr& base = *member.getBase();
    std::optional<Path> holder = member.isArrow() ? pointee_of(base) : path_of(base);
    if (!holder && member.isArrow()) holder = pointer_path_of(base);
    if (!holder) return std::nullopt;
    // What lies behind a pointer is watched, so each call checks that no member which is written overlaps another.
    Path path = holder->member(*field);
    return !field->getParent()->isUnion() || path.is_behind_pointer() ? std::optional(std::move(path)) : std::nullopt;
}

std::optional<Path> Scope::path_of(const clang::Expr& place) const {
    const clang::Expr& plain = *place.IgnoreParenImpCasts();
    if (const auto* member = llvm::dyn_cast<clang::MemberExpr>(&plain)) return member_path_of(*member);
    if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&plain)) {
        if (unary->getOpcode() != clang::UO_Deref) return std::nullopt;
        if (std::optional<Path> object = pointee_of(*unary->getSubExpr())) return object;
        const std::optional<Path> pointer = pointer_path_of(*unary->getSubExpr());
        const clang::RecordDecl* record = plain.getType()->getAsRecordDecl();
        const bool is_path = record != nullptr
                                 ? is_defined_here(*record)
                                 : plain.getType()->isPointerType() && !plain.getType()->isVariablyModifiedType();
        return pointer && is_path ? std::optional(pointer->pointee()) : std::nullopt;
    }
    const clang::VarDecl* variable = variable_of(&plain);
    if (variable == nullptr) return std::nullopt;
    if (const auto bound = bindings.structs.find(variable); bound != bindings.structs.end()) return bound->second;
    if (!inlined.empty() && !is_local(*variable) && !facts.can_name(*variable)) {
        refuse(place, fmt::format("the name '{}' means something else, or nothing, where the loop stands; declare it "
                                  "earlier, or rename what hides it",
                                  variable->getNameAsString()));
    }
    if (variable->getTLSKind() != clang::VarDecl::TLS_None && nest.uses_openmp)
        refuse(place, fmt::format("each thread has its own '{}'", variable->getNameAsString()));
    Path path(*variable);
    if (plain.getType()->isArrayType()) path.type = plain.getType();  // A later declaration may have given its size.
    return path;
}

bool Scope::is_assigned(const Path& path) const {
    return discoveries_.assigned.contains(path.key()) ||
           (path.base && !path.follows_pointer() && is_assigned(*path.base));
}

bool Scope::is_fixed(const Path& path) const {
    return !is_local(*path.variable) && !is_assigned(path) && !path.type.isVolatileQualified();
}

bool Scope::has_assigned_member(const Path& structure) const {
    return std::ranges::any_of(discoveries_.assigned, [&](const Path::Key& key) {
        return key.first == structure.variable && key.second.starts_with(structure.member_prefix);
    });
}

bool Scope::may_change(const std::string& name) const {
    const auto is_it = [&](const clang::VarDecl* each) { return each != nullptr && each->getName() == name; };
    return std::ranges::any_of(declared_, is_it) || std::ranges::any_of(addressed_, is_it) ||
           std::ranges::any_of(discoveries_.assigned, is_it, &Path::Key::first);
}

void Scope::note_write(const Path& path, const clang::Stmt& at) {
    if (path.is_copy) refuse(at, "it changes a struct that was passed by value");
    if (is_local(*path.variable) || is_assigned(path)) return;
    discoveries_.assigned.insert(path.key());
    throw Reread();
}

bool Scope::is_windowed_table(const Place& place) {
    if (!place.is_table) return false;
    if (place.depends_on_data() && discoveries_.windowed_tables.insert(place.root->key()).second) throw Reread();
    return discoveries_.windowed_tables.contains(place.root->key());
}

void Scope::watch(const Path& path, bool is_written) {
    if (path.type->isArrayType() || path.type->isRecordType()) return;
    auto found = std::ranges::find(nest.watched, path.text, &Watched::c_text);
    if (found == nest.watched.end())
        found = nest.watched.insert(found, {path.text, scalar_of(path.type, ast).value_or(Scalar::u64)});
    found->is_written = found->is_written || is_written;
    found->is_behind_pointer = path.is_behind_pointer();
}

void Scope::note_use(const Path& path, bool is_written) {
    if (path.base) note_use(*path.base, false);
    const clang::RecordDecl* holder = path.base ? path.base->type->getAsRecordDecl() : nullptr;
    if (holder != nullptr && !is_defined_here(*holder))
        throw Unfit(fmt::format("the struct that holds '{}' is defined after the loop; define it earlier", path.text));
    if (path.follows_pointer() && std::ranges::count(nest.followed, path.base->text, &Followed::c_text) == 0)
        nest.followed.push_back({path.base->text, where});
    // An address that the library is given keeps the host's compiler from proving arrays distinct.
    if (facts.may_stay_pointed_to(*path.variable) || path.is_behind_pointer()) watch(path, is_written);
}

isl::pw_aff Scope::size_for(const Path& path) {
    note_use(path, false);
    const Path::Key key = path.key();
    if (!sizes_.contains(key)) sizes_[key] = nest.new_name(path.text);
    return nest.sizes.add(sizes_[key], "(long)" + (path.type->isPointerType() ? "!!" + path.text : path.text));
}

std::string Scope::value_for(const Path& path, Scalar type) {
    note_use(path, false);
    if (!values_.contains(path.key())) {
        nest.values.push_back({nest.new_name(path.text), path.text, type});
        values_[path.key()] = nest.values.back().name;
    }
    return values_[path.key()];
}

std::size_t Scope::new_variable(const std::string& name, Scalar type, std::size_t depth, bool is_inner) {
    if (is_inner) inner_.insert(nest.variables.size());
    nest.variables.push_back({nest.new_name(name), "", type, 0, depth});
    return nest.variables.size() - 1;
}

std::size_t Scope::local_variable_for(const Path& path) {
    const clang::QualType element = ast.getBaseElementType(path.type);
    const std::optional<StructUnits> units = element->isRecordType() ? StructUnits::of(element, ast) : std::nullopt;
    const std::optional<Scalar> type = units && !units->is_mixed ? units->type : scalar_of(element, ast);
    const auto local = locals_.find(path.variable);
    if (!type || bytes_of(path.type, ast) == 0 || local == locals_.end()) {
        throw Unfit(
            fmt::format("it declares '{}', which is neither a number nor an array of a constant size and one "
                        "type of number",
                        path.text));
    }
    const std::size_t elements = path.type->isArrayType() ? std::size_t(bytes_of(path.type, ast)) / size_of(*type) : 0;
    const std::size_t variable =
        new_variable(path.text, *type, local->second.depth, local->second.is_inner && elements <= most_inner_elements);
    nest.variables[variable].elements = elements;
    if (threads_own_.contains(path.variable)) nest.variables[variable].own_name = path.text;
    return variable;
}

std::size_t Scope::variable_for(const Path& path) {
    const Path::Key key = path.key();
    if (variables_.contains(key)) return variables_[key];
    if (is_local(*path.variable)) return variables_[key] = local_variable_for(path);
    const std::optional<Scalar> type = scalar_of(path.type, ast);
    if (!type) throw Unfit(fmt::format("it changes '{}', which a kernel cannot have", path.text));
    note_use(path, true);
    const bool is_read_later = path.is_behind_pointer() || facts.is_read_after(*path.variable, region_);
    nest.variables.push_back({nest.new_name(path.text), path.text, *type, 0, 0, is_read_later});
    nest.variables.back().is_unshared =
        !path.is_behind_pointer() && path.variable->hasLocalStorage() && !facts.may_stay_pointed_to(*path.variable);
    return variables_[key] = nest.variables.size() - 1;
}

void Scope::declare(const clang::VarDecl& variable, std::size_t depth, bool is_inner) {
    const bool is_table =
        variable.isStaticLocal() && ast.getBaseElementType(variable.getType()).isConstQualified() && variable.hasInit();
    if ((!variable.hasLocalStorage() && !is_table && !variable.isFileVarDecl()) ||
        variable.hasAttr<clang::CleanupAttr>()) {
        throw Unfit(
            fmt::format("it keeps '{}' between passes; make that an ordinary variable", variable.getNameAsString()),
            ast.getSourceManager().getPresumedLineNumber(variable.getLocation()));
    }
    std::erase_if(variables_, [&](const auto& entry) { return entry.first.first == &variable; });
    bindings.forget(&variable);
    locals_[&variable] = {depth, is_inner};
}

void Scope::with_private(const std::vector<const clang::VarDecl*>& variables, std::size_t depth,
                         const std::set<const clang::VarDecl*>& threads_own, const std::function<void()>& read) {
    const auto is_private = [&](const auto& entry) { return std::ranges::count(variables, entry.first.first) > 0; };
    const std::set<const clang::VarDecl*> declared = declared_;
    const std::map<const clang::VarDecl*, Local> locals = locals_;
    std::map<Path::Key, std::size_t> hidden;
    std::ranges::copy_if(variables_, std::inserter(hidden, hidden.end()), is_private);
    for (const clang::VarDecl* variable : variables) {
        declared_.insert(variable);
        declare(*variable, depth, false);
    }
    const std::set<const clang::VarDecl*> outer_own = threads_own_;
    threads_own_.insert(threads_own.begin(), threads_own.end());
    read();
    threads_own_ = outer_own;
    for (const clang::VarDecl* variable : variables) bindings.forget(variable);
    std::erase_if(variables_, is_private);
    variables_.merge(hidden);
    declared_ = declared;
    locals_ = locals;
}

void Scope::require_no_wrap(const isl::set& wraps, const isl::set& points) {
    if (!wraps.is_empty()) nest.invalid = nest.invalid.unite(wraps.intersect(points)).coalesce();
}

void Scope::require_unread_later(const clang::VarDecl& pointer, const clang::Stmt& at) const {
    if (!is_addressed(pointer) && (is_local(pointer) || !facts.is_read_after(pointer, region_))) return;
    refuse(at, fmt::format("it moves the pointer '{}'; use a subscript, or a pointer that is declared in the loop",
                           pointer.getNameAsString()));
}

std::size_t Scope::array_for(const Place& place, Scalar type, bool is_written, const clang::Expr& access) {
    const std::pair key(place.root->key(), place.root->is_copy && place.root->type->isArrayType());
    const Array::Kind kind = place.is_table ? Array::Kind::rows : Array::Kind::plain;
    if (!arrays_.contains(key)) {
        note_use(*place.root, false);
        arrays_[key] = {nest.arrays.size(), place.units};
        nest.arrays.push_back({nest.new_name(place.root->text), place.root->text, type, place.extents, kind, false,
                               place.units && place.units->is_mixed ? place.units->count : 0});
        if (place.root->whole_variable() != nullptr && !place.is_table && nest.arrays.back().mixed_units == 0 &&
            facts.is_temporary(*place.root->variable, region_))
            nest.arrays.back().temporary_elements = std::size_t(bytes_of(place.root->type, ast)) / size_of(type);
    }
    ArrayUse& use = arrays_[key];
    Array& array = nest.arrays[use.index];
    if (size_of(array.type) != size_of(type) || array.extents != place.extents || array.kind != kind ||
        use.units != place.units)
        refuse(access, fmt::format("it uses parts of '{}' that differ in type", place.root->text));
    if (array.type != type) array.temporary_elements = 0;
    use.is_written = use.is_written || is_written;
    use.is_punned = use.is_punned || is_floating(array.type) != is_floating(type);
    if (use.is_written && use.is_punned) {
        refuse(access,
               fmt::format("it changes '{}' and uses it as two types, whose order the C compiler need not keep; "
                           "use 'memcpy' for one",
                           place.root->text));
    }
    return use.index;
}

}  // namespace pdlb::cc
