#pragma once

#include <map>
#include <set>
#include <utility>

#include "frontend/cc/compiler/function_facts.hpp"
#include "frontend/cc/polyhedral/nest.hpp"

namespace pdlb::cc {

/// Where a pointer points, or where an object lies, in one array.
struct Place {
    const clang::Expr* root = nullptr;      ///< The array, or a pointer that stays the same throughout the nest.
    const clang::VarDecl* local = nullptr;  ///< In place of `root`, an array that is declared inside the nest.
    struct Subscript {
        std::optional<Index> index;  ///< None if it depends on the data.
        std::string text;            ///< Only then.
        long extent = 0;             ///< Of the array, if its type gives that.
    };
    std::vector<Subscript> subscripts;
    Names extents;
    bool is_table = false;
    /// Inside an element that is a struct, the last subscript counts bytes, up to this.
    long struct_bytes = 0;
};

/// What is known of the variables that the nest changes, at one point of its text.
struct Bindings {
    std::map<const clang::VarDecl*, Index> numbers;
    std::map<const clang::VarDecl*, Place> pointers;
    /// Those of `numbers` whose every use is replaced by the value: the iterators.
    std::set<const clang::VarDecl*> replaced;

    void bind(const clang::VarDecl* variable, const Index& number);
    void bind(const clang::VarDecl* variable, const Place& place);
    void forget(const clang::VarDecl* variable);
    void forget_changes_in(const clang::Stmt* node);
    /// The bindings that still hold in a later state, derived from this one.
    Bindings unchanged_in(const Bindings& later) const;

private:
    std::map<const clang::VarDecl*, std::shared_ptr<const int>> stamps_;  // Differ between any two assignments.
};

/// The program's names in the nest that is being read.
class Scope {
public:
    Scope(const FunctionFacts& function_facts, const Region& region);

    [[noreturn]] void refuse(const clang::Stmt& at, const std::string& reason) const;
    std::string spelling(const clang::Stmt& node) const { return spelling_of(node, ast); }
    Scalar scalar(const clang::Expr& value) const;

    /// Whether it is `a`, `a.b` or `a->b.c`, with an `a` that is not itself a place in an array of the nest.
    bool is_path(const clang::Expr& place) const;
    /// Whether it is a path that the nest does not assign to. That no pointer does so is checked when the nest runs.
    bool is_fixed(const clang::Expr& place) const;
    bool is_local(const clang::VarDecl& variable) const { return declared_.contains(&variable); }

    // Each adds a path to the nest in one role, if it is not there yet.
    isl::pw_aff size_for(const clang::Expr& path);
    std::string value_for(const clang::Expr& path);
    std::size_t variable_for(const clang::Expr& path);
    std::size_t variable_for(const clang::VarDecl& variable);
    std::size_t array_for(const Place& place, Scalar type, const clang::Expr& access);
    /// A variable must be declared before it is used.
    void declare(const clang::VarDecl& variable, std::size_t depth, const clang::Stmt& at);
    /// The original loops run at any sizes for which the program comes to a point of `where` that `wraps`.
    void require_no_wrap(const isl::set& wraps, const isl::set& where);
    /// For a pointer that the nest moves, which no device can hand back.
    void require_unread_later(const clang::VarDecl& pointer, const clang::Stmt& at) const;

    const FunctionFacts& facts;
    clang::ASTContext& ast;
    Nest nest;
    Bindings bindings;

private:
    using Key = std::pair<const clang::VarDecl*, std::string>;
    Key key_of(const clang::Expr& path) const { return {root_of_path(&path), spelling(*path.IgnoreParenImpCasts())}; }
    void note_use(const clang::Expr& path, bool is_written);
    void watch(const std::string& text, clang::QualType type, bool is_written);

    const Region& region_;
    std::set<const clang::VarDecl*> declared_;
    std::set<Key> assigned_;
    std::map<Key, std::string> sizes_;
    std::map<Key, std::string> values_;
    std::map<Key, std::size_t> variables_;
    std::map<Key, std::size_t> arrays_;
};

}  // namespace pdlb::cc
