#include "features/compile.hpp"

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Tooling/Tooling.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <algorithm>
#include <span>

#include "base/embedded_file.hpp"

namespace pdlb::core {

std::span<const EmbeddedFile> opencl_headers();

namespace {

constexpr const char* virtual_header = "/pdlb-built-in/opencl-c-base.h";
constexpr const char* virtual_source = "/pdlb-built-in/program.cl";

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
    }
    return parameter;
}

class KernelAction final : public clang::EmitLLVMOnlyAction {
public:
    KernelAction(llvm::LLVMContext& context, CompiledProgram& result) : EmitLLVMOnlyAction(&context), result_(result) {}

private:
    void EndSourceFileAction() override {
        EmitLLVMOnlyAction::EndSourceFileAction();
        if (getCompilerInstance().getDiagnostics().hasErrorOccurred()) return;
        result_.module = takeModule();
        if (!result_.module) return;
        const clang::ASTContext& ast = getCompilerInstance().getASTContext();
        for (const clang::Decl* declaration : ast.getTranslationUnitDecl()->decls()) {
            const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
            if (function == nullptr || !function->hasAttr<clang::OpenCLKernelAttr>()) continue;
            if (!function->doesThisDeclarationHaveABody()) continue;
            KernelSignature& kernel = result_.kernels.emplace_back(KernelSignature{function->getNameAsString()});
            for (const clang::ParmVarDecl* parameter : function->parameters()) {
                kernel.parameters.push_back(describe_parameter(*parameter, ast));
            }
        }
    }

    CompiledProgram& result_;
};

bool changes_meaning(std::string_view option) {
    return option.starts_with("-cl-std=") || option == "-cl-single-precision-constant" ||
           option == "-cl-fast-relaxed-math" || option == "-cl-finite-math-only" ||
           (option.size() > 2 && (option.starts_with("-I") || option.starts_with("-U")));
}

std::vector<std::string> clang_command(const ProgramSource& source, const char* standard) {
    // clang-format off
    std::vector<std::string> command{
        "clang", "-cc1", "-triple", "spir64-unknown-unknown", "-x", "cl", standard,
        "-O0", "-disable-llvm-passes", "-disable-O0-optnone",
        "-ffp-contract=off",  // A fused multiply-add no longer says whether it adds or subtracts.
        "-include", virtual_header, "-fdeclare-opencl-builtins", "-nostdsysteminc", "-nobuiltininc",
        "-D__OPENCL_VERSION__=300", "-D__IMAGE_SUPPORT__=1",
        "-fgnu89-inline",   // C99 would leave an inline function without a body.
        "-fgnu-keywords",   // asm and typeof.
        "-Wno-everything",  // Also those that are errors by default, but not in drivers' older compilers.
        "-ferror-limit", "10", "-fno-caret-diagnostics"};
    // clang-format on
    std::ranges::copy_if(source.options, std::back_inserter(command), changes_meaning);
    command.emplace_back(virtual_source);
    return command;
}

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> file_system_with(const ProgramSource& source) {
    const auto memory = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
    const auto add = [&](const std::string& path, std::string_view contents) {
        memory->addFile(path, 0, llvm::MemoryBuffer::getMemBufferCopy(contents));
    };
    add(virtual_source, source.text);
    add(virtual_header, opencl_headers().front().contents);
    const auto overlay = llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(llvm::vfs::getRealFileSystem());
    overlay->pushOverlay(memory);
    return overlay;
}

CompiledProgram compile_as(const ProgramSource& source, const char* standard, llvm::LLVMContext& context) {
    CompiledProgram result;
    std::string errors;
    llvm::raw_string_ostream stream(errors);
    const auto format = llvm::makeIntrusiveRefCnt<clang::DiagnosticOptions>();
    format->ShowPresumedLoc = 1;  // The user's own file names and lines.
    clang::TextDiagnosticPrinter printer(stream, format.get());

    const auto files =
        llvm::makeIntrusiveRefCnt<clang::FileManager>(clang::FileSystemOptions(), file_system_with(source));
    clang::tooling::ToolInvocation invocation(clang_command(source, standard),
                                              std::make_unique<KernelAction>(context, result), files.get());
    invocation.setDiagnosticConsumer(&printer);
    if (invocation.run() && result.module) return result;
    return {.errors = llvm::StringRef(errors).rtrim().str()};
}

}  // namespace

// With no -cl-std, the specification says 1.2, but some drivers take their newest. The user's own option comes later
// on the command line, and so wins.
CompiledProgram compile_opencl(const ProgramSource& source, llvm::LLVMContext& context) {
    CompiledProgram program = compile_as(source, "-cl-std=CL1.2", context);
    if (program.module) return program;
    CompiledProgram newer = compile_as(source, "-cl-std=CL3.0", context);
    return std::move(newer.module ? newer : program);
}

}  // namespace pdlb::core
