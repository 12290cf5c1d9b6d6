#include "frontend/cc/compiler/sums.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

namespace pdlb::cc {
namespace {

/// Whether a sum of terms adds the variable once, and is computed in a type of its own kind.
bool has_term(const clang::Expr& sum, const clang::VarDecl& variable) {
    if (variable_of(&sum) == &variable) return true;
    const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(sum.IgnoreParenImpCasts());
    if (binary == nullptr || !binary->isAdditiveOp() ||
        binary->getType()->isIntegerType() != variable.getType()->isIntegerType())
        return false;
    return has_term(*binary->getLHS(), variable) ||
           (binary->getOpcode() == clang::BO_Add && has_term(*binary->getRHS(), variable));
}

/// How often a statement must name its target to be adding to it. Zero if it does something else.
int names_for_adding(const clang::Expr& statement, const clang::VarDecl& variable) {
    const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&statement);
    if (binary == nullptr) return 1;
    if (binary->getOpcode() == clang::BO_Assign) return has_term(*binary->getRHS(), variable) ? 2 : 0;
    const bool adds = binary->getOpcode() == clang::BO_AddAssign || binary->getOpcode() == clang::BO_SubAssign;
    return adds && (!variable.getType()->isIntegerType() || binary->getRHS()->getType()->isIntegerType()) ? 1 : 0;
}

/// One statement's part in a sum.
struct Update {
    Sum::Kind kind = Sum::Kind::total;
    int names = 0;  // How often it names the variable. Zero if it does something else.
    bool depends_on_order = false;
};

/// For a variable that takes `value` when `test` comes out as `outcome`, and otherwise stays.
Update choice_of_extreme(const clang::Expr& test, bool outcome, const clang::Expr& value,
                         const clang::VarDecl& variable, int names) {
    const clang::ASTContext& ast = variable.getASTContext();
    const auto* comparison = llvm::dyn_cast<clang::BinaryOperator>(test.IgnoreParenImpCasts());
    if (comparison == nullptr || !comparison->isRelationalOp()) return {};
    const bool is_on_right = variable_of(comparison->getRHS()) == &variable;
    if (!is_on_right && variable_of(comparison->getLHS()) != &variable) return {};
    const clang::Expr& rival = *(is_on_right ? comparison->getLHS() : comparison->getRHS());
    const bool fits = ast.hasSameUnqualifiedType(rival.getType(), variable.getType()) ||
                      ast.hasSameUnqualifiedType(rival.IgnoreImpCasts()->getType(), variable.getType());
    if (!targets_in(&rival).empty() || !fits ||
        spelling_of(*rival.IgnoreParenImpCasts(), ast) != spelling_of(*value.IgnoreParenImpCasts(), ast))
        return {};
    const bool is_greater = comparison->getOpcode() == clang::BO_GT || comparison->getOpcode() == clang::BO_GE;
    // A NaN fails every test, so where failing takes it in, it wipes out all that came before.
    return {(is_greater == is_on_right) == outcome ? Sum::Kind::greatest : Sum::Kind::least, names,
            !outcome && !variable.getType()->isIntegerType()};
}

/// For alternatives that are to become the variable's value.
Update conditional_extreme(const clang::Stmt& node, const clang::VarDecl& variable, int names) {
    const std::optional<Alternatives> choice = alternatives_in(node);
    if (choice && variable_of(choice->no) == &variable)
        return choice_of_extreme(*choice->test, true, *choice->yes, variable, names);
    if (choice && variable_of(choice->yes) == &variable)
        return choice_of_extreme(*choice->test, false, *choice->no, variable, names);
    return {};
}

/// For a function of the program's own that only returns one of its two arguments, by comparing them.
Update own_extreme(const clang::CallExpr& call, const clang::FunctionDecl& definition, const clang::VarDecl& variable) {
    if (definition.getBody() == nullptr || definition.getNumParams() != 2) return {};
    for (const clang::QualType type :
         {definition.getReturnType(), definition.getParamDecl(0)->getType(), definition.getParamDecl(1)->getType()}) {
        if (!variable.getASTContext().hasSameUnqualifiedType(type, variable.getType())) return {};
    }
    const clang::VarDecl& kept = *definition.getParamDecl(variable_of(call.getArg(0)) == &variable ? 0 : 1);
    const auto names = std::ranges::count(nodes_in<clang::DeclRefExpr>(definition.getBody()), &kept, variable_of);
    return names == 2 ? conditional_extreme(*definition.getBody(), kept, 2) : Update{};
}

Update call_of_extreme(const clang::CallExpr& call, const clang::VarDecl& variable) {
    const clang::FunctionDecl* callee = call.getDirectCallee();
    if (callee == nullptr || call.getNumArgs() != 2) return {};
    if (variable_of(call.getArg(0)) != &variable && variable_of(call.getArg(1)) != &variable) return {};
    if (const clang::FunctionDecl* definition = callee->getDefinition())
        return own_extreme(call, *definition, variable);
    if (callee->getBuiltinID() == 0 || variable.getType()->isIntegerType()) return {};
    const std::string name = callee->getNameAsString();
    if (name == "fmax" || name == "fmaxf") return {Sum::Kind::fmax, 2};
    return name == "fmin" || name == "fminf" ? Update{Sum::Kind::fmin, 2} : Update{};
}

Update update_in(const clang::Expr& statement, const clang::Expr* guard, const clang::VarDecl& variable) {
    if (const int names = names_for_adding(statement, variable))
        return {Sum::Kind::total, names, !variable.getType()->isIntegerType()};
    const clang::Expr* value = setting_in(&statement).second;
    if (value == nullptr) return {};
    if (const Update update = conditional_extreme(*value, variable, 3); update.names > 0) return update;
    const auto* call = llvm::dyn_cast<clang::CallExpr>(value->IgnoreParenImpCasts());
    if (const Update update = call != nullptr ? call_of_extreme(*call, variable) : Update{}; update.names > 0)
        return update;
    return guard != nullptr ? choice_of_extreme(*guard, true, *value, variable, 2) : Update{};
}

using EffectVisitor = std::function<void(const clang::Expr& effect, const clang::Expr* guard)>;

/// Visits the expressions whose values are thrown away. `guard` is the test of an `if` that holds nothing else.
void for_each_effect(const clang::Stmt* statement, const EffectVisitor& visit) {
    if (statement == nullptr) return;
    if (const auto* expression = llvm::dyn_cast<clang::Expr>(statement))
        return visit(*expression->IgnoreParens(), nullptr);
    if (is_loop(*statement)) return for_each_effect(body_of(*statement), visit);
    if (const auto* choice = llvm::dyn_cast<clang::IfStmt>(statement)) {
        const std::vector<const clang::Stmt*> inside = statements_in(choice->getThen());
        const auto* only =
            inside.size() == 1 && choice->getElse() == nullptr ? llvm::dyn_cast<clang::Expr>(inside[0]) : nullptr;
        if (only != nullptr) return visit(*only->IgnoreParens(), choice->getCond());
        for_each_effect(choice->getThen(), visit);
        return for_each_effect(choice->getElse(), visit);
    }
    if (const auto* choice = llvm::dyn_cast<clang::SwitchStmt>(statement))
        return for_each_effect(choice->getBody(), visit);
    if (const auto* label = llvm::dyn_cast<clang::SwitchCase>(statement))
        return for_each_effect(label->getSubStmt(), visit);
    if (!llvm::isa<clang::CompoundStmt>(statement)) return;
    for (const clang::Stmt* inner : statement->children()) for_each_effect(inner, visit);
}

}  // namespace

