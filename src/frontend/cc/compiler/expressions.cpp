#include "frontend/cc/compiler/expressions.hpp"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/helpers.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {
namespace {

constexpr double guessed_loop_passes = 16;

std::string real_literal(double value, bool is_float) {
    const char* type = is_float ? "float" : "double";
    if (std::isnan(value)) return fmt::format("({}({})NAN)", std::signbit(value) ? "-" : "", type);
    if (std::isinf(value)) return fmt::format("({}({})INFINITY)", value < 0 ? "-" : "", type);
    std::string text = is_float ? fmt::format("{}", float(value)) : fmt::format("{}", value);
    if (text.find_first_of(".e") == std::string::npos) text += ".0";
    if (is_float) text += 'f';
    return std::signbit(value) ? "(" + text + ")" : text;
}

std::string integer_literal(const llvm::APSInt& value, Scalar type) {
    const std::string suffix = type == Scalar::u64 ? "UL" : type == Scalar::i64 ? "L" : type == Scalar::u32 ? "U" : "";
    if (!value.isNegative()) return fmt::format("{}{}", value.getZExtValue(), suffix);
    if (!value.isMinSignedValue()) return fmt::format("({}{})", value.getSExtValue(), suffix);
    return fmt::format("({}{} - 1)", value.getSExtValue() + 1, suffix);
}

bool can_be_jumped_into(const clang::Stmt& statement) {
    std::size_t own_cases = 0;
    for (const auto* selection : nodes_in<clang::SwitchStmt>(&statement)) {
        for (const clang::SwitchCase* label = selection->getSwitchCaseList(); label != nullptr;
             label = label->getNextSwitchCase())
            ++own_cases;
    }
    const auto is_used = [](const clang::LabelStmt* label) { return label->getDecl()->isUsed(); };
    return nodes_in<clang::SwitchCase>(&statement).size() > own_cases ||
           std::ranges::any_of(nodes_in<clang::LabelStmt>(&statement), is_used);
}

bool divides(const clang::BinaryOperator& given) {
    const clang::BinaryOperatorKind kind = given.getOpcode();
    return kind == clang::BO_Div || kind == clang::BO_Rem || kind == clang::BO_DivAssign || kind == clang::BO_RemAssign;
}

}  // namespace

void CodeWriter::refuse(const clang::Stmt& at, const std::string& reason) const {
    throw Unfit(reason, line_of(at, ast_));
}

std::string CodeWriter::type_text(clang::QualType type, const clang::Stmt& at) const {
    const std::optional<Scalar> scalar = scalar_of(type, ast_);
    if (!scalar) refuse(at, fmt::format("it computes with the type '{}', which a kernel cannot", type.getAsString()));
    return opencl_type(*scalar);
}

CodeWriter::Hoisted CodeWriter::hoisted(const Text& write) {
    std::string outer = std::exchange(prelude_, "");
    std::string value = write();
    return {std::exchange(prelude_, std::move(outer)), std::move(value)};
}

CodeWriter::Hoisted CodeWriter::full_expression(const clang::Stmt&, const Text& write) {
    return hoisted(write);
}

std::string CodeWriter::temporary(Scalar type) {
    std::string name = helpers_.new_name("value");
    declarations_ += fmt::format("{} {};\n", opencl_type(type), name);
    return name;
}

void CodeWriter::refuse_form(const clang::Expr& given) const {
    refuse(given, fmt::format("a kernel cannot have '{:.60}'", spelling_of(given, ast_)));
}

std::string CodeWriter::pointer_test(const clang::Expr& test) {
    refuse(test,
           fmt::format("it tests '{:.60}', which compares pointers; compare subscripts", spelling_of(test, ast_)));
}

void CodeWriter::count(double& kind, const clang::Expr& result) {
    kind += repeats_;
    operations.has_floating = operations.has_floating || result.getType()->isRealFloatingType();
}

std::optional<std::string> CodeWriter::folded(const clang::Expr& given) {
    const std::optional<Scalar> type = scalar_of(given.getType(), ast_);
    clang::Expr::EvalResult result;
    if (!type || !given.isPRValue() || !given.EvaluateAsRValue(result, ast_) || result.HasSideEffects)
        return std::nullopt;
    if (result.Val.isInt()) return integer_literal(result.Val.getInt(), *type);
    if (!result.Val.isFloat()) return std::nullopt;
    operations.has_floating = true;
    return real_literal(result.Val.getFloat().convertToDouble(), *type == Scalar::f32);
}

