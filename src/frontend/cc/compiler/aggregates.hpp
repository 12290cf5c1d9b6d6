#pragma once

// How structs and arrays are made of numbers.

#include <optional>
#include <vector>

#include "frontend/cc/compiler/syntax.hpp"

namespace pdlb::cc {

/// The unsigned integer that is as wide.
Scalar bits_of(Scalar type);

/// How an array of structs is given to a kernel: as numbers of one type.
struct StructUnits {
    /// None if a member is not aligned to its size.
    static std::optional<StructUnits> of(clang::QualType structure, const clang::ASTContext& ast);

    Scalar type = Scalar::u8;
    long count = 0;         ///< In each struct.
    bool is_mixed = false;  ///< Its members differ in type, so `type` is an integer as wide as the narrowest.
    const clang::RecordDecl* record = nullptr;

    bool operator==(const StructUnits&) const = default;
};

/// A member or an element of an aggregate.
struct Part {
    clang::QualType type;
    const clang::FieldDecl* field = nullptr;
    long element = 0;
};

/// In order. Empty for a number, and for a pointer, a union or a struct with bit-fields, which no kernel takes apart.
std::vector<Part> parts_of(clang::QualType type, const clang::ASTContext& ast);

}  // namespace pdlb::cc
