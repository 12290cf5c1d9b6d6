#include "kernel/features/declarations.hpp"

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Lex/Lexer.h>
#include <fmt/core.h>

#include <algorithm>
#include <climits>

namespace pdlb::kernel {
namespace {

constexpr std::size_t max_fields = 4096;

std::optional<DataType> data_type_of(clang::QualType type, const clang::ASTContext& ast) {
    std::uint8_t width = 1;
    if (const auto* atomic = type->getAs<clang::AtomicType>()) type = atomic->getValueType();
    if (const auto* vector = type->getAs<clang::VectorType>()) {
        width = std::uint8_t(vector->getNumElements());
        type = vector->getElementType();
    }
    const bool floating = type->isRealFloatingType();
    if (!floating && (!type->isIntegerType() || type->isBooleanType())) return std::nullopt;

    const auto bytes = std::size_t(ast.getTypeSizeInChars(type).getQuantity());
    using enum Scalar;
    const auto candidates = floating                                   ? std::vector{f16, f32, f64}
                            : type->isSignedIntegerOrEnumerationType() ? std::vector{i8, i16, i32, i64}
                                                                       : std::vector{u8, u16, u32, u64};
    const auto found = std::ranges::find(candidates, bytes, size_of);
    if (found == candidates.end()) return std::nullopt;
    return DataType::parse(DataType{*found, width}.name());  // Clang allows widths that OpenCL doesn't.
}

Parameter::Kind pointer_kind(clang::QualType pointee) {
    if (pointee.getAddressSpace() == clang::LangAS::opencl_local) return Parameter::Kind::local;
    return pointee.getAddressSpace() == clang::LangAS::opencl_constant ? Parameter::Kind::constant
                                                                       : Parameter::Kind::global;
}

/// Adds the numbers that make up a value of `type`, which lies at `place`. False if it holds anything else, or too
/// many.
bool add_fields(clang::QualType type, Field place, const clang::ASTContext& ast, std::vector<Field>& fields) {
    const auto* array = ast.getAsConstantArrayType(type);
    clang::QualType element = ast.getBaseElementType(type);
    place.is_opaque = place.is_opaque || element->isPointerType() || element->isUnionType();
    if (element->isBooleanType()) element = ast.UnsignedCharTy;
    if (element->isPointerType()) element = ast.getUIntPtrType();
    if (const std::optional<DataType> number = data_type_of(element, ast)) {
        place.type = *number;
        place.count = array != nullptr ? ast.getConstantArrayElementCount(array) : 1;
        fields.push_back(std::move(place));
        return fields.size() <= max_fields;
    }
    if (array != nullptr) {
        const auto stride = std::size_t(ast.getTypeSizeInChars(array->getElementType()).getQuantity());
        for (std::size_t index = 0; stride > 0 && index < array->getSize().getZExtValue(); ++index) {
            Field inner = place;
            inner.name += fmt::format("[{}]", index);
            inner.offset += index * stride;
            if (!add_fields(array->getElementType(), std::move(inner), ast, fields)) return false;
        }
        return true;
    }
    if (!type->isRecordType()) return false;
    return std::ranges::all_of(type->getAsRecordDecl()->fields(), [&](const clang::FieldDecl* field) {
        const std::string own = field->getNameAsString();
        Field inner = place;
        inner.name += (place.name.empty() || own.empty() ? "" : ".") + own;
        inner.offset += ast.getFieldOffset(field) / CHAR_BIT;
        inner.is_used = field->isReferenced();
        return !field->isBitField() && add_fields(field->getType(), std::move(inner), ast, fields);
    });
}

std::string as_variable(const clang::ParmVarDecl& declaration, const clang::ASTContext& ast) {
    std::string text = declaration.getNameAsString();
    ast.removeAddrSpaceQualType(declaration.getType()).getAsStringInternal(text, ast.getPrintingPolicy());
    return text;
}

Parameter describe_parameter(const clang::ParmVarDecl& declaration, const clang::ASTContext& ast) {
    Parameter parameter{.name = declaration.getNameAsString(), .may_write = false};
    clang::QualType type = declaration.getType();
    if (type->isImageType()) {
        const auto* access = declaration.getAttr<clang::OpenCLAccessAttr>();
        parameter.kind = Parameter::Kind::image;
        parameter.type_name = type.getCanonicalType().getUnqualifiedType().getAsString();
        parameter.may_write = access != nullptr && !access->isReadOnly();
        return parameter;
    }
    parameter.declaration = as_variable(declaration, ast);
    if (type->isSamplerT()) {
        parameter.kind = Parameter::Kind::sampler;
    } else if (type->isPointerType()) {
        parameter.kind = pointer_kind(type->getPointeeType());
        parameter.may_write = parameter.kind != Parameter::Kind::constant;
        type = ast.getBaseElementType(type->getPointeeType());  // A pointer to rows takes a buffer of their elements.
    }
    parameter.type_name = type.getUnqualifiedType().getAsString();
    if (!type->isIncompleteType() && !type->isSamplerT()) {
        parameter.type = data_type_of(type, ast);
        parameter.size = std::size_t(ast.getTypeSizeInChars(type).getQuantity());
        if (!parameter.type && !add_fields(type, {}, ast, parameter.fields)) parameter.fields.clear();
    }
    return parameter;
}

std::optional<KernelPlace> place_of(const clang::FunctionDecl& kernel, const clang::ASTContext& ast) {
    const clang::SourceManager& sources = ast.getSourceManager();
    const clang::FunctionTypeLoc type = kernel.getFunctionTypeLoc();
    const clang::SourceLocation brace = kernel.getBody()->getBeginLoc();
    if (!type || kernel.isReferenced() || kernel.getPreviousDecl() != nullptr || !brace.isFileID() ||
        !sources.isWrittenInMainFile(brace) || *sources.getCharacterData(brace) != '{')
        return std::nullopt;
    const clang::CharSourceRange head = clang::Lexer::makeFileCharRange(
        clang::CharSourceRange::getTokenRange(kernel.getLocation(), type.getRParenLoc()), sources, ast.getLangOpts());
    if (head.isInvalid() || !sources.isWrittenInMainFile(head.getBegin()) ||
        clang::Lexer::getSourceText(head, sources, ast.getLangOpts()).contains('#'))
        return std::nullopt;
    return KernelPlace{sources.getFileOffset(head.getBegin()), sources.getFileOffset(head.getEnd()),
                       sources.getFileOffset(brace) + std::size_t{1}};
}

}  // namespace

KernelSignature describe_declaration(const clang::FunctionDecl& kernel) {
    const clang::ASTContext& ast = kernel.getASTContext();
    KernelSignature signature{.name = kernel.getNameAsString(), .place = place_of(kernel, ast)};
    for (const clang::ParmVarDecl* parameter : kernel.parameters())
        signature.parameters.push_back(describe_parameter(*parameter, ast));
    if (const auto* required = kernel.getAttr<clang::ReqdWorkGroupSizeAttr>())
        signature.required_local = {required->getXDim(), required->getYDim(), required->getZDim()};
    return signature;
}

}  // namespace pdlb::kernel
