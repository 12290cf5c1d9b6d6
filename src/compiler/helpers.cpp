#include "compiler/helpers.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "compiler/expressions.hpp"
#include "polyhedral/code_text.hpp"

namespace pdlb::core {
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
        const std::string head = fmt::format("{} {}({})", type_text(definition.getReturnType(), body), name,
                                             parameters.empty() ? "void" : join(parameters));
        return block_of(head, statement(body));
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

/// By the name for doubles.
std::optional<Operations> cost_of_library_function(const std::string& name) {
    static const std::set<std::string> simple =
        names_in("fabs fmin fmax fdim fma floor ceil trunc round rint copysign isnan isinf isfinite");
    static const std::set<std::string> slow = names_in(
        "exp exp2 expm1 log log2 log10 log1p pow cbrt hypot sin cos tan asin acos atan atan2 sinh cosh tanh asinh "
        "acosh "
        "atanh erf erfc tgamma fmod remainder ldexp");
    if (name == "sqrt") return Operations{0, 1, 0, true};
    if (simple.contains(name)) return Operations{1, 0, 0, true};
    return slow.contains(name) ? std::optional(Operations{0, 0, 1, true}) : std::nullopt;
}

/// Of `x`, for the functions of one number that OpenCL C lacks. By the name for doubles.
std::optional<std::string> formula_for(const std::string& name) {
    if (name == "lround" || name == "llround") return "round(x)";
    if (name == "lrint" || name == "llrint" || name == "nearbyint") return "rint(x)";
    if (name == "isinf_sign") return "isinf(x) ? (x < 0 ? -1 : 1) : 0";
    return std::nullopt;
}

bool is_square(const clang::CallExpr& call, const std::string& name, const clang::ASTContext& ast) {
    llvm::APFloat exponent(0.0);
    return (name == "pow" || name == "powf") && call.getNumArgs() == 2 &&
           call.getArg(1)->EvaluateAsFloat(exponent, ast) && exponent.isExactlyValue(2);
}

}  // namespace

Helpers::Callee Helpers::from_library(const clang::CallExpr& call, const std::string& name) {
    const std::optional<Scalar> type = scalar_of(call.getType(), ast_);
    // OpenCL's abs is unsigned. Compilers make a square exact, and it is far quicker as a product.
    if (name == "abs" || name == "labs" || name == "llabs" || is_square(call, name, ast_)) {
        const std::string own = nest_.new_name(name);
        nest_.functions += is_floating(*type)
                               ? fmt::format("{0} {1}({0} x, {0} two) {{ return x * x; }}\n", opencl_type(*type), own)
                               : fmt::format("{0} {1}({0} x) {{ return x < 0 ? -x : x; }}\n", opencl_type(*type), own);
        return {own, {1, 0, 0, is_floating(*type)}};
    }
    if (const auto formula = formula_for(name.ends_with('f') ? name.substr(0, name.size() - 1) : name)) {
        const std::string own = nest_.new_name(name);
        nest_.functions += fmt::format("{} {}({} x) {{ return {}; }}\n", opencl_type(*type), own,
                                       name.ends_with('f') ? "float" : "double", *formula);
        return {own, {2, 0, 0, true}};
    }
    const std::string base = type == Scalar::f32 && name.ends_with('f') ? name.substr(0, name.size() - 1) : name;
    const std::optional<Operations> cost = cost_of_library_function(base);
    if (!cost) throw Unfit(fmt::format("it calls '{}', which a kernel cannot", name), line_of(call, ast_));
    if (needs_errno_ && cost->simple == 0)
        throw Unfit(fmt::format("it calls '{}' in a function that looks at errno", name), line_of(call, ast_));
    return {base, *cost};
}

Helpers::Callee Helpers::from_definition(const clang::FunctionDecl& definition) {
    HelperWriter writer(ast_, *this, nest_);
    const std::string name = nest_.new_name(definition.getNameAsString());
    const std::string text = writer.function(name, definition);  // Adds what it calls, first.
    nest_.functions += text;
    return {name, writer.operations};
}

const Helpers::Callee& Helpers::callee_of(const clang::CallExpr& call) {
    const clang::FunctionDecl* callee = call.getDirectCallee();
    if (callee == nullptr) throw Unfit("it calls a function through a pointer", line_of(call, ast_));
    std::string name = callee->getNameAsString();
    if (name.starts_with("__builtin_")) name.erase(0, std::string_view("__builtin_").size());
    const std::string key = is_square(call, name, ast_) ? name + " 2" : name;
    if (known_.contains(key)) return known_[key];

    const clang::FunctionDecl* definition = callee->getDefinition();
    if (definition == nullptr && callee->getBuiltinID() != 0) return known_[key] = from_library(call, name);
    const bool is_known = definition != nullptr && !definition->isWeak() && !definition->isInvalidDecl() &&
                          !definition->isVariadic() && definition->getNumParams() == call.getNumArgs() &&
                          (callee->hasWrittenPrototype() || call.getNumArgs() == 0);
    if (!is_known)
        throw Unfit(fmt::format("it calls '{}', whose effects are not known here", name), line_of(call, ast_));
    if (!open_.insert(definition).second) throw Unfit("it is recursive");
    try {
        const Callee made = from_definition(*definition);
        open_.erase(definition);
        return known_[key] = made;
    } catch (const Unfit& unfit) {
        throw Unfit(fmt::format("it calls '{}', where {}", name, unfit.what()), line_of(call, ast_));
    }
}

}  // namespace pdlb::core
