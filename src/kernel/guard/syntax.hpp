#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/Expr.h>
#include <llvm/ADT/STLFunctionalExtras.h>

#include <string>
#include <vector>

#include "kernel/features/compile.hpp"
#include "kernel/guard/text_edits.hpp"

// Questions about OpenCL C's syntax tree.

namespace pdlb::kernel {

AddressSpace space_of(clang::QualType type);
/// As in "__global".
std::string keyword_of(AddressSpace space);

/// The type's name without its qualifiers, which means the same to any driver. Throws Unguardable if it has none.
std::string spelling_of(clang::QualType type, const clang::ASTContext& ast);
/// Gives each struct and union the tag by which spelling_of knows it. A typedef's name could be hidden by a variable.
void name_records(const clang::DeclContext& scope, TextEdits& edits);
/// The name of a pointer to `pointee`, with its qualifiers.
std::string pointer_to(clang::QualType pointee, const clang::ASTContext& ast);

/// Whether `root` or any node below it matches. Calls are not followed.
bool contains(const clang::Stmt* root, llvm::function_ref<bool(const clang::Stmt&)> matches);
/// The definition of the function that `statement` calls, if it is a call and the program defines that function.
const clang::FunctionDecl* own_callee(const clang::Stmt& statement);
/// `function` last, and each that it reaches after those that it calls. Throws Unguardable if any is recursive.
std::vector<const clang::FunctionDecl*> functions_reached_from(const clang::FunctionDecl& function);

/// If `expression` makes a pointer of an lvalue, by `&` or as an array: that lvalue.
const clang::Expr* addressed_by(const clang::Stmt& expression);

/// How an lvalue is reached, through fields and arrays' elements.
struct AccessPath {
    const clang::Expr* pointer = nullptr;      ///< What is dereferenced, if anything is.
    const clang::VarDecl* variable = nullptr;  ///< Otherwise the variable, unless the object has no name.
    const clang::Expr* last_array = nullptr;   ///< The outermost array that is indexed, as a pointer.
    bool has_fixed_indices = true;             ///< Each is a constant, and in its array.
    bool is_in_union = false;
    bool is_packed = false;
};

AccessPath path_of(const clang::Expr& lvalue, const clang::ASTContext& ast);

}  // namespace pdlb::kernel
