#include "frontend/cc/compiler/aggregates.hpp"

#include <array>
#include <set>

namespace pdlb::cc {
namespace {

/// Collects the types of the numbers in an object at `offset`. False if one is not aligned to its size.
bool collect_types(clang::QualType type, long offset, const clang::ASTContext& ast, std::set<Scalar>& types) {
    const clang::QualType element = ast.getBaseElementType(type);
    if (const std::optional<Scalar> scalar = scalar_of(element, ast)) {
        types.insert(*scalar);
        return offset % long(size_of(*scalar)) == 0;
    }
    const clang::RecordDecl* record = element->getAsRecordDecl();
    if (record == nullptr || record->isUnion()) return true;
    const auto is_aligned_from = [&](long start) {
        return std::ranges::all_of(record->fields(), [&](const clang::FieldDecl* field) {
            return field->isBitField() ||
                   collect_types(field->getType(), start + long(ast.getFieldOffset(field) / 8), ast, types);
        });
    };
    return is_aligned_from(offset) && (!type->isArrayType() || is_aligned_from(offset + bytes_of(element, ast)));
}

}  // namespace

Scalar bits_of(Scalar type) {
    constexpr std::array candidates{Scalar::u8, Scalar::u16, Scalar::u32, Scalar::u64};
    return *std::ranges::find(candidates, size_of(type), size_of);
}

std::optional<StructUnits> StructUnits::of(clang::QualType structure, const clang::ASTContext& ast) {
    std::set<Scalar> types;
    const long bytes = bytes_of(structure, ast);
    if (!collect_types(structure, 0, ast, types) || !collect_types(structure, bytes, ast, types) || types.empty())
        return std::nullopt;
    const Scalar narrowest = std::ranges::min(types, {}, size_of);
    const bool is_mixed = types.size() > 1;
    return StructUnits{is_mixed ? bits_of(narrowest) : narrowest, bytes / long(size_of(narrowest)), is_mixed,
                       structure->getAsRecordDecl()};
}

std::vector<Part> parts_of(clang::QualType type, const clang::ASTContext& ast) {
    std::vector<Part> parts;
    if (const clang::ArrayType* array = ast.getAsArrayType(type)) {
        for (long element = 0; element < extent_of(type, ast); ++element)
            parts.push_back({array->getElementType(), nullptr, element});
    }
    const clang::RecordDecl* record = type->getAsRecordDecl();
    if (record == nullptr || record->isUnion()) return parts;
    for (const clang::FieldDecl* field : record->fields()) {
        if (field->isBitField()) return {};
        parts.push_back({field->getType().withCVRQualifiers(type.getCVRQualifiers()), field});
    }
    return parts;
}

}  // namespace pdlb::cc
