#include "frontend/cc/compiler/sums.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

#include "frontend/cc/compiler/callees.hpp"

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
    long flag = 0;
};

/// For `x *= y`, `x = x | y` and the like.
Update by_operator(const clang::Expr& statement, const clang::VarDecl& variable) {
    const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&statement);
    if (binary == nullptr) return {};
    const bool is_compound = binary->isCompoundAssignmentOp();
    if (!is_compound) binary = llvm::dyn_cast<clang::BinaryOperator>(binary->getRHS()->IgnoreParenImpCasts());
    if (binary == nullptr || binary->isAssignmentOp() != is_compound || binary->isLogicalOp() ||
        (variable_of(binary->getLHS()) != &variable && variable_of(binary->getRHS()) != &variable))
        return {};
    const bool is_integer = variable.getType()->isIntegerType();
    if (is_integer && !binary->getRHS()->getType()->isIntegerType()) return {};
    const std::map<char, Sum::Kind> kinds{
        {'*', Sum::Kind::product}, {'&', Sum::Kind::all_bits}, {'|', Sum::Kind::any_bits}, {'^', Sum::Kind::odd_bits}};
    const auto kind = kinds.find(binary->getOpcodeStr().front());
    return kind != kinds.end() ? Update{kind->second, is_compound ? 1 : 2, !is_integer} : Update{};
}

/// For `x = x && y` and `x = x || y`. A part may work out a `y` that the whole would have skipped.
Update by_logic(const clang::Expr* value, const clang::VarDecl& variable) {
    const auto* binary =
        value != nullptr ? llvm::dyn_cast<clang::BinaryOperator>(value->IgnoreParenImpCasts()) : nullptr;
    if (binary == nullptr || !binary->isLogicalOp() || !variable.getType()->isIntegerType() || has_effects(*binary) ||
        runs_a_loop(binary))
        return {};
    const auto is_operand = [&](const clang::BinaryOperator* link) {
        for (; link != nullptr && link->getOpcode() == binary->getOpcode();
             link = llvm::dyn_cast<clang::BinaryOperator>(link->getLHS()->IgnoreParenImpCasts())) {
            if (variable_of(link->getLHS()) == &variable || variable_of(link->getRHS()) == &variable) return true;
        }
        return false;
    };
    if (!is_operand(binary)) return {};
    return binary->getOpcode() == clang::BO_LAnd ? Update{Sum::Kind::all_true, 2}
                                                 : Update{Sum::Kind::flag, 2, false, 1};
}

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
    if (has_effects(rival) || !fits ||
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
    if (name.ends_with('f') && !variable.getType()->isSpecificBuiltinType(clang::BuiltinType::Float)) return {};
    if (name == "fmax" || name == "fmaxf") return {Sum::Kind::fmax, 2};
    return name == "fmin" || name == "fminf" ? Update{Sum::Kind::fmin, 2} : Update{};
}

Update update_in(const clang::Expr& statement, const clang::Expr* guard, const clang::VarDecl& variable) {
    const clang::Expr* value = setting_in(&statement).second;
    const Update extreme =
        guard != nullptr && value != nullptr ? choice_of_extreme(*guard, true, *value, variable, 2) : Update{};
    if (clang::Expr::EvalResult flag; value != nullptr && extreme.names == 0 && variable.getType()->isIntegerType() &&
                                      value->EvaluateAsInt(flag, variable.getASTContext()) &&
                                      flag.Val.getInt().isRepresentableByInt64() &&
                                      flag.Val.getInt().getExtValue() == short(flag.Val.getInt().getExtValue()))
        return {Sum::Kind::flag, 1, false, flag.Val.getInt().getExtValue()};
    if (const Update update = by_logic(value, variable); update.names > 0) return update;
    if (variable.getType()->isBooleanType()) return {};
    if (const int names = names_for_adding(statement, variable))
        return {Sum::Kind::total, names, !variable.getType()->isIntegerType()};
    if (const Update update = by_operator(statement, variable); update.names > 0) return update;
    if (value == nullptr) return {};
    if (const Update update = conditional_extreme(*value, variable, 3); update.names > 0) return update;
    const auto* call = llvm::dyn_cast<clang::CallExpr>(value->IgnoreParenImpCasts());
    if (const Update update = call != nullptr ? call_of_extreme(*call, variable) : Update{}; update.names > 0)
        return update;
    return extreme;
}

