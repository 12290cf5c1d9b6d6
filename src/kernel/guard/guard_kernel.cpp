#include "kernel/guard/guard_kernel.hpp"

#include <clang/AST/Attr.h>
#include <clang/AST/TypeLoc.h>
#include <fmt/core.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <span>

#include "kernel/features/ir_passes.hpp"
#include "kernel/guard/expansion.hpp"
#include "kernel/guard/function_guard.hpp"
#include "support/embedded_file.hpp"

namespace pdlb::kernel {

std::span<const EmbeddedFile> guard_sources();

namespace {

using Functions = std::vector<const clang::FunctionDecl*>;

/// A rewritten program. It needs checks.cl or probes.cl between its two parts.
struct Rewritten {
    GuardedKernel kernel;
    std::string head;
    std::string code;

    std::string with(std::string_view middle) const { return head + source_named(middle) + code; }

    static std::string source_named(std::string_view name) {
        return std::string(std::ranges::find(guard_sources(), name, &EmbeddedFile::name)->contents);
    }
};

bool reinterprets_pointer(const clang::Stmt& statement) {
    const auto* cast = llvm::dyn_cast<clang::CastExpr>(&statement);
    if (cast == nullptr || !cast->getType()->isPointerType()) return false;
    const clang::QualType to = cast->getType()->getPointeeType();
    if (cast->getCastKind() == clang::CK_IntegralToPointer) return true;
    return cast->getCastKind() == clang::CK_BitCast && !to->isVoidType() && !to->isCharType() &&
           // A wrapper kernel passes its buffers on in this way.
           !(llvm::isa<clang::ImplicitCastExpr>(cast) && llvm::isa<clang::CStyleCastExpr>(cast->getSubExpr()));
}

/// No statement takes that address, so the object is missing from the lookup table.
bool is_initialized_with_address(const clang::Decl* declaration) {
    if (const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration))
        return llvm::any_of(function->decls(), is_initialized_with_address);
    const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
    return variable != nullptr && !variable->hasLocalStorage() &&
           contains(variable->getInit(), [](const clang::Stmt& each) { return addressed_by(each) != nullptr; });
}

/// It is no longer a kernel, and may now write to the guards' state.
void make_plain_function(const clang::FunctionDecl& function, TextEdits& edits) {
    for (const clang::Attr* attribute : function.attrs()) {
        if (!attribute->isInherited() && !attribute->isImplicit() &&
            llvm::isa<clang::PureAttr, clang::ConstAttr, clang::OpenCLKernelAttr, clang::ReqdWorkGroupSizeAttr,
                      clang::WorkGroupSizeHintAttr, clang::VecTypeHintAttr, clang::OpenCLIntelReqdSubGroupSizeAttr>(
                attribute))
            edits.replace(attribute->getRange(), "");
    }
}

void add_parameters(const clang::FunctionDecl& function, const std::string& added, TextEdits& edits) {
    const clang::FunctionTypeLoc type = function.getFunctionTypeLoc();
    if (!type) throw Unguardable("it declares a function through a typedef");
    if (function.param_empty()) return edits.replace(type.getParensRange(), "(" + added + ")");
    edits.wrap(type.getRParenLoc(), ", " + added, "");
}

/// The kernel has local memory for stray writes only if some write to local memory is checked.
std::string start_of_kernel(const GuardContext& context) {
    std::string text =
        " pdlb_state pdlb_own; __private pdlb_state* pdlb_g = &pdlb_own; pdlb_begin(pdlb_g, pdlb_report);"
        " pdlb_add_constants(pdlb_g);\n#if 0";
    for (const SiteId site : context.local_writes) text += fmt::format(" || PDLB_CHECKS_{}", site);
    return text + fmt::format("\n__local {} pdlb_g->local_sink = pdlb_local_sink;\n#endif\n",
                              room_for("pdlb_local_sink", context.local_sink_bytes));
}

/// It comes last in the program, where every constant has been declared.
std::string function_to_add_constants(GuardContext& context) {
    std::string text = "PDLB_INLINE void pdlb_add_constants(__private pdlb_state* pdlb_g) {";
    for (const clang::Decl* declaration : context.ast.getTranslationUnitDecl()->decls()) {
        const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
        if (variable != nullptr && variable->isReferenced()) text += context.shared_registration(*variable);
    }
    return text + "}\n";
}

std::string head_of(const GuardContext& context, bool synchronizes) {
    std::string search;
    for (std::size_t index = 0; index < context.table.size(); ++index) {
        search += fmt::format(" if (space == {}) pdlb_prefer(&best, g->objects[{}], address, bytes);",
                              unsigned(context.table[index].second), index);
    }
    // A work-item that leaves a loop early might then skip a barrier. So where there are barriers, it takes many
    // failures.
    return fmt::format(
        "#define PDLB_OBJECTS {}\n#define PDLB_SEARCH_OBJECTS{}\n#define PDLB_WEIGHT_OF_FAILURE {}\n"
        "#define PDLB_RECORDS {}\n#define PDLB_RECORDS_BYTES {}\n#define PDLB_UNKNOWN_TAG {}u\n"
        "#define PDLB_CUT_BEFORE {}\n#define PDLB_CUT_AFTER {}\n#define PDLB_ENDED_LOOP {}u\n{}",
        std::max<std::size_t>(context.table.size(), 1), search, synchronizes ? "16" : "PDLB_STRAY_LIMIT",
        stray_records_of_each_kind, stray_records_bytes, object_tag::unknown_object << object_tag::object_shift,
        object_tag::cut_before, object_tag::cut_after, ended_loop, Rewritten::source_named("state.cl"));
}

/// Guards `used`, whose last is the kernel, and empties every other function.
Rewritten rewrite_functions(GuardContext& context, const Functions& used) {
    const clang::FunctionDecl& entry = *used.back();
    name_records(*context.ast.getTranslationUnitDecl(), context.edits);
    context.reinterprets_memory = std::ranges::any_of(
        used, [](const clang::FunctionDecl* function) { return contains(function->getBody(), reinterprets_pointer); });
    for (const clang::FunctionDecl* function : used) {
        const bool is_entry = function == &entry;
        std::string start = FunctionGuard(context, *function, is_entry).rewrite();
        if (is_entry) start.insert(0, start_of_kernel(context));
        context.edits.begin_block(function->getBody()->getBeginLoc(), start);
        for (const clang::FunctionDecl* declaration : function->redecls())
            add_parameters(*declaration, FunctionGuard::added_parameters(*function, is_entry), context.edits);
    }
    for (const clang::Decl* declaration : context.ast.getTranslationUnitDecl()->decls()) {
        if (context.spaces_with_lookup.contains(constant_space) && is_initialized_with_address(declaration))
            throw Unguardable("it has a constant that holds pointers");
        const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
        if (function == nullptr || function->getDefinition() == nullptr || function->getDefinition() == &entry)
            continue;
        make_plain_function(*function, context.edits);
        if (function->doesThisDeclarationHaveABody() && std::ranges::count(used, function) == 0)
            context.edits.replace(function->getBody()->getSourceRange(), "{}");
    }
    std::string code = "PDLB_INLINE void pdlb_add_constants(__private pdlb_state* pdlb_g);\n";
    const std::string constants = function_to_add_constants(context);
    for (const std::string& definition : context.definitions) code += definition;
    return {context.kernel, head_of(context, context.synchronizes(entry.getBody())),
            code + context.edits.result() + constants};
}

Rewritten rewrite_kernel(const clang::FunctionDecl& kernel) {
    clang::ASTContext& ast = kernel.getASTContext();
    const Functions used = functions_reached_from(kernel);
    GuardContext first(ast);
    Rewritten rewritten = rewrite_functions(first, used);
    if (first.spaces_needing_lookup.empty()) return rewritten;
    GuardContext second(ast);
    second.spaces_with_lookup = first.spaces_needing_lookup;
    return rewrite_functions(second, used);
}

}  // namespace

ProgramAnalysis guard_kernel(const ProgramSource& source, const MacroValues& macros, const std::string& kernel) {
    try {
        Rewritten rewritten;
        visit_expanded_kernel(source, macros, kernel,
                              [&](const clang::FunctionDecl& found) { rewritten = rewrite_kernel(found); });
        llvm::LLVMContext context;
        const CompiledProgram probed = compile_opencl(*with_text(source, rewritten.with("probes.cl")), macros, context);
        if (!probed.module) throw Unguardable("its rewritten text does not compile: " + probed.errors);
        llvm::Function& function = *probed.module->getFunction(kernel);
        inline_calls(*probed.module);
        erase_needless_probes(function);
        split_aggregates(*probed.module);
        rewritten.kernel.bounds = build_bounds_model(function, AccessKind::probes);
        rewritten.kernel.text = rewritten.with("checks.cl");
        return {.guarded = std::move(rewritten.kernel)};
    } catch (const Unguardable& error) {
        return {.error = error.what()};
    }
}

}  // namespace pdlb::kernel
