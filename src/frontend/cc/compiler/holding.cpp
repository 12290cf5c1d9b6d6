#include "frontend/cc/compiler/holding.hpp"

#include <clang/AST/Attr.h>
#include <fmt/core.h>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/openmp.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"
#include "support/text.hpp"

namespace pdlb::cc {
namespace {

constexpr const char* let_go = "pdlb_let_go(pdlb_may_hold)";

/// Memory that ends with its block must not be held then.
bool declares_large(const clang::Stmt& code, const clang::ASTContext& ast) {
    const auto is_large_local = [&](const clang::VarDecl* variable) {
        return variable->hasLocalStorage() && is_large(variable->getType(), ast);
    };
    const auto is_large_value = [&](const clang::Expr* value) {
        const bool is_object =
            llvm::isa<clang::CompoundLiteralExpr>(value) || (value->getType()->isRecordType() && !value->isLValue());
        return is_object && is_large(value->getType(), ast);
    };
    return std::ranges::any_of(declared_in(&code), is_large_local) ||
           std::ranges::any_of(nodes_in<clang::Expr>(&code), is_large_value);
}

/// As in `do { ... } while (0)`.
bool runs_once(const clang::Stmt& statement) {
    const auto* loop = llvm::dyn_cast<clang::DoStmt>(&statement);
    const auto* test =
        loop != nullptr ? llvm::dyn_cast<clang::IntegerLiteral>(loop->getCond()->IgnoreParens()) : nullptr;
    return test != nullptr && test->getValue() == 0;
}

/// Whether no case lies inside another statement, which it would enter past what is put before that.
bool has_plain_cases(const clang::SwitchStmt& selection) {
    std::set<const clang::Stmt*> plain;
    for (const clang::Stmt* statement : statements_in(selection.getBody())) {
        for (; const auto* label = llvm::dyn_cast<clang::SwitchCase>(statement); statement = label->getSubStmt())
            plain.insert(label);
    }
    for (const clang::SwitchCase* label = selection.getSwitchCaseList(); label != nullptr;
         label = label->getNextSwitchCase()) {
        if (!plain.contains(label)) return false;
    }
    return true;
}

/// Whether constants bound all the callee's loops, so that the host's compiler drops its call sites on inlining it.
bool has_tiny_loops(const clang::CallExpr& call, const clang::FunctionDecl& definition) {
    constexpr long most_passes = 64;
    const auto is_tiny = [&](const clang::DeclRefExpr* name) {
        const auto* parameter = llvm::dyn_cast<clang::ParmVarDecl>(name->getDecl());
        if (parameter == nullptr || parameter->getFunctionScopeIndex() >= call.getNumArgs()) return false;
        const auto value =
            call.getArg(parameter->getFunctionScopeIndex())->getIntegerConstantExpr(definition.getASTContext());
        return value && *value <= most_passes;
    };
    const auto loops = nodes_in<clang::ForStmt>(definition.getBody());
    return !loops.empty() && callees_of(definition.getBody()).empty() &&
           std::ranges::all_of(loops, [&](const clang::ForStmt* loop) {
               return std::ranges::any_of(nodes_in<clang::DeclRefExpr>(loop->getCond()), is_tiny);
           });
}

class Planner {
public:
    explicit Planner(const HoldingFile& file)
        : file_(file),
          ast_(file.functions.front()->getASTContext()),
          accesses_(file.text, ast_, [this](const clang::CallExpr& call) { return may_hold(call); }) {}

    HoldingPlan run() {
        for (const clang::FunctionDecl* function : file_.functions) {
            if (can_follow(*function) && runs_nests(*function->getBody())) search(*function, *function->getBody());
        }
        for (const Loop& loop : loops_) note(loop);
        for (const auto& [function, code] : called_) add_callee(*function, code);
        for (const Loop& loop : loops_) {
            if (!called_.contains(loop.function)) add(loop.code);
        }
        return plan_;
    }

private:
    /// What a loop or a function gets.
    struct Code {
        std::vector<Wrapping> wrappings;
        std::set<const clang::FunctionDecl*> callees;
        std::map<unsigned, std::string> releases;  // By line: why all arrays come back there.
        std::size_t nests = 0;                     // Its own, and its calls of those callees.
        bool always_releases = false;
    };
    struct Loop {
        const clang::FunctionDecl* function;
        const clang::Stmt* statement;
        Code code;
    };
    struct Context {
        Code& code;
        std::set<const clang::VarDecl*> addressed;
        bool is_in_loop = false;  // That holds arrays for its own sake.
        bool is_conditional = false;
    };

