#pragma once

#include <map>
#include <set>
#include <string>

#include "frontend/cc/compiler/math_library.hpp"
#include "frontend/cc/compiler/syntax.hpp"
#include "frontend/cc/polyhedral/nest.hpp"

namespace pdlb::cc {

/// The functions that a nest's statements call, which it adds to the nest: those of <math.h> that OpenCL C has, the
/// program's own pure ones, and checks that report a fault. Its methods throw Unfit.
class Helpers {
public:
    struct Callee {
        std::string name;
        Operations operations;
        bool may_fault = false;  ///< It takes `fault_flag` after its arguments.

        std::string call(Names arguments) const;
    };

    Helpers(clang::ASTContext& ast, Nest& nest, const Arithmetic& given) : arithmetic(given), ast_(ast), nest_(nest) {}

    std::string new_name(const std::string& preferred) { return nest_.new_name(preferred); }
    const Callee& callee_of(const clang::CallExpr& call);
    /// A floating-point value as an integer, with a fault if it does not fit.
    std::string converted(const std::string& value, Scalar from, Scalar to);
    /// A subscript, or else zero and a fault if it is not below `extent`.
    std::string bounded(const std::string& subscript, long extent);
    /// A position in a windowed array, or else its first and a fault if it is outside the window.
    std::string within(const std::string& position, const std::string& array);
    /// Likewise in a windowed table.
    std::string in_row(const std::string& row, const std::string& column, const std::string& table);
    /// An integer divisor, or else one and a fault if it is zero.
    std::string nonzero(const std::string& divisor, Scalar type);
    /// A statement in place of one that ends the program, which the original loops then come to.
    std::string stopped();
    /// Whether a value may be wrong after a fault, so that a loop which waits for it could never end.
    bool has_stand_ins() const { return has_stand_ins_; }

    // Of floating-point values. A nest with both is left alone if the host's compiler might fuse them.
    void note_product(const clang::Expr& at);
    void note_sum(const clang::Expr& at);

    const Arithmetic arithmetic;

private:
    /// Adds the function to the nest, unless it is there.
    Callee define(const std::string& preferred, Scalar result, Names parameters, const MathFunction& function);
    Callee from_library(const clang::CallExpr& call, const std::string& name);
    Callee from_definition(const clang::FunctionDecl& definition);
    void refuse_if_fused(const clang::Expr& at) const;

    clang::ASTContext& ast_;
    Nest& nest_;
    bool has_product_ = false;
    bool has_sum_ = false;
    bool has_stand_ins_ = false;
    std::map<std::string, Callee> known_;
    std::set<const clang::FunctionDecl*> open_;
};

/// A statement that reports a fault if `condition` holds.
std::string fault_line(const std::string& condition);

}  // namespace pdlb::cc
