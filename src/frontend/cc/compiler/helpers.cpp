#include "frontend/cc/compiler/helpers.hpp"

#include <fmt/core.h>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/expressions.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"
#include "support/text.hpp"

namespace pdlb::cc {
namespace {

/// A function that computes only with its arguments and its own variables.
class HelperWriter final : public CodeWriter {
public:
    HelperWriter(clang::ASTContext& ast, Helpers& helpers, Nest& nest) : CodeWriter(ast, helpers), nest_(nest) {}

    std::string function(const std::string& name, const clang::FunctionDecl& definition) {
        const clang::Stmt& body = *definition.getBody();
        Names parameters;
        for (const clang::ParmVarDecl* parameter : definition.parameters())
            parameters.push_back(introduce(*parameter, body));
        const std::string type = type_text(definition.getReturnType(), body);
        const std::string lines = statement(body);
        if (names_in(lines).contains(fault_flag)) parameters.push_back(fmt::format("int* {}", fault_flag));
        return block_of(fmt::format("{} {}({})", type, name, parameters.empty() ? "void" : join(parameters)), lines);
    }

private:
    std::string introduce(const clang::VarDecl& variable, const clang::Stmt& at) {
        if (!variable.hasLocalStorage())
            refuse(at, fmt::format("it keeps '{}' between calls", variable.getNameAsString()));
        names_[&variable] = nest_.new_name(variable.getNameAsString());
        return type_text(variable.getType(), at) + " " + names_[&variable];
    }

    std::string object(const clang::Expr& place, bool, bool) override {
        const auto found = names_.find(variable_of(&place));
        if (found == names_.end())
            refuse(place, fmt::format("it uses '{}', which is not its own", spelling_of(place, ast_)));
        return found->second;
    }

    std::string declaration(const clang::VarDecl& variable, const clang::Stmt& at) override {
        const std::string head = introduce(variable, at);
        return head + (variable.hasInit() ? " = " + expression(*variable.getInit()) : "") + ";\n";
    }

    std::string jump(const clang::Stmt& given) override {
        const auto* result = llvm::dyn_cast<clang::ReturnStmt>(&given);
        if (result == nullptr) return llvm::isa<clang::BreakStmt>(given) ? "break;\n" : "continue;\n";
        return fmt::format("return {};\n", result->getRetValue() != nullptr ? expression(*result->getRetValue()) : "0");
    }

