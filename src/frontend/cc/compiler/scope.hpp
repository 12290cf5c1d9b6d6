#pragma once

#include <map>
#include <memory>
#include <set>
#include <utility>

#include "frontend/cc/compiler/aggregates.hpp"
#include "frontend/cc/compiler/function_facts.hpp"
#include "frontend/cc/polyhedral/nest.hpp"

namespace pdlb::cc {

/// `a`, `a.b` or `a->b.c`: an object that the program can name just before the nest, or one that is declared inside it.
struct Path {
    using Key = std::pair<const clang::VarDecl*, std::string>;

    explicit Path(const clang::VarDecl& named);

    /// Of the struct that it is, or points to.
    Path member(const clang::FieldDecl& field) const;
    /// The pointer or the struct that it points to.
    Path pointee() const;
    /// Null for a member.
    const clang::VarDecl* whole_variable() const { return base ? nullptr : variable; }
    bool follows_pointer() const { return base && base->type->isPointerType(); }
    bool is_behind_pointer() const { return follows_pointer() || (base && base->is_behind_pointer()); }
    Key key() const { return {variable, text}; }

    const clang::VarDecl* variable;
    std::string text;
    clang::QualType type;
    std::shared_ptr<const Path> base;  ///< What it is a member of.
    bool is_copy = false;              ///< It stands for a struct that was passed by value, so it must not be written.
    std::string member_prefix;         ///< What a member's name comes after.
};

/// Where a pointer points, or where an object lies.
struct Place {
    /// The sum of an affine part, and one that depends on data.
    struct Subscript {
        Index index{constant(0)};
        std::string text;  ///< Of the second part. Empty if there is none.
        Interval interval = Interval::exactly(0);
        long extent = 0;  ///< Of the array, if its type gives that.
        /// The variable that `text` names, once a pointer holds the place.
        std::optional<std::size_t> holder;
    };

    /// The first element that a pointer points to.
    static Place at(const Path& pointer) { return {pointer, {{}}}; }
    bool is_path() const { return root && subscripts.empty(); }
    bool depends_on_data() const;

    /// With subscripts: an array, or a pointer as it is before the nest. Without: the object itself. None for null.
    std::optional<Path> root;
    std::vector<Subscript> subscripts;
    Names extents;
    bool is_table = false;
    /// Inside an element that is a struct, the last subscript counts bytes.
    std::optional<StructUnits> units;
    clang::QualType element;  ///< Of a `void*` that was cast from another pointer: what that pointed to.
    bool is_cast = false;     ///< So the type of `root` does not tell what lies there.
};

/// What is known of the variables that the nest changes, at one point of its text.
struct Bindings {
    std::map<const clang::VarDecl*, Index> numbers;
    std::map<const clang::VarDecl*, Place> pointers;
    /// Those of `numbers` whose every use is replaced by the value: the iterators.
    std::set<const clang::VarDecl*> replaced;
    std::map<const clang::VarDecl*, Interval> intervals;
    /// Parameters that stand for their arguments: numbers that need no variable, and structs that need no copy.
    std::map<const clang::VarDecl*, std::string> texts;
    std::map<const clang::VarDecl*, Path> structs;

    void bind(const clang::VarDecl* variable, const Index& number);
    void bind(const clang::VarDecl* variable, const Place& place);
    void forget(const clang::VarDecl* variable);
    void forget_changes_in(const clang::Stmt* node);
    /// The bindings that still hold in a later state, derived from this one.
    Bindings unchanged_in(const Bindings& later) const;

private:
    std::map<const clang::VarDecl*, std::shared_ptr<const int>> stamps_;  // Differ between any two assignments.
};

/// What holds for a whole nest, but may show only late in its text.
struct Discoveries {
    std::set<Path::Key> assigned;
    std::set<Path::Key> windowed_tables;
};

/// The nest must be read again, since there has been a discovery.
struct Reread : std::exception {};

/// The program's names in the nest that is being read.
class Scope {
public:
    Scope(const FunctionFacts& function_facts, const Region& region, Discoveries& discoveries);

    [[noreturn]] void refuse(const clang::Stmt& at, const std::string& reason) const;
    std::string spelling(const clang::Stmt& node) const { return spelling_of(node, ast); }
    Scalar scalar(clang::QualType type, const clang::Expr& value) const;
    Scalar scalar(const clang::Expr& value) const { return scalar(value.getType(), value); }