std::string Sum::taking_in(const std::string& whole, const std::string& part) const {
    if (kind == Kind::total) return fmt::format("{} += {};\n", whole, part);
    if (kind == Kind::fmax || kind == Kind::fmin)
        return fmt::format("{0} = {1}({0}, {2});\n", whole, kind == Kind::fmax ? "fmax" : "fmin", part);
    return fmt::format("if ({1} {2} {0}) {0} = {1};\n", whole, part, kind == Kind::greatest ? '>' : '<');
}

std::vector<Sum> sums_in(const clang::ForStmt& loop) {
    std::vector<Sum> sums;
    std::map<const clang::VarDecl*, int> other_uses;
    for_each_effect(loop.getBody(), [&](const clang::Expr& statement, const clang::Expr* guard) {
        const clang::VarDecl* variable = variable_of(target_of(statement));
        if (variable == nullptr || !variable->getType()->isRealType() || variable->getType()->isBooleanType()) return;
        const Update update = update_in(statement, guard, *variable);
        auto sum = std::ranges::find(sums, variable, &Sum::variable);
        if (sum == sums.end()) sum = sums.insert(sum, {variable, update.kind, false});
        sum->depends_on_order = sum->depends_on_order || update.depends_on_order;
        if (sum->kind == update.kind) other_uses[variable] -= update.names;
    });
    for (const auto* name : nodes_in<clang::DeclRefExpr>(&loop)) ++other_uses[variable_of(name)];
    for (const auto* declarations : nodes_in<clang::DeclStmt>(&loop)) {
        for (const clang::Decl* each : declarations->decls()) ++other_uses[llvm::dyn_cast<clang::VarDecl>(each)];
    }
    std::erase_if(sums, [&](const Sum& sum) { return other_uses[sum.variable] != 0; });
    return sums;
}

}  // namespace pdlb::cc
