#pragma once

#include <map>
#include <set>

#include "frontend/cc/compiler/affine_expressions.hpp"
#include "frontend/cc/compiler/expressions.hpp"
#include "frontend/cc/compiler/scope.hpp"

namespace pdlb::cc {

/// Where a statement stands in its nest.
struct Position {
    std::vector<std::size_t> loops;
    isl::set where = always();

    struct PartialSums {
        std::size_t variable;
        std::size_t loop;  ///< Its iterator picks one of them.
    };
    /// What takes the place of each sum that is being spread.
    std::map<const clang::VarDecl*, PartialSums> sums;
};

/// Writes one statement of a nest, noting all that it reads and writes.
class StatementWriter final : public CodeWriter {
public:
    StatementWriter(Scope& scope, Helpers& helpers, const Position& position);

    /// Lines for the rest of a loop's body, which a `continue` may end.
    std::string skippable(const std::vector<const clang::Stmt*>& statements);
    void use(std::size_t variable, bool reads, bool writes, std::optional<std::size_t> element_loop = std::nullopt);
    /// Adds the statement to the nest, unless it has no text.
    void finish(const std::string& text);

private:
    /// What holds on the path to the present point.
    struct Path {
        isl::set where;
        bool is_certain = true;
        std::set<std::size_t> defined;  // Variables that it is sure to have written.
        bool may_have_jumped = false;
        std::set<std::size_t> defined_unless_jumped;
    };

    std::string object(const clang::Expr& place, bool reads, bool writes) override;
    std::string declaration(const clang::VarDecl& variable, const clang::Stmt& at) override;
    std::string effect(const clang::Expr& given) override;
    std::pair<std::string, std::string> branches(const clang::Expr& test, const Text& yes, const Text& no) override;
    std::string loop(const clang::Stmt& given) override;
    std::string selection(const clang::SwitchStmt& given) override;
    std::string jump(const clang::Stmt& given) override;

    std::string element(const clang::Expr& place, bool reads, bool writes);
    std::string assignment(const clang::VarDecl& variable, const clang::Expr& value, const clang::Stmt& at);

    Scope& scope_;
    const Position& position_;
    Statement statement_;
    Path path_;
    std::size_t open_loops_ = 0;
    /// For each loop and switch round the present point: the paths that have left it by a `break`.
    std::vector<std::vector<Path>> breaks_;
};

}  // namespace pdlb::cc
