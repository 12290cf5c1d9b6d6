#include "frontend/cc/compiler/openmp.hpp"

#include <clang/Basic/SourceManager.h>
#include <fmt/core.h>
#include <llvm/Support/Regex.h>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/sums.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {
namespace {

constexpr llvm::StringRef directive_mark = "#pragma omp ";

llvm::StringRef text_of_file(const clang::ASTContext& ast) {
    return ast.getSourceManager().getBufferData(ast.getSourceManager().getMainFileID());
}

[[noreturn]] void refuse_directive(std::size_t offset, const std::string& reason, const clang::ASTContext& ast) {
    const clang::SourceManager& sources = ast.getSourceManager();
    const clang::SourceLocation start = sources.getLocForStartOfFile(sources.getMainFileID());
    throw Unfit(reason, sources.getPresumedLineNumber(start.getLocWithOffset(int(offset))));
}

std::vector<Clause> clauses_at(std::size_t offset, const clang::ASTContext& ast) {
    llvm::StringRef rest = text_of_file(ast).substr(offset + directive_mark.size()).split('\n').first;
    std::vector<Clause> clauses;
    while (!(rest = rest.ltrim(" \t\r,")).empty()) {
        Clause& clause =
            clauses.emplace_back(Clause{rest.substr(0, std::max<std::size_t>(rest.find_first_of(" \t\r,("), 1))});
        rest = rest.drop_front(clause.name.size()).ltrim();
        std::size_t length = 0;
        for (int open = 0; rest.startswith("(") && length < rest.size() && (length == 0 || open > 0); ++length)
            open += rest[length] == '(' ? 1 : rest[length] == ')' ? -1 : 0;
        if (length > 1) clause.argument = rest.slice(1, length - 1).trim();
        rest = rest.drop_front(length);
    }
    return clauses;
}

/// The start of the lines of directives and line marks that come just before a statement.
std::size_t start_of_directives(const clang::Stmt& statement, const clang::ASTContext& ast) {
    const llvm::StringRef text = text_of_file(ast);
    for (std::size_t start = offset_of(statement.getBeginLoc(), ast);;) {
        const llvm::StringRef before = text.substr(0, start).rtrim();
        const std::size_t line = before.rfind('\n') + 1;
        const llvm::StringRef last = before.substr(line).ltrim();
        if (line == 0 || !last.startswith("#") || is_barrier(last)) return start;
        start = line;
    }
}

std::vector<std::size_t> directives_between(std::size_t begin, std::size_t end, const clang::ASTContext& ast) {
    const llvm::StringRef text = text_of_file(ast).substr(0, end);
    std::vector<std::size_t> offsets;
    for (std::size_t at = text.find(directive_mark, begin); at != llvm::StringRef::npos;
         at = text.find(directive_mark, at + 1))
        offsets.push_back(at);
    return offsets;
}

std::vector<std::size_t> directives_before(const clang::Stmt& statement, const clang::ASTContext& ast) {
    return directives_between(start_of_directives(statement, ast), offset_of(statement.getBeginLoc(), ast), ast);
}

/// Those that the statement uses, and does not declare.
std::vector<const clang::VarDecl*> variables_named(llvm::StringRef list, const clang::Stmt& statement) {
    const std::set<std::string> names = names_in(list);
    const std::vector<const clang::VarDecl*> own = declared_in(&statement);
    std::vector<const clang::VarDecl*> variables;
    for (const auto* name : nodes_in<clang::DeclRefExpr>(&statement)) {
        const clang::VarDecl* variable = variable_of(name);
        if (variable != nullptr && names.contains(variable->getNameAsString()) &&
            std::ranges::count(own, variable) + std::ranges::count(variables, variable) == 0)
            variables.push_back(variable);
    }
    return variables;
}

/// Whether a clause's expression has an assignment, `++`, `--`, or a call that is not one of OpenMP's own questions.
bool may_change_something(llvm::StringRef expression) {
    std::string rest = expression.str();
    const llvm::Regex harmless(R"(omp_get_[a-z_]+ *\( *\)|sizeof *\(|[=!]=|([^<>])[<>]=)");
    while (harmless.match(rest)) rest = harmless.sub(" ", rest);
    return llvm::Regex(R"(=|\+\+|--|[[:alnum:]_)] *\()").match(rest);
}

/// False if a kernel cannot follow it.
bool add_clause(Sharing& sharing, const Clause& clause, const clang::Stmt& statement) {
    const auto& [name, argument] = clause;
    const auto is_unchanged = [&](const clang::VarDecl* variable) {
        return variable->getType()->isScalarType() && changes_in(statement, variable) == 0;
    };
    if (name == "parallel") return sharing.is_parallel = true;
    if (name == "for") return sharing.is_for = true;
    if (name == "simd") return sharing.is_simd = true;
    if (name == "if" || (name == "schedule" && argument.contains(',')) || (name == "num_threads" && argument == "1"))
        sharing.has_independent_passes = false;
    if (name == "schedule") sharing.has_static_chunks = argument.contains("static") && argument.contains(',');
    if (name == "if") sharing.condition = argument.str();
    if (name == "num_threads") sharing.team_size = argument.str();
    if (name == "collapse") return !argument.getAsInteger(10, sharing.collapsed);
    if (name == "default") return argument == "shared" || argument == "none";
    if (name == "firstprivate") return std::ranges::all_of(variables_named(argument, statement), is_unchanged);
    if (name == "private") {
        std::ranges::copy(variables_named(argument, statement), std::back_inserter(sharing.privates));
    } else if (name == "lastprivate") {
        std::ranges::copy(variables_named(argument, statement),
                          std::inserter(sharing.last_privates, sharing.last_privates.end()));
        return !argument.contains(':') && std::ranges::all_of(sharing.last_privates, [](const clang::VarDecl* each) {
            return each->getType()->isArithmeticType();
        });
    } else if (name == "reduction") {
        const auto [operation, list] = argument.split(':');
        for (const clang::VarDecl* variable : variables_named(list, statement))
            sharing.reductions[variable] = operation.trim().str();
    } else {
        return !may_change_something(argument) &&
               names_in("shared schedule num_threads proc_bind if nowait simdlen safelen aligned").contains(name.str());
    }
    return true;
}

/// A function that is called sees the shared variable, and not the thread's own.
void require_unseen_by_callees(const Sharing& sharing, const clang::Stmt& statement, const clang::ASTContext& ast) {
    std::vector<const clang::VarDecl*> own = sharing.privates;
    own.insert(own.end(), sharing.last_privates.begin(), sharing.last_privates.end());
    const auto* loop = sharing.is_for ? llvm::dyn_cast<clang::ForStmt>(&statement) : nullptr;
    for (std::size_t level = 0; loop != nullptr && level < sharing.collapsed; ++level) {
        own.push_back(setting_in(loop->getInit()).first);
        const Region inner = statements_in(loop->getBody());
        loop = inner.empty() ? nullptr : llvm::dyn_cast<clang::ForStmt>(inner.front());
    }
    std::erase(own, nullptr);
    for (const clang::FunctionDecl* callee : callees_of(&statement)) {
        for (const auto* name : nodes_in<clang::DeclRefExpr>(callee->getBody())) {
            if (std::ranges::count(own, variable_of(name)) == 0) continue;
            throw Unfit(fmt::format("a function that it calls uses the shared '{}'; pass that as an argument",
                                    spelling_of(*name, ast)),
                        line_of(*name, ast));
        }
    }
}

void require_plain_reductions(const Sharing& sharing, const clang::Stmt& statement, const clang::ASTContext& ast) {
    if (sharing.reductions.empty()) return;
    const auto* loop = sharing.is_for ? llvm::dyn_cast<clang::ForStmt>(&statement) : nullptr;
    if (loop == nullptr)
        throw Unfit("its 'reduction' clause is on 'parallel'; move it to the 'for'", line_of(statement, ast));
    const std::vector<Sum> sums = sums_in(*loop);
    for (const auto& [variable, operation] : sharing.reductions) {
        const auto sum = std::ranges::find(sums, variable, &Sum::variable);
        if (sum != sums.end() && sum->is_reduction_by(operation)) continue;
        throw Unfit(fmt::format("it does more with '{0}' than its 'reduction' clause says; only accumulate in '{0}', "
                                "as a plain variable",
                                variable->getNameAsString()),
                    line_of(statement, ast));
    }
}

}  // namespace

