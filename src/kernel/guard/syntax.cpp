#include "kernel/guard/syntax.hpp"

#include <clang/AST/Attr.h>
#include <clang/Basic/SourceManager.h>
#include <fmt/core.h>

#include <algorithm>

namespace pdlb::kernel {
namespace {

/// The name under which OpenCL's own header knows the type, such as size_t. Empty if it is reached by none.
std::string standard_name_of(clang::QualType type, const clang::ASTContext& ast) {
    while (const auto* alias = type->getAs<clang::TypedefType>()) {
        const clang::TypedefNameDecl& declaration = *alias->getDecl();
        if (!ast.getSourceManager().isWrittenInMainFile(declaration.getLocation()))
            return declaration.getNameAsString();
        type = alias->desugar();
    }
    return "";
}

std::string tag_of(const clang::RecordDecl& record) {
    if (record.getIdentifier() != nullptr) return record.getNameAsString();
    return fmt::format("pdlb_record_{}", record.getASTContext().getSourceManager().getFileOffset(record.getLocation()));
}

bool is_inside(const clang::Expr& index, const clang::Expr& array, const clang::ASTContext& ast) {
    const clang::ConstantArrayType* type = ast.getAsConstantArrayType(array.getType());
    const auto value = index.getIntegerConstantExpr(ast);
    return type != nullptr && value && value->isNonNegative() && value->getZExtValue() < type->getSize().getZExtValue();
}

void add_reachable(const clang::FunctionDecl& function, std::vector<const clang::FunctionDecl*>& callers,
                   std::vector<const clang::FunctionDecl*>& all) {
    if (std::ranges::count(callers, &function) > 0) throw Unguardable("it is recursive");
    if (std::ranges::count(all, &function) > 0) return;
    callers.push_back(&function);
    contains(function.getBody(), [&](const clang::Stmt& each) {
        if (const clang::FunctionDecl* callee = own_callee(each)) add_reachable(*callee, callers, all);
        return false;
    });
    callers.pop_back();
    all.push_back(&function);
}

}  // namespace

AddressSpace space_of(clang::QualType type) {
    switch (type.getAddressSpace()) {
        case clang::LangAS::opencl_global:
            return global_space;
        case clang::LangAS::opencl_constant:
            return constant_space;
        case clang::LangAS::opencl_local:
            return local_space;
        case clang::LangAS::opencl_generic:
            return generic_space;
        default:
            return private_space;
    }
}

std::string keyword_of(AddressSpace space) {
    return std::array{"__private", "__global", "__constant", "__local", "__generic"}.at(space);
}

std::string spelling_of(clang::QualType type, const clang::ASTContext& ast) {
    if (std::string name = standard_name_of(type, ast); !name.empty()) return name;
    if (type->isPointerType()) return pointer_to(type->getPointeeType(), ast);
    if (const clang::RecordDecl* record = type->getAsRecordDecl())
        return record->getKindName().str() + " " + tag_of(*record);
    if (const auto* choice = type->getAs<clang::EnumType>())
        return spelling_of(choice->getDecl()->getIntegerType(), ast);
    if (const auto* vector = type->getAs<clang::ExtVectorType>()) {
        std::string element = spelling_of(vector->getElementType().getCanonicalType(), ast);
        if (element.starts_with("unsigned ")) element.replace(0, element.find(' ') + 1, "u");
        return element + std::to_string(vector->getNumElements());
    }
    if (const auto* number = type->getAs<clang::BuiltinType>())
        return number->isBooleanType() ? "bool" : number->getName(ast.getPrintingPolicy()).str();
    if (const auto* alias = type->getAs<clang::TypedefType>()) return alias->getDecl()->getNameAsString();
    throw Unguardable(fmt::format("it accesses a value of type {}", type.getAsString()));
}

void name_records(const clang::DeclContext& scope, TextEdits& edits) {
    for (const clang::Decl* declaration : scope.decls()) {
        const auto* record = llvm::dyn_cast<clang::RecordDecl>(declaration);
        if (!declaration->getASTContext().getSourceManager().isWrittenInMainFile(declaration->getLocation())) continue;
        if (record != nullptr && record->getIdentifier() == nullptr && !record->isAnonymousStructOrUnion())
            edits.wrap(record->getBraceRange().getBegin(), tag_of(*record) + " ", "");
        if (const auto* inner = llvm::dyn_cast<clang::DeclContext>(declaration)) name_records(*inner, edits);
    }
}

std::string pointer_to(clang::QualType pointee, const clang::ASTContext& ast) {
    return fmt::format("{}{}{} {}*", spelling_of(pointee, ast), pointee.isConstQualified() ? " const" : "",
                       pointee.isVolatileQualified() ? " volatile" : "", keyword_of(space_of(pointee)));
}

bool contains(const clang::Stmt* root, llvm::function_ref<bool(const clang::Stmt&)> matches) {
    return root != nullptr && (matches(*root) || llvm::any_of(root->children(), [&](const clang::Stmt* child) {
                                   return contains(child, matches);
                               }));
}

const clang::FunctionDecl* own_callee(const clang::Stmt& statement) {
    const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement);
    const clang::FunctionDecl* callee = call != nullptr ? call->getDirectCallee() : nullptr;
    return callee != nullptr ? callee->getDefinition() : nullptr;
}

std::vector<const clang::FunctionDecl*> functions_reached_from(const clang::FunctionDecl& function) {
    std::vector<const clang::FunctionDecl*> callers;
    std::vector<const clang::FunctionDecl*> all;
    add_reachable(function, callers, all);
    return all;
}

const clang::Expr* addressed_by(const clang::Stmt& expression) {
    const auto* cast = llvm::dyn_cast<clang::CastExpr>(&expression);
    if (cast != nullptr && cast->getCastKind() == clang::CK_ArrayToPointerDecay) return cast->getSubExpr();
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&expression);
    return unary != nullptr && unary->getOpcode() == clang::UO_AddrOf ? unary->getSubExpr() : nullptr;
}

AccessPath path_of(const clang::Expr& lvalue, const clang::ASTContext& ast) {
    AccessPath path;
    for (const clang::Expr* next = &lvalue; path.pointer == nullptr;) {
        const clang::Expr& step = *next->IgnoreParens();
        const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&step);
        if (const auto* member = llvm::dyn_cast<clang::MemberExpr>(&step)) {
            const auto& field = llvm::cast<clang::FieldDecl>(*member->getMemberDecl());
            const clang::RecordDecl& record = *field.getParent();
            path.is_in_union = path.is_in_union || record.isUnion();
            path.is_packed = path.is_packed || field.hasAttr<clang::PackedAttr>() ||
                             record.hasAttr<clang::PackedAttr>() || record.hasAttr<clang::MaxFieldAlignmentAttr>();
            (member->isArrow() ? path.pointer : next) = member->getBase();
        } else if (const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(&step)) {
            const clang::Expr& base = *element->getBase()->IgnoreParens();
            next = llvm::isa<clang::CastExpr>(base) ? addressed_by(base) : nullptr;
            if (next == nullptr) {
                path.pointer = &base;
            } else {
                path.last_array = &base;
                path.has_fixed_indices = path.has_fixed_indices && is_inside(*element->getIdx(), *next, ast);
            }
        } else if (unary != nullptr && unary->getOpcode() == clang::UO_Deref) {
            path.pointer = unary->getSubExpr();
        } else {
            const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(&step);
            if (name != nullptr) path.variable = llvm::dyn_cast<clang::VarDecl>(name->getDecl());
            break;
        }
    }
    return path;
}

}  // namespace pdlb::kernel
