#include "kernel/coarsen/coarsen_kernel.hpp"

#include <clang/AST/Attr.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Lex/Lexer.h>
#include <fmt/format.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <map>

#include "kernel/coarsen/divergence.hpp"
#include "kernel/coarsen/running_sums.hpp"
#include "kernel/guard/expansion.hpp"
#include "kernel/guard/substitutions.hpp"
#include "kernel/guard/syntax.hpp"

namespace pdlb::kernel {
namespace {

/// Stands for the number of the work-item in text that is written once for each.
constexpr char copy_number = '\1';
constexpr std::size_t max_coarsened_bytes = std::size_t{256} << 10U;

/// Writes the body of a function that runs several work-items together. It returns 0 if they part at an `if`.
class JointBody {
public:
    JointBody(const clang::FunctionDecl& kernel, const KernelRewrite& rewrite, Substitutions text)
        : kernel_(kernel), factor_(rewrite.factor), divergence_(kernel, rewrite.axis), text_(std::move(text)) {}

    std::string write() {
        std::string copies;
        for (const clang::ParmVarDecl* parameter : kernel_.parameters()) {
            if (divergence_.is_divergent(*parameter))
                copies += for_each(
                    fmt::format("__typeof__({0}) {1} = {0};", parameter->getNameAsString(), own_name(*parameter)));
        }
        contains(kernel_.getBody(), [&](const clang::Stmt& each) {
            const clang::VarDecl* variable = variable_named(each);
            if (variable != nullptr && divergence_.is_divergent(*variable))
                text_.replace(each.getSourceRange(), own_name(*variable));
            if (const auto* declarations = llvm::dyn_cast<clang::DeclStmt>(&each)) rename_declared(*declarations);
            return false;
        });
        return fmt::format("{{ {} {} return 1; }}", copies, write(kernel_.getBody()));
    }

private:
    static std::string own_name(const clang::VarDecl& variable) {
        return fmt::format("pdlb_{}_{}", copy_number, variable.getNameAsString());
    }

    void rename_declared(const clang::DeclStmt& declarations) {
        for (const clang::Decl* declaration : declarations.decls()) {
            const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
            if (variable != nullptr && divergence_.is_divergent(*variable))
                text_.replace(variable->getLocation(), own_name(*variable));
        }
    }

    std::string copy_of(std::string_view text, unsigned copy) {
        written_bytes_ += text.size();
        if (written_bytes_ > max_coarsened_bytes) throw Unguardable("it is too long");
        std::string numbered;
        for (const char letter : text)
            numbered += letter == copy_number ? std::to_string(copy) : std::string(1, letter);
        return numbered + '\n';
    }

    std::string for_each(std::string_view text, unsigned first = 0) {
        std::string copies;
        for (unsigned copy = first; copy < factor_; ++copy) copies += copy_of(text, copy);
        return copies;
    }

    /// A shared variable that is declared beside divergent ones keeps its name in the first copy, and is unused in the
    /// rest.
    std::string write_declarations(const clang::DeclStmt& declarations) {
        Substitutions rest = text_;
        for (const clang::Decl* declaration : declarations.decls())
            rest.replace(declaration->getLocation(), own_name(*llvm::cast<clang::VarDecl>(declaration)));
        return copy_of(text_.text_of(&declarations), 0) + for_each(rest.text_of(&declarations), 1);
    }

    std::string write_loop(const clang::ForStmt& loop) {
        std::string loads;
        std::string stores;
        for (const RunningSum& sum : running_sums_of(loop, kernel_)) {
            const std::string element = text_.text_of(sum.front());
            const std::string name = fmt::format("pdlb_sum_{}_{}", sums_++, copy_number);
            const std::string type = spelling_of(sum.front()->getType(), kernel_.getASTContext());
            loads += for_each(fmt::format("{} {} = {};", type, name, element));
            stores += for_each(fmt::format("{} = {};", element, name));
            for (const clang::Expr* mention : sum) text_.replace(mention->getSourceRange(), name);
        }
        const bool declares = llvm::isa_and_nonnull<clang::DeclStmt>(loop.getInit());
        const std::string start = text_.text_of(loop.getInit()) + (declares ? "" : ";");
        const std::string test = text_.text_of(loop.getCond());
        const std::string passes =
            fmt::format("for (; {}; {}) {{ {} }}", test, text_.text_of(loop.getInc()), write(loop.getBody()));
        if (loads.empty()) return fmt::format("{{ {} {} }}", start, passes);
        return fmt::format("{{ {} if ({}) {{ {} {} {} }} }}", start, test, loads, passes, stores);
    }

    std::string write_branch(const clang::IfStmt& branch, bool must_agree) {
        std::string test = text_.text_of(branch.getCond());
        std::string vote;
        if (must_agree) {
            vote = fmt::format("int pdlb_votes = 0; {} if (pdlb_votes % {} != 0) return 0;",
                               for_each(fmt::format("if ({}) ++pdlb_votes;", test)), factor_);
            test = "pdlb_votes";
        }
        const std::string taken = write(branch.getThen());
        return fmt::format("{{ {} if ({}) {{ {} }} else {{ {} }} }}", vote, test, taken, write(branch.getElse()));
    }

