#pragma once

// The C library's functions that a kernel can compute, and the arguments for which it gets the same result.

#include <optional>
#include <string>

#include "frontend/cc/compiler/arithmetic.hpp"
#include "frontend/cc/polyhedral/nest.hpp"

namespace pdlb::cc {

/// Its expressions are OpenCL C in the parameters `x`, `y` and `z`.
struct MathFunction {
    std::string value;
    Operations operations;
    /// Where the C library sets errno, or might give another value. Empty if nowhere.
    std::string fault;
    bool is_approximate = false;  ///< A device's result may differ in the last bits for any argument.
};

/// `name` is the one for doubles, and `type` is that of the first parameter. None if a kernel cannot compute it.
std::optional<MathFunction> math_function(const std::string& name, Scalar type, const Arithmetic& arithmetic);

/// Where the floating-point `value` does not fit the integer type `to`. Processors then differ in what they give.
std::string conversion_fault(const std::string& value, Scalar to);

/// Where two floating-point numbers are zeros of opposite signs, so that either could be called the greater.
std::string tie_fault(const std::string& first, const std::string& second);

}  // namespace pdlb::cc