std::string CodeWriter::cast(const clang::CastExpr& given) {
    const clang::Expr& inner = *given.getSubExpr();
    if (given.getCastKind() == clang::CK_ToVoid) return "(void)" + expression(inner);
    const std::string type = type_text(given.getType(), given);
    if (given.getCastKind() == clang::CK_PointerToIntegral) type_text(inner.getType(), given);
    if (given.getCastKind() == clang::CK_LValueToRValue) return object(*inner.IgnoreParens(), true, false);
    if (given.getType()->isBooleanType()) return fmt::format("(({}) != 0)", truth(inner));
    if (given.getCastKind() == clang::CK_FloatingToIntegral) {
        type_text(inner.getType(), given);
        return helpers_.converted(expression(inner), *scalar_of(inner.getType(), ast_),
                                  *scalar_of(given.getType(), ast_));
    }
    // OpenCL C converts scalars by C's rules.
    return llvm::isa<clang::ImplicitCastExpr>(given) ? expression(inner)
                                                     : fmt::format("({}){}", type, expression(inner));
}

/// OpenCL C 1.2 takes no floating value as a condition of `?:`.
std::string CodeWriter::truth(const clang::Expr& test) {
    if (test.getType()->isPointerType()) return pointer_test(test);
    return test.getType()->isRealFloatingType() ? fmt::format("(({}) != 0)", expression(test)) : expression(test);
}

std::string CodeWriter::unary(const clang::UnaryOperator& given) {
    const clang::Expr& inner = *given.getSubExpr();
    const std::string sign = clang::UnaryOperator::getOpcodeStr(given.getOpcode()).str();
    if (given.getOpcode() == clang::UO_Extension) return expression(inner);
    type_text(given.getType(), given);
    count(operations.simple, given);
    if (given.getOpcode() == clang::UO_LNot) return sign + truth(inner);
    if (given.isArithmeticOp()) return sign + grouped(expression(inner));
    if (!given.isIncrementDecrementOp() || given.getType()->isBooleanType())
        refuse(given, fmt::format("it applies '{}' there", sign));
    const std::string target = object(*inner.IgnoreParens(), true, true);
    note_change(given);
    if (given.getType()->isIntegerType()) return given.isPrefix() ? sign + target : target + sign;
    // OpenCL C has no ++ for floating types.
    if (given.isPostfix() && &given != unused_)
        refuse(given, fmt::format("it uses the value of a floating '{}'", sign));
    helpers_.note_sum(given);
    return fmt::format("({} {}= 1)", target, sign[0]);
}

void CodeWriter::note_fusable(const clang::BinaryOperator& given) {
    const bool is_compound = given.isCompoundAssignmentOp();
    if (!given.getRHS()->getType()->isRealFloatingType() && !given.getLHS()->getType()->isRealFloatingType()) return;
    const clang::BinaryOperatorKind kind =
        is_compound ? clang::BinaryOperator::getOpForCompoundAssignment(given.getOpcode()) : given.getOpcode();
    if (clang::BinaryOperator::isAdditiveOp(kind)) helpers_.note_sum(given);
    // A division by a power of two becomes a multiplication.
    if (kind == clang::BO_Mul || (kind == clang::BO_Div && given.getRHS()->isEvaluatable(ast_)))
        helpers_.note_product(given);
}

/// An integer division by zero raises SIGFPE on the host, and gives some number on a GPU.
std::string CodeWriter::right_operand(const clang::BinaryOperator& given) {
    const clang::Expr& right = *given.getRHS();
    std::string text = expression(right);
    clang::Expr::EvalResult constant;
    const bool is_safe = !divides(given) || !given.getLHS()->getType()->isIntegerType() ||
                         !right.getType()->isIntegerType() ||
                         (right.EvaluateAsInt(constant, ast_) && constant.Val.getInt() != 0);
    if (is_safe) return text;
    type_text(right.getType(), given);
    return helpers_.nonzero(text, *scalar_of(right.getType(), ast_));
}