bool has_directive(const clang::Stmt& statement, const clang::ASTContext& ast) {
    return !directives_before(statement, ast).empty();
}

Region directed_statements_in(const clang::Stmt* body, const clang::ASTContext& ast) {
    const clang::Stmt* plain = unlabelled(body);
    return llvm::isa<clang::CompoundStmt>(plain) && has_directive(*plain, ast) ? Region{plain} : statements_in(body);
}

std::vector<Clause> clauses_before(const clang::Stmt& statement, const clang::ASTContext& ast) {
    std::vector<Clause> clauses;
    for (const std::size_t offset : directives_before(statement, ast))
        std::ranges::copy(clauses_at(offset, ast), std::back_inserter(clauses));
    return clauses;
}

std::vector<std::vector<Clause>> directives_inside(const clang::Stmt& statement, const clang::ASTContext& ast) {
    std::vector<std::vector<Clause>> directives;
    for (const std::size_t offset :
         directives_between(offset_of(statement.getBeginLoc(), ast), offset_of(statement.getEndLoc(), ast), ast))
        directives.push_back(clauses_at(offset, ast));
    return directives;
}

bool is_barrier(llvm::StringRef text) {
    return text.consume_front(directive_mark) && text.ltrim(" \t").startswith("barrier");
}

std::set<std::string> names_in_directives(const clang::Stmt& body, const clang::ASTContext& ast) {
    std::set<std::string> names;
    for (const std::size_t offset :
         directives_between(offset_of(body.getBeginLoc(), ast), offset_of(body.getEndLoc(), ast), ast))
        names.merge(names_in(text_of_file(ast).substr(offset).split('\n').first));
    return names;
}