    std::string write(const clang::Stmt* statement) {
        if (statement == nullptr) return "";
        const Divergence::Way way = divergence_.way_of(*statement);
        const auto* declarations = llvm::dyn_cast<clang::DeclStmt>(statement);
        if (way == Divergence::Way::repeated)
            return declarations != nullptr ? write_declarations(*declarations)
                                           : for_each(text_.text_of(statement) + ";");
        if (const auto* block = llvm::dyn_cast<clang::CompoundStmt>(statement)) {
            std::string text;
            for (const clang::Stmt* inner : block->body()) text += write(inner) + "\n";
            return "{" + text + "}";
        }
        if (const auto* attributed = llvm::dyn_cast<clang::AttributedStmt>(statement))
            return write(attributed->getSubStmt());
        if (const auto* loop = llvm::dyn_cast<clang::ForStmt>(statement)) return write_loop(*loop);
        if (const auto* branch = llvm::dyn_cast<clang::IfStmt>(statement))
            return write_branch(*branch, way == Divergence::Way::agreed);
        return llvm::isa<clang::ReturnStmt>(statement) ? "return 1;" : text_.text_of(statement) + ";";
    }

    const clang::FunctionDecl& kernel_;
    const unsigned factor_;
    const Divergence divergence_;
    Substitutions text_;
    unsigned sums_ = 0;
    std::size_t written_bytes_ = 0;
};

/// The kernel's text, in which `id` and the whole range stand for what it asks about the axis.
Substitutions with_range(const clang::FunctionDecl& kernel, const KernelRewrite& rewrite, const std::string& id) {
    const clang::ASTContext& ast = kernel.getASTContext();
    Substitutions text(ast);
    contains(kernel.getBody(), [&](const clang::Stmt& each) {
        if (dimension_asked(each, "get_global_id", ast) == rewrite.axis) text.replace(each.getSourceRange(), id);
        if (dimension_asked(each, "get_global_size", ast) == rewrite.axis)
            text.replace(each.getSourceRange(),
                         fmt::format("(get_global_size({}) * {})", rewrite.axis, rewrite.factor));
        return false;
    });
    return text;
}

/// Throws Unguardable if the kernel could mean something else once its body is written anew in other functions.
void check_movable(const clang::FunctionDecl& kernel) {
    const clang::ASTContext& ast = kernel.getASTContext();
    const std::string body = Substitutions(ast).text_of(kernel.getBody());
    const auto has = [&](std::string_view words) { return body.find(words) != std::string::npos; };
    if (kernel.isReferenced() || kernel.param_empty()) throw Unguardable("it is called, or has no parameters");
    if (has("pdlb_") || has({&copy_number, 1})) throw Unguardable("it has a name or a character that is reserved");
    // The variables that a type mentions are not renamed.
    if (has("typeof")) throw Unguardable("it takes the type of an expression");
    // The directives between statements are not copied.
    if (std::ranges::any_of(std::array{"#pragma OPENCL", "#pragma STDC", "#pragma clang fp", "#pragma float", "#undef"},
                            has))
        throw Unguardable("it has a pragma that may change its meaning");
    for (const clang::FunctionDecl* function : functions_reached_from(kernel)) {
        const auto asks = [&](const clang::Stmt& each) {
            return dimension_asked(each, "get_global_id", ast) || dimension_asked(each, "get_global_size", ast);
        };
        if (function != &kernel && contains(function->getBody(), asks)) throw Unguardable("a helper asks for its id");
    }
}

std::string coarsened_text(const clang::FunctionDecl& kernel, const KernelRewrite& rewrite) {
    check_movable(kernel);
    const clang::ASTContext& ast = kernel.getASTContext();
    const Substitutions plain(ast);
    std::vector<std::string> declarations;
    std::vector<std::string> names;
    for (const clang::ParmVarDecl* parameter : kernel.parameters()) {
        declarations.push_back(plain.text_of(parameter->getSourceRange()));
        names.push_back(parameter->getNameAsString());
    }
    const std::string together =
        JointBody(kernel, rewrite, with_range(kernel, rewrite, fmt::format("(pdlb_id + {})", copy_number))).write();
    const std::string alone = with_range(kernel, rewrite, "pdlb_id").text_of(kernel.getBody());

    // The kernel's own head stays, with its attributes. Its body moves into two functions that follow it.
    TextEdits edits(ast);
    edits.replace(
        kernel.getBody()->getSourceRange(),
        fmt::format(
            "{{ {0} int pdlb_together({1}, size_t pdlb_id); {0} void pdlb_alone({1}, size_t pdlb_id);\n"
            "size_t pdlb_id = get_global_id({2}) * {3};\n"
            "if (!pdlb_together({4}, pdlb_id))\n"
            "for (size_t pdlb_next = 0; pdlb_next < {3}; ++pdlb_next) pdlb_alone({4}, pdlb_id + pdlb_next); }}\n"
            "{0} int pdlb_together({1}, size_t pdlb_id) {5}\n{0} void pdlb_alone({1}, size_t pdlb_id) {6}\n",
            "__attribute__((always_inline))", fmt::join(declarations, ", "), rewrite.axis, rewrite.factor,
            fmt::join(names, ", "), together, alone));
    return edits.result();
}

}  // namespace

ProgramAnalysis coarsen_kernel(const ProgramSource& source, const MacroValues& macros, const KernelRewrite& rewrite) {
    std::string text;
    try {
        visit_expanded_kernel(source, macros, rewrite.kernel,
                              [&](const clang::FunctionDecl& kernel) { text = coarsened_text(kernel, rewrite); });
    } catch (const Unguardable& error) {
        return {.error = error.what()};
    }
    llvm::LLVMContext context;
    const CompiledProgram program = compile_opencl(*with_text(source, text), macros, context);
    if (!program.module) return {.error = "its coarsened form does not compile: " + program.errors};
    return {.text = std::move(text)};
}

}  // namespace pdlb::kernel
