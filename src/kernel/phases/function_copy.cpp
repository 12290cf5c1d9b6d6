#include "kernel/phases/function_copy.hpp"

#include <clang/AST/RecursiveASTVisitor.h>
#include <clang/Basic/SourceManager.h>
#include <fmt/core.h>

#include <set>
#include <vector>

#include "kernel/guard/syntax.hpp"
#include "kernel/phases/shared_memory.hpp"

namespace pdlb::kernel {
namespace {

/// Each place where a function declares or uses a name, those within types included.
struct NameFinder : clang::RecursiveASTVisitor<NameFinder> {
    std::vector<std::pair<const clang::NamedDecl*, clang::SourceLocation>> found;

    explicit NameFinder(const clang::FunctionDecl& function) {
        TraverseDecl(const_cast<clang::FunctionDecl*>(&function));  // NOLINT: the visitor takes nothing const.
    }
    bool add(const clang::NamedDecl* declaration, clang::SourceLocation place) {
        if (const auto* tag = llvm::dyn_cast<clang::TagDecl>(declaration)) declaration = tag->getCanonicalDecl();
        if (declaration->getIdentifier() != nullptr) found.emplace_back(declaration, place);
        return true;
    }
    // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the visitor finds them by their names.
    bool VisitVarDecl(clang::VarDecl* variable) { return add(variable, variable->getLocation()); }
    bool VisitDeclRefExpr(clang::DeclRefExpr* use) { return add(use->getDecl(), use->getLocation()); }
    bool VisitTypedefTypeLoc(clang::TypedefTypeLoc use) { return add(use.getTypedefNameDecl(), use.getNameLoc()); }
    bool VisitTypedefDecl(clang::TypedefDecl* alias) { return add(alias, alias->getLocation()); }
    bool VisitTagDecl(clang::TagDecl* tag) { return add(tag, tag->getLocation()); }
    bool VisitTagTypeLoc(clang::TagTypeLoc use) { return add(use.getDecl(), use.getNameLoc()); }
    bool VisitEnumConstantDecl(clang::EnumConstantDecl* value) { return add(value, value->getLocation()); }
    bool VisitLabelStmt(clang::LabelStmt* label) { return add(label->getDecl(), label->getIdentLoc()); }
    bool VisitGotoStmt(clang::GotoStmt* jump) { return add(jump->getLabel(), jump->getLabelLoc()); }
    // NOLINTEND(bugprone-derived-method-shadowing-base-method)
};

bool is_functions_own(const clang::NamedDecl& declaration) {
    return declaration.getParentFunctionOrMethod() != nullptr && !declaration.hasLinkage();
}

/// Where the part of a declaration begins that is the variable's alone, as `*b` is in `int a, *b`.
clang::SourceLocation start_of_declarator(const clang::VarDecl& variable) {
    clang::SourceLocation start = variable.getLocation();
    for (clang::TypeLoc type = variable.getTypeSourceInfo()->getTypeLoc(); type; type = type.getNextTypeLoc()) {
        if (type.getAs<clang::PointerTypeLoc>() || type.getAs<clang::ParenTypeLoc>())
            start = type.getLocalSourceRange().getBegin();
    }
    return start;
}

struct LoopParts {
    const clang::Stmt* start = nullptr;
    const clang::Expr* condition = nullptr;
    const clang::Expr* step = nullptr;
    const clang::Stmt* body = nullptr;
    clang::SourceLocation before_body;
};

LoopParts parts_of(const clang::Stmt& loop) {
    if (const auto* it = llvm::dyn_cast<clang::ForStmt>(&loop))
        return {it->getInit(), it->getCond(), it->getInc(), it->getBody(), it->getRParenLoc()};
    if (const auto* it = llvm::dyn_cast<clang::WhileStmt>(&loop))
        return {nullptr, it->getCond(), nullptr, it->getBody(), it->getRParenLoc()};
    const auto& it = llvm::cast<clang::DoStmt>(loop);
    return {nullptr, it.getCond(), nullptr, it.getBody(), it.getDoLoc()};
}

}  // namespace

std::string place_in_source(clang::SourceLocation place, const clang::ASTContext& ast) {
    const clang::PresumedLoc presumed = ast.getSourceManager().getPresumedLoc(place);
    return fmt::format("{}:{}", presumed.getFilename(), presumed.getLine());
}

FunctionCopy::FunctionCopy(const clang::FunctionDecl& function, PhaseLoop& loop, Synchronization& synchronization)
    : function_(function),
      ast_(function.getASTContext()),
      loop_(loop),
      synchronization_(synchronization),
      text_(ast_) {}

std::string FunctionCopy::as_kernel() {
    // The kernel's names must not hide those that the code which is put into it takes from outside.
    std::set<std::string> needed{"barrier", "get_local_id"};
    for (const clang::FunctionDecl* callee : functions_reached_from(function_)) {
        if (callee == &function_ || !synchronization_.occurs_in(callee->getBody())) continue;
        for (const auto& [declaration, place] : NameFinder(*callee).found) {
            if (!is_functions_own(*declaration)) needed.insert(declaration->getNameAsString());
        }
    }
    for (const auto& [declaration, place] : NameFinder(function_).found) {
        if (is_functions_own(*declaration) && needed.contains(declaration->getNameAsString()))
            names_.emplace(declaration, loop_.new_name(declaration->getName()));
    }
    rename();
    drop_restrict(function_, text_);
    const auto& body = llvm::cast<clang::CompoundStmt>(*function_.getBody());
    rewrite(&body);
    const unsigned start = start_of_statements(body.getLBracLoc(), ast_);
    return fmt::format("{}\n{}\n{} {} }}", text_.text_of(begin_of(function_.getBeginLoc()), start), loop_.head(),
                       text_.text_of(start, begin_of(body.getRBracLoc())), PhaseLoop::tail());
}

std::string FunctionCopy::as_call(const clang::CallExpr& call, const FunctionCopy& caller, std::string result) {
    is_called_ = true;
    end_label_ = loop_.new_name("end");
    result_ = std::move(result);
    if (call.getNumArgs() != function_.getNumParams()) refuse(call.getBeginLoc(), "a call without a prototype");
    const auto argument_for = [&](const clang::ParmVarDecl& parameter) {
        return "(" + caller.text_.text_of(call.getArg(parameter.getFunctionScopeIndex())) + ")";
    };
    // No variable can hold an image.
    for (const clang::ParmVarDecl* parameter : function_.parameters()) {
        if (parameter->getType()->isImageType()) names_[parameter] = argument_for(*parameter);
    }
    for (const auto& [declaration, place] : NameFinder(function_).found) {
        if (is_functions_own(*declaration)) names_.emplace(declaration, loop_.new_name(declaration->getName()));
    }
    rename();
    std::string variables;
    for (const clang::ParmVarDecl* parameter : function_.parameters()) {
        if (parameter->getType()->isImageType()) continue;
        const std::string target = names_.contains(parameter) ? parameter_as_variable(*parameter) + " = " : "(void)";
        variables += target + argument_for(*parameter) + "; " + keep_in_memory(*parameter);
    }
    rewrite(function_.getBody());
    return fmt::format("{{ {}{} {}:; }} ", variables, text_.text_of(function_.getBody()), end_label_);
}

/// As written if it can be, since the driver's version of the language decides where a plain pointer points.
std::string FunctionCopy::parameter_as_variable(const clang::ParmVarDecl& parameter) const {
    if (!parameter.getOriginalType()->isArrayType()) return text_.text_of(parameter.getSourceRange());
    std::string text = names_.at(&parameter);
    ast_.removeAddrSpaceQualType(parameter.getType()).getAsStringInternal(text, ast_.getPrintingPolicy());
    return text;
}

void FunctionCopy::rename() {
    for (const auto& [declaration, place] : NameFinder(function_).found) {
        const auto name = names_.find(declaration);
        if (name != names_.end()) text_.replace(ast_.getSourceManager().getSpellingLoc(place), name->second);
    }
}

void FunctionCopy::rewrite(const clang::Stmt* statement) {
    if (statement == nullptr) return;
    if (const auto* exit = llvm::dyn_cast<clang::ReturnStmt>(statement)) return rewrite_return(*exit);
    if (const auto* variables = llvm::dyn_cast<clang::DeclStmt>(statement)) return rewrite_declaration(*variables);
    if (const auto* label = llvm::dyn_cast<clang::LabelStmt>(statement)) {
        const unsigned begin = begin_of(label->getIdentLoc());
        const auto end = unsigned(text_.original().find(':', begin) + 1);
        text_.replace(begin, end, text_.text_of(begin, end) + loop_.detour());
    }
    if (const clang::Expr* object = addressed_by(*statement);
        object != nullptr && llvm::isa<clang::CompoundLiteralExpr>(object->IgnoreParens()))
        refuse(object->getBeginLoc(), "a pointer to a compound literal, which needs a variable instead");
    if (!synchronization_.occurs_in(statement)) return rewrite_children(*statement);
    if (llvm::isa<clang::ForStmt, clang::WhileStmt, clang::DoStmt>(statement)) return rewrite_loop(*statement);
    if (const auto* expression = llvm::dyn_cast<clang::Expr>(statement))
        return text_.replace(expression->getSourceRange(), "do { " + evaluate(expression) + "} while (0)");
    if (const auto* block = llvm::dyn_cast<clang::CompoundStmt>(statement)) return rewrite_block(*block);
    if (!llvm::isa<clang::IfStmt, clang::SwitchStmt>(statement)) return rewrite_children(*statement);

    const std::string first = hoist(*statement->child_begin());
    for (const clang::Stmt* arm : llvm::drop_begin(statement->children())) rewrite(arm);
    const unsigned begin = begin_of(statement->getBeginLoc());
    const unsigned end = end_of_statement(*statement);
    text_.replace(begin, end, "{ " + first + text_.text_of(begin, end) + " }");
}

void FunctionCopy::rewrite_children(const clang::Stmt& statement) {
    if (llvm::isa<clang::UnaryExprOrTypeTraitExpr>(statement)) return;
    for (const clang::Stmt* child : statement.children()) rewrite(child);
}

void FunctionCopy::rewrite_block(const clang::CompoundStmt& block) {
    const auto waits = [&](const clang::Stmt* statement) { return synchronization_.occurs_in(statement); };
    auto waits_left = llvm::count_if(block.body(), waits);
    const bool may_go_back =
        contains(&block, [](const clang::Stmt& each) { return llvm::isa<clang::LabelStmt>(each); });
    for (const clang::Stmt* statement : block.body()) {
        rewrite(statement);
        if (waits(statement)) --waits_left;
        const auto* variables = llvm::dyn_cast<clang::DeclStmt>(statement);
        if (variables == nullptr || (waits_left == 0 && !may_go_back)) continue;
        const unsigned begin = begin_of(statement->getBeginLoc());
        const unsigned end = end_of_statement(*statement);
        text_.replace(begin, end, text_.text_of(begin, end) + keep_in_memory(*variables));
    }
}

std::string FunctionCopy::keep_in_memory(const clang::DeclStmt& statement) const {
    std::string exposures;
    for (const clang::Decl* declaration : statement.decls()) {
        if (const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration)) exposures += keep_in_memory(*variable);
    }
    return exposures;
}