    bool has_directive(const clang::Stmt& statement) const {
        return file_.has_openmp && cc::has_directive(statement, ast_);
    }

    /// False if code could run, or memory end, where the tree does not show it.
    bool can_follow(const clang::FunctionDecl& function) const {
        const auto stands_alone = [](const std::vector<Clause>& clauses) {
            return clauses.empty() ||
                   !names_in("parallel for simd atomic critical single master").contains(clauses.front().name.str());
        };
        const auto allocates = [](const clang::CallExpr* call) {
            const clang::FunctionDecl* callee = call->getDirectCallee();
            return callee != nullptr && callee->getNameAsString().find("alloca") != std::string::npos &&
                   callee->getBuiltinID() != 0;
        };
        const auto cleans_up = [](const clang::VarDecl* variable) { return variable->hasAttr<clang::CleanupAttr>(); };
        const clang::Stmt* body = function.getBody();
        return !(file_.has_openmp && std::ranges::any_of(directives_inside(*body, ast_), stands_alone)) &&
               std::ranges::none_of(nodes_in<clang::CallExpr>(body), allocates) &&
               std::ranges::none_of(declared_in(body), cleans_up);
    }

    bool has_nest(const clang::Stmt& code) const {
        return std::ranges::any_of(nodes_in<clang::Stmt>(&code),
                                   [&](const clang::Stmt* each) { return file_.nests.contains(each); });
    }

    bool can_return_holding(const clang::FunctionDecl& function) const {
        const auto is_involved = [&](const clang::ParmVarDecl* parameter) {
            // The sizes in its type are worked out before the function's body starts.
            const auto sizes = size_expressions_of(parameter->getOriginalType(), ast_);
            return is_large(parameter->getType(), ast_) ||
                   std::ranges::any_of(sizes, [&](const clang::Expr* size) { return !uses_only_variables(*size); });
        };
        // The host's compiler takes it that a pure function leaves `pdlb_nest_holding` as it was.
        const clang::FunctionDecl& last = *function.getMostRecentDecl();
        if (last.hasAttr<clang::PureAttr>() || last.hasAttr<clang::ConstAttr>()) return false;
        // Another library's may run in its place, or for `inline` alone another file's.
        const bool is_replaceable =
            function.isExternallyVisible() && (file_.is_for_shared_library || function.isInlined());
        return !is_replaceable && std::ranges::count(file_.functions, &function) > 0 && can_follow(function) &&
               !declares_large(*function.getBody(), ast_) && std::ranges::none_of(function.parameters(), is_involved) &&
               std::ranges::any_of(code_run_by(function.getBody()),
                                   [&](const clang::Stmt* code) { return has_nest(*code); });
    }

    bool may_hold(const clang::CallExpr& call) {
        const clang::FunctionDecl* definition = definition_of(call);
        if (definition == nullptr) return false;
        const auto [known, is_new] = returns_holding_.try_emplace(definition);
        if (is_new) known->second = can_return_holding(*definition);
        return known->second && !has_tiny_loops(call, *definition);
    }

    bool runs_nests(const clang::Stmt& code) {
        return has_nest(code) || std::ranges::any_of(nodes_in<clang::CallExpr>(&code),
                                                     [&](const clang::CallExpr* call) { return may_hold(*call); });
    }

    /// For the outermost loops that gain.
    void search(const clang::FunctionDecl& function, const clang::Stmt& statement) {
        if (llvm::isa<clang::Expr, clang::DeclStmt>(statement) || file_.nests.contains(&statement) ||
            has_directive(statement) || !runs_nests(statement))
            return;
        if (is_loop(statement) && !runs_once(statement) && !declares_large(statement, ast_)) {
            Loop loop{&function, &statement};
            const auto addressed = addressed_in(function.getBody());
            Context context{loop.code, {addressed.begin(), addressed.end()}};
            starts_.insert(&statement);
            visit(&statement, context);
            const bool is_idle = loop.code.always_releases && loop.code.nests == 1 && loop.code.callees.empty();
            if (loop.code.nests > 0 && !is_idle) return loops_.push_back(std::move(loop));
            starts_.erase(&statement);
        }
        for (const clang::Stmt* child : statement.children()) {
            if (child != nullptr) search(function, *child);
        }
    }

    void note_release(const clang::Stmt& node, const std::string& reason, Context& context) const {
        context.code.releases.emplace(line_of(node, ast_), reason);
        context.code.always_releases = context.code.always_releases || !context.is_conditional;
    }

