#pragma once

#include <functional>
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

    virtual std::string object(const clang::Expr& place, bool reads, bool writes) = 0;
    virtual std::string declaration(const clang::VarDecl& variable, const clang::Stmt& at) = 0;
    /// An expression that stands as a statement.
    virtual std::string effect(const clang::Expr& given);
    /// The text of what runs if `test` holds, and if it fails.
    virtual std::pair<std::string, std::string> branches(const clang::Expr& test, const Text& yes, const Text& no);
    virtual std::string loop(const clang::Stmt& given);
    virtual std::string selection(const clang::SwitchStmt& given);
    /// `break`, `continue` or `return`.
    virtual std::string jump(const clang::Stmt& given) = 0;

    /// A loop, given what is to come before each test of it.
    std::string loop_text(const clang::Stmt& given, const std::string& before_test, const Text& body);
    /// A `switch`. `at_label` is called wherever it may be entered.
    std::string selection_text(const clang::SwitchStmt& given, const std::string& test,
                               const std::function<void()>& at_label);
    [[noreturn]] void refuse(const clang::Stmt& at, const std::string& reason) const;
    std::string type_text(clang::QualType type, const clang::Stmt& at) const;

    clang::ASTContext& ast_;
    Helpers& helpers_;

private:
    std::optional<std::string> folded(const clang::Expr& given);
    std::string cast(const clang::CastExpr& given);
    std::string unary(const clang::UnaryOperator& given);
    std::string binary(const clang::BinaryOperator& given);
    std::string assignment_text(const clang::BinaryOperator& given);
    std::string right_operand(const clang::BinaryOperator& given);
    void note_fusable(const clang::BinaryOperator& given);
    std::string call(const clang::CallExpr& given);
    std::string truth(const clang::Expr& test);
    void count(double& kind, const clang::Expr& result);

    const clang::Expr* unused_ = nullptr;  // Its value is thrown away.
    double repeats_ = 1;                   // A guess at the passes of the loops round the present point.
};

}  // namespace pdlb::cc