std::string FunctionCopy::keep_in_memory(const clang::VarDecl& variable) const {
    const clang::QualType type = variable.getType();
    if (variable.getIdentifier() == nullptr || space_of(type) != private_space ||
        variable.getStorageClass() != clang::SC_None || type->isOpenCLSpecificType())
        return "";
    return loop_.keep(names_.contains(&variable) ? names_.at(&variable) : variable.getNameAsString());
}

void FunctionCopy::rewrite_return(const clang::ReturnStmt& statement) {
    text_.replace(begin_of(statement.getBeginLoc()), end_of_statement(statement),
                  fmt::format("{{ {}goto {}; }}", evaluate(statement.getRetValue(), result_), end_label_));
}

void FunctionCopy::rewrite_declaration(const clang::DeclStmt& statement) {
    const unsigned begin = begin_of(statement.getBeginLoc());
    const unsigned end = end_of_statement(statement);
    std::optional<unsigned> end_of_type;
    std::string first;
    bool needs_outermost_scope = false;
    for (const clang::Decl* declaration : statement.decls()) {
        const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
        if (variable == nullptr) continue;
        const AddressSpace space = space_of(variable->getType());
        needs_outermost_scope = needs_outermost_scope || space == local_space || space == constant_space;
        if (is_called_ && variable->isStaticLocal() && !variable->getType().isConstant(ast_))
            refuse(variable->getLocation(), "a static variable in a function with a barrier");
        const std::string hoisted = hoist(variable->getInit());
        const unsigned start = begin_of(start_of_declarator(*variable));
        if (!end_of_type) {
            end_of_type = start;
            first = hoisted;
        } else if (!hoisted.empty()) {
            // Its value may depend on the variables before it, so it gets a declaration of its own.
            const auto comma = unsigned(text_.original().rfind(',', start));
            text_.replace(comma, comma + 1, "; " + hoisted + text_.text_of(begin, *end_of_type));
        }
    }
    expose_local_variables(statement, text_);
    if (is_called_ && needs_outermost_scope) {
        loop_.declare(text_.text_of(begin, end));
        text_.replace(begin, end, ";");
    } else if (!first.empty()) {
        text_.replace(begin, end, first + text_.text_of(begin, end));
    }
}