    void release_before(const clang::Stmt& statement, const std::string& reason, Context& context) const {
        if (!reason.empty()) note_release(statement, reason, context);
        context.code.wrappings.push_back(
            {&statement, fmt::format("{{ {}; {{ enum {{ pdlb_may_hold = 0 }}; ", let_go), " } }"});
    }

    void visit_conditional(const clang::Stmt* node, Context& context) {
        const bool was_conditional = std::exchange(context.is_conditional, true);
        visit(node, context);
        context.is_conditional = was_conditional;
    }

    /// Takes apart what sequence points divide, where no number depends on how the host's compiler folds it.
    bool visit_parts(const clang::Expr& whole, Context& context) {
        const clang::Expr* bare = whole.IgnoreParens();
        const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(bare);
        const bool is_void = bare->getType()->isVoidType();
        if (binary != nullptr && (binary->isCommaOp() || binary->isLogicalOp())) {
            visit(binary->getLHS(), context);
            binary->isCommaOp() ? visit(binary->getRHS(), context) : visit_conditional(binary->getRHS(), context);
        } else if (const auto* choice = llvm::dyn_cast<clang::ConditionalOperator>(bare);
                   choice != nullptr && is_void) {
            visit(choice->getCond(), context);
            visit_conditional(choice->getTrueExpr(), context);
            visit_conditional(choice->getFalseExpr(), context);
        } else if (const auto* block = llvm::dyn_cast<clang::StmtExpr>(bare); block != nullptr && is_void) {
            visit(block->getSubStmt(), context);
        } else {
            return false;
        }
        return true;
    }

    void visit_expression(const clang::Expr& expression, Context& context) {
        if (visit_parts(expression, context)) return;
        const HostNeeds needs = accesses_.needs_of(expression, [&](const clang::VarDecl& variable) {
            return variable.getType()->isArrayType() ||
                   (variable.hasLocalStorage() && !context.addressed.contains(&variable));
        });
        Names first;
        if (!needs.objection.empty()) {
            // Nobody needs to hear of a path to `exit`.
            if (!ends_program(expression)) note_release(expression, needs.objection, context);
            first.emplace_back(let_go);
        }
        if (!needs.touches.empty())
            first.push_back(fmt::format("pdlb_holds(pdlb_may_hold) ? {} : (void)0", grouped(join(needs.touches))));
        if (!needs.callees.empty()) first.emplace_back("pdlb_hold(pdlb_may_hold)");
        context.code.nests += needs.callees.size();
        context.code.callees.insert(needs.callees.begin(), needs.callees.end());
        if (!first.empty()) context.code.wrappings.push_back({&expression, "(" + join(first) + ", ", ")", false});
        if (needs.late_touch.empty()) return;
        const auto& assignment = llvm::cast<clang::BinaryOperator>(*expression.IgnoreParenImpCasts());
        context.code.wrappings.push_back(
            {assignment.getRHS(),
             fmt::format("__extension__({{ __typeof__({}) pdlb_value = ", accesses_.text_of(*target_of(assignment))),
             fmt::format("; if (pdlb_holds(pdlb_may_hold)) {}; pdlb_value; }})", needs.late_touch), false});
    }

    void visit_loop(const clang::Stmt& loop, Context& context) {
        if (!runs_once(loop) && !runs_nests(loop)) {
            // A test at each access would slow it down.
            const bool returns = context.is_in_loop && !nodes_in<clang::ReturnStmt>(&loop).empty();
            const bool is_directed = file_.has_openmp && !directives_inside(loop, ast_).empty();
            const std::string objection = is_directed ? "it has a directive" : accesses_.objection_to(loop);
            if (!objection.empty() || returns) release_before(loop, objection, context);
            return;
        }
        const bool starts = starts_.contains(&loop) && !context.is_in_loop;
        if (starts) {
            context.code.wrappings.push_back(
                {&loop, "{ { enum { pdlb_may_hold = 1 }; ", " } pdlb_let_go(!pdlb_may_hold); }"});
        }
        const bool was_in_loop = std::exchange(context.is_in_loop, context.is_in_loop || starts);
        const auto* counted = llvm::dyn_cast<clang::ForStmt>(&loop);
        for (const clang::Stmt* child : loop.children())
            counted != nullptr&& child == counted->getInit() ? visit_conditional(child, context)
                                                             : visit(child, context);
        context.is_in_loop = was_in_loop;
    }