using EffectVisitor = std::function<void(const clang::Expr& effect, const clang::Expr* guard)>;

/// Visits the expressions whose values are thrown away. `guard` is the test of an `if` that holds nothing else.
void for_each_effect(const clang::Stmt* statement, const EffectVisitor& visit) {
    statement = unlabelled(statement);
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

bool Sum::is_reduction_by(const std::string& operation) const {
    if (operation == "&&") return kind == Kind::all_true || (kind == Kind::flag && flag == 0);
    if (operation == "||") return kind == Kind::flag && flag == 1;
    const std::multimap<std::string, Kind> kinds{{"+", Kind::total},      {"-", Kind::total},    {"*", Kind::product},
                                                 {"max", Kind::greatest}, {"max", Kind::fmax},   {"min", Kind::least},
                                                 {"min", Kind::fmin},     {"&", Kind::all_bits}, {"|", Kind::any_bits},
                                                 {"^", Kind::odd_bits}};
    const auto [first, last] = kinds.equal_range(operation);
    return std::any_of(first, last, [&](const auto& entry) { return entry.second == kind; });
}

std::string Sum::taking_in(const std::string& whole, const std::string& part) const {
    if (kind == Kind::flag) return fmt::format("if ({1} == {2}) {0} = {1};\n", whole, part, flag);
    // A part that no statement has changed still has the whole's first value.
    if (kind == Kind::all_true) return fmt::format("if ({0} != 0 && ({1} == 0 || {1} == 1)) {0} = {1};\n", whole, part);
    for (const char* sign : {"+", "*", "&", "|", "^"}) {
        if (is_reduction_by(sign)) return fmt::format("{} {}= {};\n", whole, sign, part);
    }
    if (kind == Kind::fmax || kind == Kind::fmin)
        return fmt::format("{0} = {1}({0}, {2});\n", whole, kind == Kind::fmax ? "fmax" : "fmin", part);
    return fmt::format("if ({1} {2} {0}) {0} = {1};\n", whole, part, kind == Kind::greatest ? '>' : '<');
}

const clang::Expr* term_in(const clang::Stmt& statement) {
    const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&statement);
    const clang::VarDecl* sum = variable_of(target_of(statement));
    if (binary == nullptr || sum == nullptr) return nullptr;
    if (binary->getOpcode() == clang::BO_Assign) {
        binary = llvm::dyn_cast<clang::BinaryOperator>(binary->getRHS()->IgnoreParenImpCasts());
        return binary != nullptr && binary->isAdditiveOp() && variable_of(binary->getLHS()) == sum ? binary->getRHS()
                                                                                                   : nullptr;
    }
    const bool adds = binary->getOpcode() == clang::BO_AddAssign || binary->getOpcode() == clang::BO_SubAssign;
    return adds ? binary->getRHS() : nullptr;
}

std::vector<Sum> sums_in(const clang::ForStmt& loop) {
    std::vector<Sum> sums;
    std::map<const clang::VarDecl*, int> other_uses;
    for_each_effect(loop.getBody(), [&](const clang::Expr& statement, const clang::Expr* guard) {
        const clang::VarDecl* variable = variable_of(target_of(statement));
        if (variable == nullptr || !variable->getType()->isRealType()) return;
        const Update update = update_in(statement, guard, *variable);
        auto sum = std::ranges::find(sums, variable, &Sum::variable);
        if (sum == sums.end()) sum = sums.insert(sum, {variable, update.kind, false, update.flag});
        sum->depends_on_order = sum->depends_on_order || update.depends_on_order;
        if (sum->kind == update.kind && sum->flag == update.flag) other_uses[variable] -= update.names;
    });
    for (const clang::Stmt* code : code_run_by(&loop)) {
        for (const auto* name : nodes_in<clang::DeclRefExpr>(code)) ++other_uses[variable_of(name)];
    }
    for (const clang::VarDecl* variable : declared_in(&loop)) ++other_uses[variable];
    std::erase_if(sums, [&](const Sum& sum) { return other_uses[sum.variable] != 0; });
    return sums;
}

}  // namespace pdlb::cc
