#include "frontend/cc/compiler/holding.hpp"

#include <fmt/core.h>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/openmp.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"
#include "support/text.hpp"

namespace pdlb::cc {
namespace {

constexpr const char* let_go = "pdlb_let_go(pdlb_may_hold)";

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

bool runs_a_loop_itself(const clang::FunctionDecl& function) {
    return std::ranges::any_of(nodes_in<clang::Stmt>(function.getBody()),
                               [](const clang::Stmt* each) { return is_loop(*each); });
}

class Planner {
public:
    explicit Planner(const HoldingFile& file)
        : file_(file), ast_(file.functions.front()->getASTContext()), calls_(file) {}

    HoldingPlan run() {
        for (const clang::FunctionDecl* function : file_.functions) {
            if (runs_a_loop_itself(*function) && calls_.can_follow(*function)) search(*function, *function->getBody());
        }
        for (const Loop& loop : loops_) note(loop);
        for (const auto& [function, code] : called_) add_callee(*function, code);
        for (const Loop& loop : loops_) {
            if (!called_.contains(loop.function)) add(*loop.function, loop.code);
        }
        return plan_;
    }

private:
    /// A line that brings arrays back.
    struct Transfer {
        bool is_conditional = false;
        unsigned line = 0;
        std::string reason;

        auto operator<=>(const Transfer&) const = default;
    };
    /// What a loop or a function gets.
    struct Code {
        std::vector<Wrapping> wrappings;
        std::set<const clang::FunctionDecl*> callees;
        std::set<const clang::FunctionDecl*> sure_callees;  // It calls these under no condition.
        std::set<Transfer> transfers;
        std::vector<std::vector<const clang::Stmt*>> tiny_loops;
        std::size_t nests = 0;  // Its own, and its calls of functions that run some.
        bool has_own_nests_only = true;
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

    /// For the outermost loops that gain.
    void search(const clang::FunctionDecl& function, const clang::Stmt& statement) {
        if (llvm::isa<clang::Expr, clang::DeclStmt>(statement) || file_.nests.contains(&statement) ||
            has_directive(statement) || !calls_.runs_nests(statement))
            return;
        std::optional<Transfer> cause;
        if (is_loop(statement) && !runs_once(statement) && !declares_large(statement, ast_)) {
            Loop loop{&function, &statement};
            starts_.insert(&statement);
            visit_part_of(function, statement, loop.code);
            const bool is_idle = loop.code.always_releases && loop.code.nests == 1 && loop.code.has_own_nests_only &&
                                 loop.code.tiny_loops.empty();
            if (loop.code.nests > 0 && !is_idle) return loops_.push_back(std::move(loop));
            starts_.erase(&statement);
            if (is_idle) cause = *loop.code.transfers.begin();
        }
        const std::size_t earlier_loops = loops_.size();
        for (const clang::Stmt* child : statement.children()) {
            if (child != nullptr) search(function, *child);
        }
        if (cause && loops_.size() == earlier_loops) {
            plan_.notes.push_back(
                {&statement,
                 {fmt::format("arrays travel in every pass, because of line {}: {}", cause->line, cause->reason)}});
        }
    }

    void note_release(const clang::Stmt& node, const std::string& reason, Context& context) const {
        context.code.transfers.insert({context.is_conditional, line_of(node, ast_), reason});
        context.code.always_releases = context.code.always_releases || !context.is_conditional;
    }

    void note_reading(const clang::Stmt& node, Context& context) const {
        context.code.transfers.insert(
            {context.is_conditional, line_of(node, ast_), "it reads memory on the host; they need not be sent again"});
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
        const HostNeeds needs = calls_.accesses().needs_of(expression, context.addressed);
        Names first;
        if (!needs.objection.empty()) {
            // Nobody needs to hear of a path to `exit`.
            if (!ends_program(expression)) note_release(expression, needs.objection, context);
            first.emplace_back(let_go);
        }
        if (std::ranges::count(needs.touches, touch_of_all) > 0) note_reading(expression, context);
        if (!needs.touches.empty())
            first.push_back(fmt::format("pdlb_holds(pdlb_may_hold) ? {} : (void)0", grouped(join(needs.touches))));
        if (!needs.callees.empty()) first.emplace_back("pdlb_hold(pdlb_may_hold)");
        for (const clang::FunctionDecl* callee : needs.callees) {
            context.code.callees.insert(callee);
            if (!context.is_conditional) context.code.sure_callees.insert(callee);
            if (!calls_.reaches_nest(*callee)) continue;
            ++context.code.nests;
            context.code.has_own_nests_only = false;
        }
        if (!first.empty()) context.code.wrappings.push_back({&expression, "(" + join(first) + ", ", ")", false});
        if (needs.late_touches.empty()) return;
        context.code.wrappings.push_back(
            {llvm::cast<clang::BinaryOperator>(*expression.IgnoreParenImpCasts()).getRHS(),
             "__extension__({ __auto_type pdlb_value = +(",
             fmt::format("); if (pdlb_holds(pdlb_may_hold)) {}; pdlb_value; }})", join(needs.late_touches)), false});
    }

