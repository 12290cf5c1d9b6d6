#include "frontend/cc/compiler/math_library.hpp"

#include <fmt/core.h>

#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {
namespace {

constexpr Operations simple_cost{1, 0, 0, true};
constexpr Operations slow_cost{0, 0, 1, true};

bool is_among(const std::string& name, std::string_view names) {
    return names_in(names).contains(name);
}

std::optional<MathFunction> exact_function(const std::string& name, Scalar type, bool sets_errno) {
    if (is_among(name, "abs labs llabs")) return {{"x < 0 ? -x : x", {1}}};  // OpenCL's abs is unsigned.
    if (is_among(name, "fabs floor ceil trunc round rint isnan isfinite")) return {{name + "(x)", simple_cost}};
    if (name == "nearbyint") return {{"rint(x)", simple_cost}};
    if (name == "copysign") return {{"copysign(x, y)", simple_cost}};
    if (name == "fma") return {{"fma(x, y, z)", simple_cost}};
    if (is_among(name, "isinf isinf_sign")) return {{"isinf(x) ? (x < 0 ? -1 : 1) : 0", {2, 0, 0, true}}};
    if (is_among(name, "lround llround lrint llrint"))
        return {
            {name.ends_with("round") ? "round(x)" : "rint(x)", {2, 0, 0, true}, conversion_fault("x", Scalar::i64)}};
    if (name == "sqrt") return {{"sqrt(x)", {0, 1, 0, true}, sets_errno ? "x < 0" : ""}};
    if (is_among(name, "fmin fmax")) return {{name + "(x, y)", simple_cost, tie_fault("x", "y")}};
    if (name == "fdim") return {{"fdim(x, y)", simple_cost, "!isfinite(x - y)"}};
    if (name == "ldexp") return {{"ldexp(x, y)", slow_cost, "x != 0 && !isnormal(ldexp(x, y))"}};
    // Some drivers' remainders are exact only while the quotient's integer part is.
    if (is_among(name, "fmod remainder")) {
        return {{name + "(x, y)", slow_cost,
                 fmt::format("!(fabs(x) * 0x1p-{}f < fabs(y)) || !isnormal(y)", type == Scalar::f32 ? 23 : 52)}};
    }
    return std::nullopt;
}

}  // namespace

std::optional<MathFunction> math_function(const std::string& name, Scalar type, const Arithmetic& arithmetic) {
    if (std::optional<MathFunction> exact = exact_function(name, type, arithmetic.sets_errno)) {
        if (arithmetic.is_fast) exact->fault.clear();
        return exact;
    }
    if (is_among(name, "pow hypot atan2")) return {{name + "(x, y)", slow_cost, "", true}};
    if (!is_among(name,
                  "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan asin acos atan sinh cosh tanh asinh acosh "
                  "atanh erf erfc tgamma"))
        return std::nullopt;
    return {{name + "(x)", slow_cost, "", true}};
}

std::string conversion_fault(const std::string& value, Scalar to) {
    const std::size_t bits = 8 * size_of(to);
    return opencl_type(to).starts_with('u') ? fmt::format("!({0} > -1 && {0} < 0x1p{1}f)", value, bits)
                                            : fmt::format("!({0} >= -0x1p{1}f && {0} < 0x1p{1}f)", value, bits - 1);
}

std::string tie_fault(const std::string& first, const std::string& second) {
    return fmt::format("{0} == {1} && signbit({0}) != signbit({1})", first, second);
}

}  // namespace pdlb::cc