Directives::Directives(const Region& region, const clang::ASTContext& ast) : ast_(ast) {
    std::vector<std::size_t> all =
        directives_between(start_of_directives(*region.front(), ast), offset_of(region.back()->getEndLoc(), ast), ast);
    for (const clang::Stmt* statement : region) {
        for (const clang::FunctionDecl* callee : callees_of(statement)) {
            std::ranges::copy(directives_between(offset_of(callee->getBody()->getBeginLoc(), ast),
                                                 offset_of(callee->getEndLoc(), ast), ast),
                              std::back_inserter(all));
        }
    }
    for (const std::size_t offset : all) {
        const std::vector<Clause> clauses = clauses_at(offset, ast);
        const llvm::StringRef kind = clauses.empty() ? "" : clauses.front().name;
        const auto keeps_variables = [](const Clause& clause) {
            const bool makes_truth_value =
                clause.name == "reduction" && (clause.argument.contains("&&") || clause.argument.contains("||"));
            return clause.name != "private" && clause.name != "linear" && !makes_truth_value;
        };
        if (kind == "simd" && std::ranges::all_of(clauses, keeps_variables)) continue;
        if (kind != "parallel" && kind != "for") {
            refuse_directive(
                offset,
                fmt::format(
                    "a kernel cannot follow '#pragma omp {}'{}", kind.str(),
                    kind == "atomic" || kind == "critical" ? "; for a plain variable, use a 'reduction' clause" : ""),
                ast);
        }
        offsets_.insert(offset);
    }
    // The preprocessor spells such a name in another way than Clang's tree does.
    for (const std::size_t offset : directives_between(0, text_of_file(ast).size(), ast)) {
        if (text_of_file(ast).substr(offset).split('\n').first.contains("\\U"))
            refuse_directive(offset, "an OpenMP directive in the file has a name that is not ASCII; rename that", ast);
    }
    const std::size_t own_copies = text_of_file(ast).find("#pragma omp threadprivate");
    if (starts_threads() && own_copies != llvm::StringRef::npos)
        refuse_directive(own_copies, "the file has 'threadprivate' variables; use a 'private' clause", ast);
}

Sharing Directives::take(const clang::Stmt& statement) {
    Sharing sharing;
    if (!starts_threads()) return sharing;
    for (const std::size_t offset : directives_before(statement, ast_)) {
        if (!offsets_.contains(offset)) continue;
        taken_.insert(offset);
        for (const Clause& clause : clauses_at(offset, ast_)) {
            if (add_clause(sharing, clause, statement)) continue;
            refuse_directive(offset, fmt::format("a kernel cannot follow OpenMP's '{}' here", clause.name.str()), ast_);
        }
    }
    if (sharing.is_parallel || sharing.is_for) require_unseen_by_callees(sharing, statement, ast_);
    require_plain_reductions(sharing, statement, ast_);
    return sharing;
}

void Directives::require_all_taken() const {
    for (const std::size_t offset : offsets_) {
        if (!taken_.contains(offset))
            refuse_directive(offset, "an OpenMP loop in it does not always run, or has bounds that are not affine",
                             ast_);
    }
}

}  // namespace pdlb::cc