    /// None for a place in an array. It sees through the pointers and parameters that are bound.
    std::optional<Path> path_of(const clang::Expr& place) const;
    /// The path of a pointer that has the same value before the nest, if there is one.
    std::optional<Path> pointer_path_of(const clang::Expr& pointer) const;
    /// Whether the nest does not assign to it. That no array overlaps it is checked when the nest runs.
    bool is_fixed(const Path& path) const;
    bool has_assigned_member(const Path& structure) const;
    bool is_local(const clang::VarDecl& variable) const { return declared_.contains(&variable); }
    /// Whether the nest takes its address, so that no binding can be trusted.
    bool is_addressed(const clang::VarDecl& variable) const { return addressed_.contains(&variable); }
    /// Whether the nest declares, changes or takes the address of a variable with this name.
    bool may_change(const std::string& name) const;
    /// Throws Reread if the path was taken to be fixed.
    void note_write(const Path& path, const clang::Stmt& at);
    /// Whether any subscript of a table depends on data. Throws Reread if this is the first that does.
    bool is_windowed_table(const Place& place);

    /// Sees to it that the path can be read before the nest, and that no array overlaps it unnoticed.
    void note_use(const Path& path, bool is_written);
    // Each adds a path to the nest in one role, if it is not there yet.
    isl::pw_aff size_for(const Path& path);
    std::string value_for(const Path& path, Scalar type);
    std::size_t variable_for(const Path& path);
    /// The array's own type may be another of the same size.
    std::size_t array_for(const Place& place, Scalar type, bool is_written, const clang::Expr& access);
    /// A variable must be declared before it is used. An inner one lives within a single statement of the nest.
    void declare(const clang::VarDecl& variable, std::size_t depth, bool is_inner);
    std::size_t new_variable(const std::string& name, Scalar type, std::size_t depth, bool is_inner);
    bool is_inner(std::size_t variable) const { return inner_.contains(variable); }
    /// Runs `read` with a variable of the same name in place of each of these. Meanwhile, the nest's one copy of
    /// each of `threads_own` stands for a copy in each thread.
    void with_private(const std::vector<const clang::VarDecl*>& variables, std::size_t depth,
                      const std::set<const clang::VarDecl*>& threads_own, const std::function<void()>& read);

    /// The original loops run at any sizes for which the program comes to one of the `points` that `wraps`.
    void require_no_wrap(const isl::set& wraps, const isl::set& points);
    /// For a pointer that the nest moves, which no device can hand back.
    void require_unread_later(const clang::VarDecl& pointer, const clang::Stmt& at) const;

    const FunctionFacts& facts;
    clang::ASTContext& ast;
    Nest nest;
    Bindings bindings;
    isl::set where = always();  ///< Of the statement that is being read.
    /// Each value that a variable has been given so far, in the order of the text.
    std::vector<std::pair<const clang::VarDecl*, Interval>> given_values;
    /// The bounds of the midpoints of the binary searches round the present point.
    std::map<const clang::VarDecl*, Interval> midpoints;
    /// Integers that step with a loop. Only their bindings have their values, until that loop ends.
    std::set<const clang::VarDecl*> unstored;
    /// All that each member of a struct has been given so far, by its variable.
    std::map<std::size_t, Interval> member_values;
    /// The functions that are being inlined, outermost first.
    std::vector<const clang::FunctionDecl*> inlined;

private:
    struct Local {
        std::size_t depth = 0;
        bool is_inner = false;
    };

    struct ArrayUse {
        std::size_t index = 0;
        std::optional<StructUnits> units;
        bool is_written = false;
        bool is_punned = false;  // It is used both as integers and as floating numbers.
    };

    bool is_defined_here(const clang::RecordDecl& record) const;
    bool is_assigned(const Path& path) const;
    std::optional<Path> pointee_of(const clang::Expr& pointer) const;
    std::optional<Path> member_path_of(const clang::MemberExpr& member) const;
    std::size_t local_variable_for(const Path& path);
    void watch(const Path& path, bool is_written);

    const Region& region_;
    std::set<const clang::VarDecl*> declared_;
    std::set<const clang::VarDecl*> addressed_;
    std::set<const clang::VarDecl*> threads_own_;
    Discoveries& discoveries_;
    std::map<const clang::VarDecl*, Local> locals_;
    std::set<std::size_t> inner_;
    std::map<Path::Key, std::string> sizes_;
    std::map<Path::Key, std::string> values_;
    std::map<Path::Key, std::size_t> variables_;
    std::map<std::pair<Path::Key, bool>, ArrayUse> arrays_;  // A copy is an array of its own.
};

}  // namespace pdlb::cc
