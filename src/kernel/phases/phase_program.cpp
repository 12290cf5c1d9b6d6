#include "kernel/phases/phase_program.hpp"

#include <clang/AST/Attr.h>
#include <fmt/core.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "kernel/features/resolve.hpp"
#include "kernel/guard/expansion.hpp"
#include "kernel/guard/syntax.hpp"
#include "kernel/phases/function_copy.hpp"

namespace pdlb::kernel {
namespace {

/// Whether a function that will be written into the kernel comes after it, and so may use names that it cannot.
bool precedes_its_code(const clang::FunctionDecl& kernel, Synchronization& synchronization) {
    return std::ranges::any_of(functions_reached_from(kernel), [&](const clang::FunctionDecl* callee) {
        return kernel.getBody()->getEndLoc() < callee->getBody()->getEndLoc() &&
               synchronization.occurs_in(callee->getBody());
    });
}

/// Code that is inlined or moved must not come under other pragmas for its rounding, or for the layout of its structs.
void check_pragmas(const clang::FunctionDecl& kernel, Synchronization& synchronization, bool is_moved,
                   std::string_view text) {
    const clang::ASTContext& ast = kernel.getASTContext();
    const std::pair own = offsets_of(kernel.getSourceRange(), ast);
    std::size_t begin = own.first;
    for (const clang::FunctionDecl* callee : functions_reached_from(kernel)) {
        if (synchronization.occurs_in(callee->getBody()))
            begin = std::min<std::size_t>(begin, offsets_of(callee->getSourceRange(), ast).first);
    }
    if (begin == own.first && !is_moved) return;
    const std::string_view passed = text.substr(0, is_moved ? text.size() : own.second).substr(begin);
    for (std::size_t at = passed.find("#pragma"); at != passed.npos; at = passed.find("#pragma", at + 1)) {
        const std::string_view line = passed.substr(at, passed.find('\n', at) - at);
        for (const char* word : {"FP_CONTRACT", "float_control", " fp ", " pack"}) {
            if (line.find(word) == line.npos) continue;
            throw Unguardable(
                fmt::format("'{}' may not hold for all of it and its functions with barriers, so put that at the top "
                            "of the program",
                            line));
        }
    }
}

std::optional<std::string> text_in_phases(const clang::ASTContext& ast) {
    Synchronization synchronization;
    Substitutions text(ast);
    std::string moved;
    bool has_changed = false;
    for (const clang::Decl* declaration : ast.getTranslationUnitDecl()->decls()) {
        const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
        if (function == nullptr || !function->doesThisDeclarationHaveABody() ||
            !synchronization.occurs_in(function->getBody()))
            continue;
        try {
            has_changed = true;
            // Other functions keep no body, so that a call from another part of a linked program fails to link.
            text.replace(function->getBody()->getSourceRange(), ";");
            if (!function->hasAttr<clang::OpenCLKernelAttr>()) continue;
            PhaseLoop loop;
            const std::string kernel = FunctionCopy(*function, loop, synchronization).as_kernel();
            const bool is_moved = precedes_its_code(*function, synchronization);
            check_pragmas(*function, synchronization, is_moved, text.original());
            if (is_moved) {
                moved += "\n" + kernel;
            } else {
                text.replace(function->getSourceRange(), kernel);
            }
        } catch (const Unguardable& error) {
            throw Unguardable(fmt::format("in '{}' at {}, {}", function->getNameAsString(),
                                          place_in_source(function->getLocation(), ast), error.what()));
        }
    }
    if (!has_changed) return std::nullopt;
    return "#pragma clang diagnostic ignored \"-Weverything\"\n" + text.text_of(0, unsigned(text.original().size())) +
           moved + "\n";
}

std::string compile_errors(const ProgramSource& source, const MacroValues& macros) {
    llvm::LLVMContext context;
    return compile_opencl(source, macros, context).errors;
}

}  // namespace

ProgramAnalysis phase_program(const ProgramSource& source, const MacroValues& macros) {
    ResolvedProgram resolved = resolve_directives(source, macros);
    ProgramAnalysis answer;
    for (const std::string& name : resolved.device_macros) {
        if (!macros.contains(name)) answer.unknown_macros.push_back(name);
    }
    if (!answer.unknown_macros.empty()) return answer;
    try {
        visit_expanded_program(*with_text(source, std::move(resolved.text)), macros,
                               [&](const clang::ASTContext& ast) { answer.text = text_in_phases(ast); });
    } catch (const Unguardable& error) {
        const std::string errors = compile_errors(source, macros);
        return {.error = errors.empty() ? error.what() : "Clang rejects it: " + errors};
    }
    const std::string errors = answer.text ? compile_errors(*with_text(source, *answer.text), macros) : "";
    if (!errors.empty()) return {.error = "its rewritten text does not compile: " + errors};
    return answer;
}

}  // namespace pdlb::kernel