std::string CodeWriter::assignment_text(const clang::BinaryOperator& given) {
    const std::string sign = given.getOpcodeStr().str();
    const bool is_compound = given.isCompoundAssignmentOp();
    if (is_compound && given.getType()->isBooleanType()) refuse(given, fmt::format("it applies '{}' to a _Bool", sign));
    const std::string value = right_operand(given);
    const std::string target = object(*given.getLHS()->IgnoreParens(), is_compound, true);
    note_change(given);
    const clang::QualType computed = given.getRHS()->getType();
    if (!is_compound || !given.getType()->isIntegerType() || !computed->isRealFloatingType())
        return fmt::format("{} {} {}", target, sign, value);

    // The conversion back to an integer has to be written out, so the target is named twice.
    type_text(computed, given);
    if (!targets_in(given.getLHS()).empty())
        refuse(given, fmt::format("it changes a subscript on the left of '{}'", sign));
    return fmt::format("{} = {}", target,
                       helpers_.converted(fmt::format("{} {} {}", target, sign[0], grouped(value)),
                                          *scalar_of(computed, ast_), *scalar_of(given.getType(), ast_)));
}

std::string CodeWriter::binary(const clang::BinaryOperator& given) {
    const clang::BinaryOperatorKind kind = given.getOpcode();
    const std::string sign = given.getOpcodeStr().str();
    if (given.isComparisonOp() && given.getLHS()->getType()->isPointerType()) return pointer_test(given);
    if (kind != clang::BO_Comma && !given.isLogicalOp()) type_text(given.getLHS()->getType(), given);
    const bool is_by_constant = given.getType()->isIntegerType() && given.getRHS()->isEvaluatable(ast_);
    if (kind != clang::BO_Assign)
        count(divides(given) && !is_by_constant ? operations.divisions : operations.simple, given);

    note_fusable(given);
    if (given.isAssignmentOp()) return assignment_text(given);
    if (given.isLogicalOp()) return logical(given);
    const std::string left = expression(*given.getLHS());
    if (kind != clang::BO_Comma) return fmt::format("{} {} {}", left, sign, right_operand(given));
    const Hoisted right = hoisted([&] { return expression(*given.getRHS()); });
    if (right.before.empty()) return left + ", " + right.value;
    prelude_ += left + ";\n" + right.before;
    return right.value;
}

std::string CodeWriter::logical(const clang::BinaryOperator& given) {
    const bool needs_both = given.getOpcode() == clang::BO_LAnd;
    const std::string left = truth(*given.getLHS());
    Hoisted right;
    const Text write_right = [&] { return (right = hoisted([&] { return truth(*given.getRHS()); })).value; };
    const Text nothing = [] { return ""; };
    branches(*given.getLHS(), needs_both ? write_right : nothing, needs_both ? nothing : write_right, false);
    if (right.before.empty()) return fmt::format("{} {} {}", left, needs_both ? "&&" : "||", right.value);
    std::string result = temporary(Scalar::i32);
    prelude_ += fmt::format("{} = {} != 0;\n", result, grouped(left)) +
                block_of(fmt::format("if ({}{})", needs_both ? "" : "!", result),
                         right.before + fmt::format("{} = {} != 0;\n", result, grouped(right.value)));
    return result;
}

std::string CodeWriter::choice(const clang::ConditionalOperator& given) {
    type_text(given.getType(), given);
    const std::string test = truth(*given.getCond());
    Hoisted yes;
    Hoisted no;
    branches(
        *given.getCond(), [&] { return (yes = hoisted([&] { return expression(*given.getTrueExpr()); })).value; },
        [&] { return (no = hoisted([&] { return expression(*given.getFalseExpr()); })).value; }, false);
    if (yes.before.empty() && no.before.empty()) return fmt::format("{} ? {} : {}", test, yes.value, no.value);
    std::string result = temporary(*scalar_of(given.getType(), ast_));
    const auto taking = [&](const Hoisted& side) {
        return side.before + fmt::format("{} = {};\n", result, grouped(side.value));
    };
    prelude_ += block_of(fmt::format("if ({})", test), taking(yes)) + block_of("else", taking(no));
    return result;
}

std::string CodeWriter::call(const clang::CallExpr& given) {
    if (std::optional<std::string> value = inlined(given)) return *value;
    const Helpers::Callee& callee = helpers_.callee_of(given);
    operations.simple += repeats_ * callee.operations.simple;
    operations.divisions += repeats_ * callee.operations.divisions;
    operations.functions += repeats_ * callee.operations.functions;
    operations.has_floating = operations.has_floating || callee.operations.has_floating;
    operations.has_loop = operations.has_loop || callee.operations.has_loop;
    Names arguments;
    for (const clang::Expr* argument : given.arguments()) arguments.push_back(expression(*argument));
    return callee.call(arguments);
}