    /// A test at each access would slow it down.
    void visit_loop_without_nests(const clang::Stmt& loop, Context& context) {
        const bool is_directed = file_.has_openmp && !directives_inside(loop, ast_).empty();
        const auto [objection, reads] =
            is_directed ? HostAccesses::Effects{"it has a directive"} : calls_.accesses().effects_of(loop);
        if (file_.tiny_loops.contains(&loop) && (reads || !objection.empty()))
            context.code.tiny_loops.push_back({&loop});
        if (!objection.empty() || (context.is_in_loop && !nodes_in<clang::ReturnStmt>(&loop).empty())) {
            release_before(loop, objection, context);
        } else if (reads) {
            note_reading(loop, context);
            context.code.wrappings.push_back(
                {&loop, fmt::format("{{ if (pdlb_holds(pdlb_may_hold)) {}; ", touch_of_all), " }"});
        }
    }

    void visit_loop(const clang::Stmt& loop, Context& context) {
        if (!runs_once(loop) && !calls_.runs_nests(loop)) return visit_loop_without_nests(loop, context);
        const bool starts = starts_.contains(&loop) && !context.is_in_loop;
        if (starts) {
            context.code.wrappings.push_back(
                {&loop, "{ { enum { pdlb_may_hold = 1 }; ", " } pdlb_let_go(!pdlb_may_hold); }"});
        }
        const bool was_in_loop = std::exchange(context.is_in_loop, context.is_in_loop || starts);
        const auto* counted = llvm::dyn_cast<clang::ForStmt>(&loop);
        const clang::Stmt* start = counted != nullptr ? counted->getInit() : nullptr;
        for (const clang::Stmt* child : loop.children())
            child == start ? visit_conditional(child, context) : visit(child, context);
        context.is_in_loop = was_in_loop;
    }

    void visit_children(const clang::Stmt& parent, Context& context) {
        const bool was_conditional = context.is_conditional;
        const clang::Stmt* previous = nullptr;
        for (const clang::Stmt* child : parent.children()) {
            visit(child, context);
            auto& runs = context.code.tiny_loops;
            if (runs.size() > 1 && runs.back().front() == child && runs[runs.size() - 2].back() == previous) {
                runs.pop_back();
                runs.back().push_back(child);
            }
            previous = child;
            // What comes after `if (t % 100) continue;` may be rare.
            if (llvm::isa_and_nonnull<clang::IfStmt>(child) &&
                (jumps_out(child, clang::Stmt::ContinueStmtClass) ||
                 (!context.is_in_loop && !nodes_in<clang::ReturnStmt>(child).empty())))
                context.is_conditional = true;
        }
        context.is_conditional = was_conditional;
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
            visit_children(*node, context);
        } else {
            release_before(*node, llvm::isa<clang::ReturnStmt>(node) ? "" : "it has code that is not followed",
                           context);
        }
    }

    void visit_part_of(const clang::FunctionDecl& function, const clang::Stmt& part, Code& code) {
        const auto addressed = addressed_in(function.getBody());
        Context context{code, {addressed.begin(), addressed.end()}};
        visit(&part, context);
    }

    const Code& code_of(const clang::FunctionDecl& callee) {
        const auto [known, is_new] = called_.try_emplace(&callee);
        if (is_new) visit_part_of(callee, *callee.getBody(), known->second);
        return known->second;
    }

    /// With those of all the functions that it calls, whose code is thereby made.
    void gather(const Code& code, bool is_conditional, std::set<std::pair<const Code*, bool>>& seen,
                std::set<Transfer>& transfers) {
        if (!seen.emplace(&code, is_conditional).second) return;
        for (const Transfer& each : code.transfers)
            transfers.insert({each.is_conditional || is_conditional, each.line, each.reason});
        for (const clang::FunctionDecl* callee : code.callees)
            gather(code_of(*callee), is_conditional || !code.sure_callees.contains(callee), seen, transfers);
    }

    void note(const Loop& loop) {
        constexpr std::size_t most_named_lines = 6;
        std::set<std::pair<const Code*, bool>> seen;
        std::set<Transfer> transfers;
        gather(loop.code, false, seen, transfers);
        Names lines{"arrays can stay on the GPU between its nests"};
        std::set<unsigned> named;
        for (const auto& [is_conditional, line, reason] : transfers) {
            if (named.insert(line).second && named.size() <= most_named_lines)
                lines.push_back(fmt::format("they come back {}at line {}: {}", is_conditional ? "" : "in every pass ",
                                            line, reason));
        }
        if (named.size() > most_named_lines)
            lines.push_back(fmt::format("and at {} more", named.size() - most_named_lines));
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

    void add(const clang::FunctionDecl& function, const Code& code) {
        for (const auto& loops : code.tiny_loops) plan_.tiny_loops.emplace_back(&function, loops);
        plan_.wrappings.insert(plan_.wrappings.end(), code.wrappings.begin(), code.wrappings.end());
    }

    void add_callee(const clang::FunctionDecl& function, const Code& code) {
        plan_.wrappings.push_back(
            {function.getBody(), "{ const int pdlb_may_hold = pdlb_nest_holding; " + captures(function), " }", false});
        add(function, code);
    }

    const HoldingFile& file_;
    const clang::ASTContext& ast_;
    HoldingCalls calls_;
    std::set<const clang::Stmt*> starts_;  // Those of `loops_`.
    std::vector<Loop> loops_;
    std::map<const clang::FunctionDecl*, Code> called_;
    HoldingPlan plan_;
};

}  // namespace

HoldingPlan plan_holding(const HoldingFile& file) {
    try {
        return file.nests.empty() ? HoldingPlan{} : Planner(file).run();
    } catch (const Unfit&) {
        return {};
    }
}

}  // namespace pdlb::cc