/// The step and the test become statements. The result is a loop too, since a hint to unroll may come before it.
void FunctionCopy::rewrite_loop(const clang::Stmt& loop) {
    const LoopParts parts = parts_of(loop);
    std::string start;
    if (llvm::isa_and_nonnull<clang::DeclStmt>(parts.start)) {
        rewrite(parts.start);
        start = text_.text_of(parts.start) + keep_in_memory(llvm::cast<clang::DeclStmt>(*parts.start));
    } else {
        start = evaluate(llvm::cast_or_null<clang::Expr>(parts.start));
    }
    const std::string step = evaluate(parts.step);
    std::string test = hoist(parts.condition);
    if (parts.condition != nullptr) test += fmt::format("if (!({})) break; ", text_.text_of(parts.condition));
    const std::string entry = loop_.new_name("entry");
    test.insert(llvm::isa<clang::DoStmt>(loop) ? test.size() : 0, entry + ":; ");
    if (!waits_in_each_pass(*parts.body)) test += loop_.detour() + ";";
    rewrite(parts.body);
    text_.replace(begin_of(loop.getBeginLoc()), end_of_statement(loop),
                  fmt::format("do {{ {} goto {}; for (;;) {{ {}{}{} }} }} while (0);", start, entry, step, test,
                              text_.text_of(end_of(parts.before_body), end_of_statement(*parts.body))));
}