std::string CodeWriter::expression(const clang::Expr& given) {
    if (const auto known = stand_ins_.find(&given); known != stand_ins_.end()) return known->second;
    if (std::optional<std::string> literal = folded(given)) return *literal;
    if (is_dead() && scalar_of(given.getType(), ast_)) return fmt::format("({})0", type_text(given.getType(), given));
    if (const long bytes = sizeof_value(given, ast_)) return fmt::format("{}UL", bytes);
    if (std::optional<std::string> value = stepped(given)) return *value;
    if (const auto* inner = llvm::dyn_cast<clang::ParenExpr>(&given)) return grouped(expression(*inner->getSubExpr()));
    if (const auto* node = llvm::dyn_cast<clang::CastExpr>(&given)) return cast(*node);
    if (const auto* node = llvm::dyn_cast<clang::UnaryOperator>(&given)) return unary(*node);
    if (const auto* node = llvm::dyn_cast<clang::BinaryOperator>(&given)) return binary(*node);
    if (const auto* node = llvm::dyn_cast<clang::CallExpr>(&given)) return call(*node);
    if (const auto* node = llvm::dyn_cast<clang::ConditionalOperator>(&given)) return choice(*node);
    if (const auto* node = llvm::dyn_cast<clang::MemberExpr>(&given); node != nullptr && node->isPRValue())
        return member(*node);
    refuse_form(given);
}

std::string CodeWriter::effect(const clang::Expr& given) {
    unused_ = given.IgnoreParens();
    return expression(given) + ";\n";
}

std::pair<std::string, std::string> CodeWriter::branches(const clang::Expr&, const Text& yes, const Text& no, bool) {
    std::string first = yes();
    return {std::move(first), no()};
}

std::string CodeWriter::without_prelude(const clang::Expr& given, const Text& write) {
    const bool may_hoist = std::exchange(may_hoist_, false);
    const Hoisted result = full_expression(given, write);
    may_hoist_ = may_hoist;
    if (!result.before.empty()) refuse(given, "a loop's step or last test calls a function; call it in the body");
    return result.value;
}

std::string CodeWriter::loop_text(const clang::Stmt& given, const std::string& before_test, const Text& body) {
    const auto* counted = llvm::dyn_cast<clang::ForStmt>(&given);
    const auto* tested_last = llvm::dyn_cast<clang::DoStmt>(&given);
    const clang::Expr* test = counted != nullptr       ? counted->getCond()
                              : tested_last != nullptr ? tested_last->getCond()
                                                       : llvm::cast<clang::WhileStmt>(given).getCond();
    const double outer_repeats = repeats_;
    if (test == nullptr || folded(*test) != "0") {
        repeats_ *= guessed_loop_passes;
        operations.has_loop = true;
    }
    const Text write_test = [&] { return truth(*test); };
    const Hoisted tested = test == nullptr          ? Hoisted{"", "1"}
                           : tested_last != nullptr ? Hoisted{"", without_prelude(*test, write_test)}
                                                    : full_expression(*test, write_test);
    std::string condition = before_test + tested.value;
    const std::string lines = body();
    const clang::Expr* step = counted != nullptr ? counted->getInc() : nullptr;
    const std::string advance = step != nullptr ? without_prelude(*step, [&] { return expression(*step); }) : "";
    repeats_ = outer_repeats;
    if (helpers_.has_stand_ins()) condition = fmt::format("{} && !*{}", grouped(condition), fault_flag);
    if (tested_last != nullptr) return block_of("do", lines) + fmt::format("while ({});\n", condition);
    if (tested.before.empty()) return block_of(fmt::format("for (; {}; {})", condition, advance), lines);
    return block_of(fmt::format("for (;; {})", advance), fmt::format("(void)({}1);\n{}if (!{}) break;\n{}", before_test,
                                                                     tested.before, grouped(condition), lines));
}

std::string CodeWriter::loop(const clang::Stmt& given) {
    const auto* counted = llvm::dyn_cast<clang::ForStmt>(&given);
    const std::string start = counted != nullptr && counted->getInit() != nullptr ? statement(*counted->getInit()) : "";
    return block_of("", start + loop_text(given, "", [&] { return statement(*body_of(given)); }));
}