    Nest& nest_;
    std::map<const clang::VarDecl*, std::string> names_;
};

bool is_square(const clang::CallExpr& call, const std::string& name, const clang::ASTContext& ast) {
    llvm::APFloat exponent(0.0);
    return (name == "pow" || name == "powf") && call.getNumArgs() == 2 &&
           call.getArg(1)->EvaluateAsFloat(exponent, ast) && exponent.isExactlyValue(2);
}

}  // namespace

std::string fault_line(const std::string& condition) {
    return fmt::format("*{} |= {};\n", fault_flag, condition);
}

std::string Helpers::Callee::call(Names arguments) const {
    if (may_fault) arguments.emplace_back(fault_flag);
    return fmt::format("{}({})", name, join(arguments));
}

Helpers::Callee Helpers::define(const std::string& preferred, Scalar result, Names parameters,
                                const MathFunction& function) {
    const std::string key = fmt::format("{}({}) {}", preferred, join(parameters), function.value);
    if (known_.contains(key)) return known_[key];
    Callee callee{nest_.new_name(preferred), function.operations, !function.fault.empty()};
    if (callee.may_fault) parameters.push_back(fmt::format("int* {}", fault_flag));
    nest_.functions +=
        block_of(fmt::format("{} {}({})", opencl_type(result), callee.name, join(parameters)),
                 (callee.may_fault ? fault_line(function.fault) : "") + fmt::format("return {};\n", function.value));
    return known_[key] = callee;
}

std::string Helpers::converted(const std::string& value, Scalar from, Scalar to) {
    if (arithmetic.is_fast) return fmt::format("({}){}", opencl_type(to), grouped(value));
    const MathFunction checked{"x", {}, conversion_fault("x", to)};
    return define(opencl_type(from) + " to " + opencl_type(to), to, {opencl_type(from) + " x"}, checked).call({value});
}

std::string Helpers::bounded(const std::string& subscript, long extent) {
    has_stand_ins_ = true;
    const Callee check = define("bounded", Scalar::i64, {"ulong x", "ulong y"}, {"x < y ? x : 0", {}, "x >= y"});
    return check.call({grouped(subscript), std::to_string(extent)});
}

std::string Helpers::within(const std::string& position, const std::string& array) {
    has_stand_ins_ = true;
    const Callee check = define("within", Scalar::i64, {"long x", "long y", "ulong z"},
                                {"(ulong)x - y < z ? x : y", {}, "(ulong)x - y >= z"});
    return check.call({position, array + "first", array + "count"});
}

std::string Helpers::in_row(const std::string& row, const std::string& column, const std::string& table) {
    has_stand_ins_ = true;
    const std::string is_inside = "y < count && (ulong)z - x[3 * y + 1] < (ulong)x[3 * y + 2]";
    const Callee check = define("in row", Scalar::i64, {"global const long* x", "ulong y", "long z", "ulong count"},
                                {is_inside + " ? x[3 * y] + z : 0", {}, "!(" + is_inside + ")"});
    return check.call(
        {"(global const long*)" + table, fmt::format("{} - {}row", grouped(row), table), column, table + "count"});
}

std::string Helpers::stopped() {
    nest_.may_stop = true;
    has_stand_ins_ = true;
    return fault_line("1");
}

std::string Helpers::nonzero(const std::string& divisor, Scalar type) {
    has_stand_ins_ = true;
    const std::string name = opencl_type(type);
    return define("nonzero " + name, type, {name + " x"}, {"x ? x : 1", {}, "x == 0"}).call({divisor});
}

void Helpers::refuse_if_fused(const clang::Expr& at) const {
    if (!has_product_ || !has_sum_ || !arithmetic.may_fuse || arithmetic.is_fast) return;
    throw Unfit(
        "for this processor the C compiler rounds some multiplications and additions as one, and a kernel cannot "
        "know which; add -ffp-contract=off, or -ffast-math",
        line_of(at, ast_));
}

void Helpers::note_product(const clang::Expr& at) {
    has_product_ = true;
    refuse_if_fused(at);
}

void Helpers::note_sum(const clang::Expr& at) {
    has_sum_ = true;
    refuse_if_fused(at);
}

Helpers::Callee Helpers::from_library(const clang::CallExpr& call, const std::string& name) {
    const auto type_of = [&](const clang::Expr& value) { return scalar_of(value.getType(), ast_); };
    const Unfit unknown(fmt::format("it calls '{}', which a kernel cannot; call it outside the loop", name),
                        line_of(call, ast_));
    constexpr std::string_view letters = "xyz";
    if (!type_of(call) || call.getNumArgs() == 0 || call.getNumArgs() > letters.size()) throw Unfit(unknown);
    Names parameters;
    for (const clang::Expr* argument : call.arguments()) {
        if (!type_of(*argument)) throw Unfit(unknown);
        parameters.push_back(fmt::format("{} {}", opencl_type(*type_of(*argument)), letters[parameters.size()]));
    }
    // An optimising compiler makes a square a product.
    if (is_square(call, name, ast_) && arithmetic.is_optimized) {
        note_product(call);
        return define(name, *type_of(call), parameters, {"x * x", {1, 0, 0, true}});
    }
    const Scalar type = *type_of(*call.getArg(0));
    std::optional<MathFunction> function = math_function(name, type, arithmetic);
    if (!function && name.ends_with('f')) function = math_function(name.substr(0, name.size() - 1), type, arithmetic);
    if (!function) throw Unfit(unknown);
    if (function->is_approximate && !arithmetic.is_fast) {
        throw Unfit(fmt::format("it calls '{}', whose last bits differ on a device; -ffast-math allows that", name),
                    line_of(call, ast_));
    }
    return define(name, *type_of(call), parameters, *function);
}

Helpers::Callee Helpers::from_definition(const clang::FunctionDecl& definition) {
    HelperWriter writer(ast_, *this, nest_);
    const std::string name = nest_.new_name(definition.getNameAsString());
    const std::string text = writer.function(name, definition);  // Adds what it calls, first.
    nest_.functions += text;
    return {name, writer.operations, names_in(text).contains(fault_flag)};
}

const Helpers::Callee& Helpers::callee_of(const clang::CallExpr& call) {
    const clang::FunctionDecl* callee = call.getDirectCallee();
    if (callee == nullptr) throw Unfit("it calls a function through a pointer; call it by name", line_of(call, ast_));
    std::string name = callee->getNameAsString();
    if (name.starts_with("__builtin_")) name.erase(0, std::string_view("__builtin_").size());
    // Functions such as isnan take several types.
    const std::string key = fmt::format("{} {} {}", name, is_square(call, name, ast_),
                                        call.getNumArgs() > 0 ? call.getArg(0)->getType().getAsString() : "");
    if (known_.contains(key) && (!callee->isDefined() || definition_of(call) != nullptr)) return known_[key];

    if (!callee->isDefined() && callee->getBuiltinID() != 0) return known_[key] = from_library(call, name);
    const clang::FunctionDecl* definition = definition_of(call);
    if (definition == nullptr) {
        throw Unfit(fmt::format("it calls '{}', whose effects are not known here; define it in this file, or call it "
                                "outside the loop",
                                name),
                    line_of(call, ast_));
    }
    if (!open_.insert(definition).second) throw Unfit("it is recursive; write that as a loop");
    try {
        const Callee made = from_definition(*definition);
        open_.erase(definition);
        return known_[key] = made;
    } catch (const Unfit& unfit) {
        throw Unfit(fmt::format("it calls '{}', where {}", name, unfit.what()), line_of(call, ast_));
    }
}

}  // namespace pdlb::cc