bool FunctionCopy::waits_in_each_pass(const clang::Stmt& body) {
    const auto continues = [](const clang::Stmt& each) { return llvm::isa<clang::ContinueStmt>(each); };
    return llvm::isa<clang::CompoundStmt>(body) && !contains(&body, continues) &&
           llvm::any_of(body.children(), [](const clang::Stmt* each) { return is_barrier(*each); });
}

unsigned FunctionCopy::begin_of(clang::SourceRange tokens) const {
    return ast_.getSourceManager().getFileOffset(ast_.getSourceManager().getFileLoc(tokens.getBegin()));
}

unsigned FunctionCopy::end_of(clang::SourceRange tokens) const {
    return offsets_of(tokens, ast_).second;
}

unsigned FunctionCopy::end_of_statement(const clang::Stmt& statement) const {
    if (llvm::isa<clang::CompoundStmt, clang::DeclStmt, clang::NullStmt>(statement))
        return end_of(statement.getEndLoc());
    if (llvm::isa<clang::IfStmt, clang::SwitchStmt, clang::ForStmt, clang::WhileStmt, clang::LabelStmt,
                  clang::SwitchCase, clang::AttributedStmt>(statement))
        return end_of_statement(*llvm::to_vector(statement.children()).back());
    return unsigned(text_.original().find(';', end_of(statement.getSourceRange())) + 1);
}

void FunctionCopy::refuse(clang::SourceLocation place, std::string_view what) const {
    throw Unguardable(fmt::format("{} has {}", place_in_source(place, ast_), what));
}

}  // namespace pdlb::kernel