std::string CodeWriter::selection_text(const clang::SwitchStmt& given, const Hoisted& test,
                                       const std::function<void()>& at_label) {
    std::string lines;
    for (const clang::Stmt* each : statements_in(given.getBody())) {
        while (const auto* label = llvm::dyn_cast<clang::SwitchCase>(each)) {
            const auto* value = llvm::dyn_cast<clang::CaseStmt>(label);
            if (value != nullptr && value->caseStmtIsGNURange()) refuse(*label, "it has a range of cases");
            lines += value != nullptr ? fmt::format("case {}:;\n", expression(*value->getLHS())) : "default:;\n";
            at_label();
            each = label->getSubStmt();
        }
        lines += indented(statement(*each));
    }
    return test.before + block_of(fmt::format("switch ({})", test.value), lines);
}

std::string CodeWriter::selection(const clang::SwitchStmt& given) {
    return selection_text(given, {"", expression(*given.getCond())}, [] {});
}

std::string CodeWriter::either(const clang::Expr& condition, const clang::Stmt& first, const clang::Stmt* second) {
    const Hoisted test = full_expression(condition, [&] { return truth(condition); });
    const auto [yes, no] = branches(
        condition, [&] { return statement(first); }, [&] { return second != nullptr ? statement(*second) : ""; }, true);
    return test.before + block_of(fmt::format("if ({})", test.value), yes) + (no.empty() ? "" : block_of("else", no));
}

/// These are the forms that `assert` takes.
std::optional<std::string> CodeWriter::void_statement(const clang::Expr& given) {
    const clang::Expr& plain = *given.IgnoreParenCasts();
    if (plain.isEvaluatable(ast_)) return "";
    if (const auto* block = llvm::dyn_cast<clang::StmtExpr>(&plain)) {
        const auto leaves = [](const clang::Stmt* node) {
            return llvm::isa<clang::BreakStmt, clang::ContinueStmt, clang::ReturnStmt>(node);
        };
        if (std::ranges::any_of(nodes_in<clang::Stmt>(block), leaves)) return std::nullopt;
        return statement(*block->getSubStmt());
    }
    if (const auto* choice = llvm::dyn_cast<clang::ConditionalOperator>(&plain))
        return either(*choice->getCond(), *choice->getTrueExpr(), choice->getFalseExpr());
    const auto* both = llvm::dyn_cast<clang::BinaryOperator>(&plain);
    if (both == nullptr || !both->isCommaOp()) return std::nullopt;
    const std::string first = statement(*both->getLHS());
    return first + statement(*both->getRHS());
}

std::string CodeWriter::statement(const clang::Stmt& given) {
    if (unlabelled(&given) != &given) return statement(*unlabelled(&given));
    if (is_dead() && !can_be_jumped_into(given)) return "";
    if (ends_program(given)) return helpers_.stopped();
    std::string lines;
    if (llvm::isa<clang::CompoundStmt, clang::NullStmt>(given)) {
        for (const clang::Stmt* inner : given.children()) lines += statement(*inner);
        return lines;
    }
    if (const auto* declarations = llvm::dyn_cast<clang::DeclStmt>(&given)) {
        for (const clang::Decl* each : declarations->decls()) {
            const auto* variable = llvm::dyn_cast<clang::VarDecl>(each);
            if (variable == nullptr) refuse(given, "it declares a type or a function");
            lines += full_expression(given, [&] { return declaration(*variable, given); }).lines();
        }
        return lines;
    }
    if (const auto* choice = llvm::dyn_cast<clang::IfStmt>(&given)) {
        return either(*choice->getCond(), *choice->getThen(), choice->getElse());
    }
    if (const auto* value = llvm::dyn_cast<clang::Expr>(&given); value != nullptr && value->getType()->isVoidType()) {
        if (std::optional<std::string> own = void_statement(*value)) return *own;
    }
    if (const auto* value = llvm::dyn_cast<clang::Expr>(&given))
        return full_expression(given, [&] { return effect(*value); }).lines();
    if (is_loop(given)) return loop(given);
    if (llvm::isa<clang::BreakStmt, clang::ContinueStmt, clang::ReturnStmt>(given)) return jump(given);
    if (const auto* choice = llvm::dyn_cast<clang::SwitchStmt>(&given)) return selection(*choice);
    if (const auto* marked = llvm::dyn_cast<clang::AttributedStmt>(&given);
        marked != nullptr && llvm::isa<clang::NullStmt>(marked->getSubStmt()))
        return "";  // The mark of a case that falls through.
    refuse(given, "it has a 'goto' or assembly code; use 'break' or 'continue' for the first");
}

}  // namespace pdlb::cc
