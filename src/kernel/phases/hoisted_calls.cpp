// No jump may lead into an expression, so a call that synchronises is taken out of its own and made before it.

#include "kernel/phases/function_copy.hpp"

#include <fmt/format.h>

#include <vector>

#include "kernel/guard/syntax.hpp"

namespace pdlb::kernel {

std::string FunctionCopy::hoist(const clang::Stmt* expression) {
    if (!synchronization_.occurs_in(expression)) {
        rewrite(expression);
        return "";
    }
    if (synchronization_.is_call(*expression)) return hoist_call(llvm::cast<clang::CallExpr>(*expression));
    if (const auto* block = llvm::dyn_cast<clang::StmtExpr>(expression)) return hoist_block(*block);
    if (llvm::isa<clang::BinaryConditionalOperator, clang::GenericSelectionExpr, clang::ChooseExpr, clang::BlockExpr>(
            expression))
        refuse(expression->getBeginLoc(), "a barrier within 'a ?: b', _Generic or __builtin_choose_expr");
    // With vectors, `&&`, `||` and `?:` evaluate all their operands.
    const auto* pair = llvm::dyn_cast<clang::BinaryOperator>(expression);
    if (pair != nullptr && (pair->isCommaOp() || (pair->isLogicalOp() && !pair->getType()->isVectorType())))
        return hoist_sequence(*pair);
    const auto* choice = llvm::dyn_cast<clang::ConditionalOperator>(expression);
    if (choice != nullptr && !choice->getCond()->getType()->isVectorType()) return hoist_choice(*choice);
    return hoist_operands(*expression);
}

std::string FunctionCopy::hoist_operands(const clang::Stmt& expression) {
    std::string statements;
    for (const clang::Stmt* operand : expression.children()) statements += hoist(operand);
    return statements;
}

std::string FunctionCopy::hoist_call(const clang::CallExpr& call) {
    std::string statements = hoist_operands(call);
    if (is_barrier(call)) {
        for (const clang::Expr* argument : call.arguments()) {
            if (argument->HasSideEffects(ast_)) statements += text_.text_of(argument) + "; ";
        }
        replace_by(call, "");
        return statements + loop_.wait() + "; ";
    }
    const clang::FunctionDecl* callee = own_callee(call);
    if (callee == nullptr) return statements + hoist_collective(call);
    const std::string result = add_result(call, fmt::format("__typeof__({})", text_.text_of(&call)), statements);
    statements += FunctionCopy(*callee, loop_, synchronization_).as_call(call, *this, result);
    replace_by(call, result);
    return statements;
}

/// Its own barriers must not be in a branch either, so it is called after every phase, with its latest arguments.
std::string FunctionCopy::hoist_collective(const clang::CallExpr& call) {
    const auto declare = [&](const clang::Expr& value) {
        std::string name = loop_.new_name("operand");
        loop_.declare(fmt::format("{} {} = 0; ", spelling_of(value.getType(), ast_), name));
        return name;
    };
    std::string statements;
    std::vector<std::string> arguments;
    for (const clang::Expr* argument : call.arguments())
        statements += fmt::format("{} = ({}); ", arguments.emplace_back(declare(*argument)), text_.text_of(argument));
    const std::string latest = declare(call);
    loop_.add_collective(
        fmt::format("{} = {}({}); ", latest, call.getDirectCallee()->getNameAsString(), fmt::join(arguments, ", ")));
    statements += loop_.wait() + "; ";
    const std::string result = add_result(call, spelling_of(call.getType(), ast_), statements);
    replace_by(call, result);
    return fmt::format("{}{} = {}; ", statements, result, latest);
}

std::string FunctionCopy::hoist_sequence(const clang::BinaryOperator& sequence) {
    if (sequence.isCommaOp()) {
        std::string statements = evaluate(sequence.getLHS());
        statements += hoist(sequence.getRHS());
        replace_by(sequence, "(" + text_.text_of(sequence.getRHS()) + ")");
        return statements;
    }
    std::string statements;
    const std::string result = add_result(sequence, "bool", statements);
    statements += evaluate(sequence.getLHS(), result);
    statements += fmt::format("if ({}{}) {{ {}}} ", sequence.getOpcode() == clang::BO_LOr ? "!" : "", result,
                              evaluate(sequence.getRHS(), result));
    replace_by(sequence, "((int)" + result + ")");
    return statements;
}

std::string FunctionCopy::hoist_choice(const clang::ConditionalOperator& choice) {
    std::string statements;
    const std::string result = add_result(choice, fmt::format("__typeof__({})", text_.text_of(&choice)), statements);
    statements += hoist(choice.getCond());
    statements += fmt::format("if ({}) {{ {}}} ", text_.text_of(choice.getCond()), evaluate(choice.getLHS(), result));
    statements += fmt::format("else {{ {}}} ", evaluate(choice.getRHS(), result));
    replace_by(choice, result);
    return statements;
}

std::string FunctionCopy::hoist_block(const clang::StmtExpr& block) {
    std::string statements;
    const std::string result = add_result(block, spelling_of(block.getType(), ast_), statements);
    const clang::CompoundStmt& body = *block.getSubStmt();
    for (const clang::Stmt* statement : body.body()) {
        const auto* value = statement == body.getStmtExprResult() ? llvm::dyn_cast<clang::Expr>(statement) : nullptr;
        if (value != nullptr) {
            text_.replace(value->getSourceRange(), evaluate(value, result));
        } else {
            rewrite(statement);
        }
    }
    statements += text_.text_of(&body);
    replace_by(block, result);
    return statements;
}

std::string FunctionCopy::evaluate(const clang::Expr* expression, const std::string& target) {
    if (expression == nullptr) return "";
    const std::string first = hoist(expression);
    return fmt::format("{}{}({}); ", first, target.empty() ? "(void)" : target + " = ", text_.text_of(expression));
}

std::string FunctionCopy::add_result(const clang::Expr& expression, const std::string& type, std::string& statements) {
    if (expression.getType()->isVoidType()) return "";
    std::string name = loop_.new_name("result");
    statements += fmt::format("{} {}; ", type, name);
    if (expression.getType()->isRecordType()) statements += loop_.keep(name);
    return name;
}

void FunctionCopy::replace_by(const clang::Expr& expression, const std::string& result) {
    text_.replace(expression.getSourceRange(), result.empty() ? "((void)0)" : result);
}

}  // namespace pdlb::kernel