    void visit(const clang::Stmt* node, Context& context) {
        if (node == nullptr) return;
        if (const auto nest = file_.nests.find(node); nest != file_.nests.end()) {
            context.code.nests += nest->second == node ? 1 : 0;
        } else if (has_directive(*node)) {
            release_before(*node, "it has a directive", context);
        } else if (const auto* expression = llvm::dyn_cast<clang::Expr>(node)) {
            visit_expression(*expression, context);
        } else if (const auto* declaration = llvm::dyn_cast<clang::DeclStmt>(node)) {
            for (const clang::Expr* each : expressions_in(*declaration)) visit_expression(*each, context);
        } else if (is_loop(*node)) {
            visit_loop(*node, context);
        } else if (const auto* label = llvm::dyn_cast<clang::SwitchCase>(node)) {
            visit(label->getSubStmt(), context);
        } else if (llvm::isa<clang::IfStmt>(node) ||
                   (llvm::isa<clang::SwitchStmt>(node) && has_plain_cases(*llvm::cast<clang::SwitchStmt>(node)))) {
            for (const clang::Stmt* child : node->children())
                child == *node->child_begin() ? visit(child, context) : visit_conditional(child, context);
        } else if (llvm::isa<clang::CompoundStmt, clang::LabelStmt, clang::AttributedStmt, clang::NullStmt,
                             clang::BreakStmt, clang::ContinueStmt>(node) ||
                   (llvm::isa<clang::ReturnStmt>(node) && !context.is_in_loop)) {
            for (const clang::Stmt* child : node->children()) visit(child, context);
        } else {
            release_before(*node, llvm::isa<clang::ReturnStmt>(node) ? "" : "it has code that is not followed",
                           context);
        }
    }

    /// Also finds the code of all the functions that it calls while arrays are held.
    void note(const Loop& loop) {
        constexpr std::size_t most_named_lines = 4;
        std::map<unsigned, std::string> releases = loop.code.releases;
        std::vector<const clang::FunctionDecl*> callees(loop.code.callees.begin(), loop.code.callees.end());
        for (std::size_t at = 0; at < callees.size(); ++at) {
            const auto [known, is_new] = called_.try_emplace(callees[at]);
            Code& code = known->second;
            const auto addressed = addressed_in(callees[at]->getBody());
            if (Context context{code, {addressed.begin(), addressed.end()}}; is_new)
                visit(callees[at]->getBody(), context);
            releases.insert(code.releases.begin(), code.releases.end());
            for (const clang::FunctionDecl* callee : code.callees) {
                if (std::ranges::count(callees, callee) == 0) callees.push_back(callee);
            }
        }
        Names lines{"arrays can stay on the GPU between its nests"};
        for (const auto& [line, reason] : releases) {
            if (lines.size() <= most_named_lines)
                lines.push_back(fmt::format("they come back at line {}: {}", line, reason));
        }
        plan_.notes.emplace_back(loop.statement, lines);
    }

    /// The host's compiler must know that the library, from earlier calls, can reach what a `restrict` parameter points
    /// to.
    static std::string captures(const clang::FunctionDecl& function) {
        std::string text;
        for (const clang::ParmVarDecl* parameter : function.parameters()) {
            if (parameter->getType().isRestrictQualified() && !parameter->getName().empty())
                text += fmt::format(R"(if (pdlb_may_hold) __asm__ __volatile__("" : : "r"({}) : "memory"); )",
                                    parameter->getNameAsString());
        }
        return text;
    }

    void add(const Code& code) {
        plan_.wrappings.insert(plan_.wrappings.end(), code.wrappings.begin(), code.wrappings.end());
    }

    void add_callee(const clang::FunctionDecl& function, const Code& code) {
        plan_.wrappings.push_back(
            {function.getBody(), "{ const int pdlb_may_hold = pdlb_nest_holding; " + captures(function), " }", false});
        add(code);
    }

    const HoldingFile& file_;
    const clang::ASTContext& ast_;
    HostAccesses accesses_;
    std::map<const clang::FunctionDecl*, bool> returns_holding_;
    std::set<const clang::Stmt*> starts_;  // Those of `loops_`.
    std::vector<Loop> loops_;
    std::map<const clang::FunctionDecl*, Code> called_;
    HoldingPlan plan_;
};

}  // namespace

HoldingPlan plan_holding(const HoldingFile& file) {
    return file.nests.empty() ? HoldingPlan{} : Planner(file).run();
}

}  // namespace pdlb::cc
