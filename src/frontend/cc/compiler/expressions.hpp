#pragma once

#include <functional>
#include <map>
#include <string>

#include "frontend/cc/compiler/syntax.hpp"
#include "frontend/cc/polyhedral/nest.hpp"

namespace pdlb::cc {

class Helpers;

/// Writes C as OpenCL C that computes the same, and counts its operations. Subclasses say what names and places
/// become. Its methods throw Unfit.
class CodeWriter {
public:
    CodeWriter(clang::ASTContext& ast, Helpers& helpers) : ast_(ast), helpers_(helpers) {}
    virtual ~CodeWriter() = default;

    std::string expression(const clang::Expr& given);
    /// Whole lines.
    std::string statement(const clang::Stmt& given);

    Operations operations;

protected:
    using Text = std::function<std::string()>;
    /// An expression, and the lines that must run before it.
    struct Hoisted {
        std::string before;
        std::string value;

        std::string lines() const { return before + value; }
    };

    virtual std::string object(const clang::Expr& place, bool reads, bool writes) = 0;
    /// None if it is to be called as a function.
    virtual std::optional<std::string> inlined(const clang::CallExpr&) { return std::nullopt; }
    /// None unless it changes a variable that no kernel stores.
    virtual std::optional<std::string> stepped(const clang::Expr&) { return std::nullopt; }
    /// An assignment, `++` or `--` has been written.
    virtual void note_change(const clang::Expr&) {}
    /// Of a struct that is a value, and no object.
    virtual std::string member(const clang::MemberExpr& given) { refuse_form(given); }
    /// Whether a pointer is null, or is not.
    virtual std::string pointer_test(const clang::Expr& test);
    /// Whether the present point is never reached.
    virtual bool is_dead() const { return false; }
    virtual Hoisted full_expression(const clang::Stmt& at, const Text& write);
    virtual std::string declaration(const clang::VarDecl& variable, const clang::Stmt& at) = 0;
    /// An expression that stands as a statement.
    virtual std::string effect(const clang::Expr& given);
    /// The text of what runs if `test` holds, and if it fails. If those `are_lines`, it may add some.
    virtual std::pair<std::string, std::string> branches(const clang::Expr& test, const Text& yes, const Text& no,
                                                         bool are_lines);
    virtual std::string loop(const clang::Stmt& given);
    virtual std::string selection(const clang::SwitchStmt& given);
    /// `break`, `continue` or `return`.
    virtual std::string jump(const clang::Stmt& given) = 0;

    Hoisted hoisted(const Text& write);
    /// A new variable, which `declarations_` then has.
    std::string temporary(Scalar type);
    std::string truth(const clang::Expr& test);
    /// A loop, given what is to come before each test of it.
    std::string loop_text(const clang::Stmt& given, const std::string& before_test, const Text& body);
    /// A `switch`. `at_label` is called wherever it may be entered.
    std::string selection_text(const clang::SwitchStmt& given, const Hoisted& test,
                               const std::function<void()>& at_label);
    [[noreturn]] void refuse(const clang::Stmt& at, const std::string& reason) const;
    [[noreturn]] void refuse_form(const clang::Expr& given) const;
    std::string type_text(clang::QualType type, const clang::Stmt& at) const;

    clang::ASTContext& ast_;
    Helpers& helpers_;
    std::string prelude_;  ///< Lines that must run before the expression that is being written.
    std::string declarations_;
    std::map<const clang::Expr*, std::string> stand_ins_;  ///< For expressions that have been worked out elsewhere.
    const clang::Expr* unused_ = nullptr;                  ///< Its value is thrown away.
    bool may_hoist_ = true;
    double repeats_ = 1;  ///< A guess at the passes of the loops round the present point.

private:
    std::optional<std::string> folded(const clang::Expr& given);
    std::string cast(const clang::CastExpr& given);
    std::string unary(const clang::UnaryOperator& given);
    std::string binary(const clang::BinaryOperator& given);
    std::string assignment_text(const clang::BinaryOperator& given);
    std::string right_operand(const clang::BinaryOperator& given);
    void note_fusable(const clang::BinaryOperator& given);
    std::string call(const clang::CallExpr& given);
    std::string either(const clang::Expr& condition, const clang::Stmt& first, const clang::Stmt* second);
    std::optional<std::string> void_statement(const clang::Expr& given);
    std::string logical(const clang::BinaryOperator& given);
    std::string choice(const clang::ConditionalOperator& given);
    std::string without_prelude(const clang::Expr& given, const Text& write);
    void count(double& kind, const clang::Expr& result);
};

}  // namespace pdlb::cc
