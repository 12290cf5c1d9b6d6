#include "frontend/cc/compiler/rewrite.hpp"

#include <clang/Frontend/ASTUnit.h>
#include <clang/Frontend/TextDiagnosticBuffer.h>
#include <clang/Tooling/Tooling.h>
#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <span>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/holding.hpp"
#include "frontend/cc/compiler/nest_finder.hpp"
#include "frontend/cc/compiler/openmp.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"
#include "frontend/cc/polyhedral/time_limit.hpp"
#include "support/embedded_file.hpp"
#include "support/printable.hpp"

namespace pdlb::cc {

std::span<const EmbeddedFile> nest_header();

namespace {

/// The part of the time that is kept for writing the nests that have been planned.
constexpr double writing_share = 0.25;

std::unique_ptr<clang::ASTUnit> parse_c(const std::string& text, const RewriteOptions& options,
                                        clang::DiagnosticConsumer& errors) {
    Names arguments{"-xc",
                    "-undef",
                    "-nostdinc",
                    "-Wno-everything",
                    "-ferror-limit=0",
                    "-fbracket-depth=1024",
                    "-D_Float32=float",
                    "-D_Float64=double",
                    "-D_Float32x=double",
                    "-D_Float64x=long double",
                    "-D_Float128=long double"};
    arguments.insert(arguments.end(), options.language.begin(), options.language.end());
    return clang::tooling::buildASTFromCodeWithArgs(text, arguments, "program.c", "pdlb-cc",
                                                    std::make_shared<clang::PCHContainerOperations>(),
                                                    clang::tooling::getClangStripDependencyFileAdjuster(), {}, &errors);
}

class Rewriter {
public:
    Rewriter(const std::string& text, const RewriteOptions& options)
        : text_(text), options_(options), unit_(parse_c(text, options, errors_)) {
        if (!unit_) throw Unfit("Clang cannot be started with these options");
        for (const clang::Decl* declaration : unit_->getASTContext().getTranslationUnitDecl()->decls()) {
            const auto* named = llvm::dyn_cast<clang::NamedDecl>(declaration);
            if (named == nullptr) continue;
            if (named->isInvalidDecl()) misread_names_.insert(named->getNameAsString());
            if (named->isReferenced()) used_names_.insert(named->getNameAsString());
            const auto* function = llvm::dyn_cast<clang::FunctionDecl>(named);
            const bool is_users = !unit_->getSourceManager().isInSystemHeader(named->getLocation());
            if (function != nullptr && function->doesThisDeclarationHaveABody() && is_users)
                functions_.push_back(function);
        }
    }

    Rewritten run(double deadline) {
        check_file();
        Arithmetic arithmetic = options_.arithmetic;
        arithmetic.may_fuse = arithmetic.may_fuse || (options_.allows_fusing &&
                                                      (has_setting("target", "") || has_setting("target_clones", "")));
        // If time runs out, it is the functions that seem to do least that are left alone.
        std::multimap<double, const clang::FunctionDecl*, std::greater<>> heaviest_first;
        for (const auto& [function, weight] : weights_of(functions_)) heaviest_first.emplace(weight, function);
        for (const auto& [weight, function] : heaviest_first) {
            if (options_.has_only_simd && text_of(*function).find("#pragma omp") != std::string::npos) {
                explain(function->getBeginLoc(),
                        {fmt::format("left alone: '{}' uses OpenMP under -fopenmp-simd; give -fopenmp",
                                     function->getNameAsString())});
                continue;
            }
            set_deadline(deadline - writing_share * (deadline - processor_time()));
            const std::vector<Finding> findings = find_nests(*function, arithmetic);
            set_deadline(deadline);
            const std::size_t earlier_nests = nests_;
            for (const Finding& finding : findings) add(finding);
            if (nests_ > earlier_nests) keep_inlinable(*function);
        }
        const bool holds = options_.can_link_thread_locals && add_holding(arithmetic, deadline);
        for (const auto& [place, lines] : explanations_) result_.explanation += lines;
        if (insertions_.empty()) return result_;

        const std::string_view header = nest_header().front().contents;
        const std::size_t begin = header.find("/* BEGIN */");
        const std::string support = host_functions(holds) + "\n";
        // The first line names the file, and must stay the first.
        insertions_.emplace(
            Place{text_.find('\n') + 1},
            std::string(header.substr(begin, header.find("/* END */") - begin)) + support + definitions_);
        std::size_t copied = 0;
        for (const auto& [place, insertion] : insertions_) {
            result_.program += text_.substr(copied, place.at - copied) + insertion;
            copied = place.at;
        }
        result_.program += text_.substr(copied);
        result_.host = "#include <pdlb/nest.h>\n\n" + support + result_.host;
        return result_;
    }

private:
    /// Where several insertions meet, what closes comes before what opens, and each lies inside any of greater extent.
    struct Place {
        std::size_t at = 0;
        bool opens = true;
        long order = LONG_MIN;

        auto operator<=>(const Place&) const = default;
    };

    unsigned offset(clang::SourceLocation location) const { return offset_of(location, unit_->getASTContext()); }

    std::string_view text_of(const clang::Decl& declaration) const {
        return std::string_view(text_).substr(offset(declaration.getBeginLoc()),
                                              offset(declaration.getEndLoc()) - offset(declaration.getBeginLoc()));
    }

    /// Whether an attribute or a pragma of the user's is `name`, and has `part` in its strings. Clang skips those that
    /// only GCC knows, so they are looked for in the text.
    bool has_setting(const std::string& name, std::string_view part) const {
        const clang::SourceManager& sources = unit_->getSourceManager();
        const clang::SourceLocation start = sources.getLocForStartOfFile(sources.getMainFileID());
        for (std::size_t at = text_.find(name); at != std::string::npos; at = text_.find(name, at + 1)) {
            const std::size_t quote = text_.find_first_not_of("_( \t", at + name.size());
            const std::size_t line = text_.rfind('\n', at) + 1;
            const std::string_view before = std::string_view(text_).substr(line, at - line);
            if (quote == std::string::npos || text_[quote] != '"' ||
                (!before.starts_with("#pragma") && before.find("attribute") == before.npos &&
                 before.find("[[") == before.npos) ||
                sources.isInSystemHeader(start.getLocWithOffset(int(at))))
                continue;
            if (text_.substr(quote, text_.find_first_of(")\n", quote) - quote).find(part) != std::string::npos)
                return true;
        }
        return false;
    }

    /// Clang fails on parts of the system's headers that are written for GCC. What it has not understood is never
    /// moved. One function may be called from another's nest, so a doubt about any is a doubt about all.
    void check_file() const {
        const clang::SourceManager& sources = unit_->getSourceManager();
        for (auto error = errors_.err_begin(); error != errors_.err_end(); ++error) {
            if (error->first.isInvalid()) throw Unfit("Clang does not take it: " + error->second);
            const clang::SourceLocation place = sources.getExpansionLoc(error->first);
            const auto holds_it = [&](const clang::FunctionDecl* function) {
                return offset(place) >= offset(function->getBeginLoc()) &&
                       offset(place) <= offset(function->getEndLoc());
            };
            const bool is_fatal = error + 1 == errors_.err_end() && unit_->getDiagnostics().hasFatalErrorOccurred();
            if (is_fatal || !sources.isInSystemHeader(place) || std::ranges::any_of(functions_, holds_it))
                throw Unfit(fmt::format("Clang does not take it: {} (line {})", error->second,
                                        sources.getPresumedLineNumber(place)));
        }
        for (const clang::FunctionDecl* function : functions_) {
            for (const std::string& name : names_in(text_of(*function))) {
                if (misread_names_.contains(name))
                    throw Unfit(fmt::format("Clang does not take the declaration of '{}'", name));
            }
        }
        if (has_setting("scalar_storage_order", "") ||
            text_.find("\n#pragma scalar_storage_order") != std::string::npos)
            throw Unfit("it sets the order of bytes in structs");
        for (const char* part : {"fast", "math", "contract", "wrapv", "trapv", "overflow", "single-precision"}) {
            if (has_setting("optimize", part))
                throw Unfit("a pragma or an attribute changes its arithmetic; give that option on the command line");
        }
        for (const char* name :
             {"fetestexcept", "fegetexceptflag", "feenableexcept", "_mm_getcsr", "_MM_GET_EXCEPTION_STATE"}) {
            if (used_names_.contains(name))
                throw Unfit("it looks at floating-point exceptions, which a device does not raise");
        }
    }

    std::string place_of(clang::SourceLocation location) const {
        const clang::PresumedLoc place = unit_->getSourceManager().getPresumedLoc(location);
        return fmt::format("{}:{}", place.getFilename(), place.getLine());
    }

    /// As the program names it, and as `__FILE__` would: the last map that fits applies.
    std::string mapped_place_of(clang::SourceLocation location) const {
        const std::string place = place_of(location);
        std::string mapped = place;
        for (const auto& [from, to] : options_.prefix_maps) {
            if (place.starts_with(from)) mapped = to + place.substr(from.size());
        }
        return mapped;
    }

    void explain(clang::SourceLocation location, const Names& lines) {
        std::string text = printable(place_of(location)) + ":";
        for (const std::string& line : lines) text += (&line == lines.data() ? " " : "    ") + printable(line) + "\n";
        explanations_.emplace(offset(location), text);
    }

    /// Before any pragma, which must stay next to its loop.
    std::size_t start_of(const clang::Stmt& statement) const {
        std::size_t start = offset(statement.getBeginLoc());
        for (std::size_t at = start;;) {
            const std::size_t last = text_.find_last_not_of(" \t\r\n", at - 1);
            const std::size_t line = text_.rfind('\n', last) + 1;
            if (line == 0 || text_[line] != '#') return start == offset(statement.getBeginLoc()) ? start : last + 1;
            const std::string_view directive = std::string_view(text_).substr(line);
            const auto is_this = [&](const char* words) { return directive.starts_with(words); };
            // These belong to the start of their block.
            if (is_barrier(directive) ||
                std::ranges::any_of(std::array{"#pragma STDC", "#pragma clang fp", "#pragma float_control"}, is_this))
                return start;
            if (text_.compare(line, 7, "#pragma") == 0) start = line;
            at = line;
        }
    }

    /// After the semicolon, which Clang does not count to a statement that ends in an expression.
    std::size_t end_of(const clang::Stmt& statement) const {
        const std::size_t last = offset(statement.getEndLoc());
        const clang::Stmt* leaf = &statement;
        while (!llvm::isa<clang::Expr, clang::CompoundStmt>(leaf) && !leaf->children().empty())
            leaf = *std::next(leaf->child_begin(), std::distance(leaf->child_begin(), leaf->child_end()) - 1);
        const std::size_t end = end_offset_of(statement, unit_->getASTContext());
        // A compound literal ends in a brace too.
        if (text_[last] == ';' || (llvm::isa<clang::CompoundStmt>(leaf) && leaf->getEndLoc() == statement.getEndLoc()))
            return end;
        for (std::size_t at = end;; ++at) {
            if (text_.at(at) == '#') at = text_.find('\n', at);
            if (text_.at(at) == ';') return at + 1;
        }
    }

    /// A call site makes a small function look too large to inline, unless that is asked for.
    void keep_inlinable(const clang::FunctionDecl& function) {
        constexpr std::size_t most_operators = 30;
        const auto has_own_say = [](const clang::FunctionDecl* each) {
            return each->isInlineSpecified() || each->hasAttrs();
        };
        // GCC would then also inline one that another library may replace.
        const bool is_replaceable = function.isExternallyVisible() && options_.is_for_shared_library;
        if (!function.isUsed() || is_replaceable || function.getStorageClass() == clang::SC_Extern ||
            std::ranges::any_of(function.redecls(), has_own_say) ||
            nodes_in<clang::BinaryOperator>(function.getBody()).size() > most_operators)
            return;
        insertions_.emplace(Place{offset(function.getBeginLoc())}, "__inline__ ");
        // In C99, it is this declaration that still makes the definition an external one.
        insertions_.emplace(Place{text_.size()},
                            fmt::format("extern __typeof__({0}) {0};\n", function.getNameAsString()));
    }

    /// Of two with the same extent, the one that `is_outer` goes round the other.
    void wrap(std::size_t at, std::size_t end, std::string text, const std::string& after, bool is_outer) {
        if (text.find('\n') != std::string::npos || text_[at] == '#') {
            const clang::SourceManager& sources = unit_->getSourceManager();
            const clang::PresumedLoc place =
                sources.getPresumedLoc(sources.getLocForStartOfFile(sources.getMainFileID()).getLocWithOffset(int(at)));
            text += fmt::format("\n# {} {}\n", place.getLine(), c_string(place.getFilename()));
        }
        const long extent = 2 * long(end - at) + long(is_outer);
        insertions_.emplace(Place{at, true, -extent}, text);
        insertions_.emplace(Place{end, false, extent}, after);
    }

    void add_followers(const HoldingPlan& plan, const Arithmetic& arithmetic) {
        for (const auto& [function, loops] : plan.tiny_loops) {
            for (Finding& finding : find_followers(*function, loops, arithmetic)) {
                if (!finding.plan) continue;
                explanations_.erase(explanations_.lower_bound(offset(finding.region.front()->getBeginLoc())),
                                    explanations_.upper_bound(offset(finding.region.back()->getEndLoc())));
                finding.notes.emplace_back("it is small, so it goes there only to let other nests' arrays stay");
                add(finding);
            }
        }
    }

    /// False if no code of the file holds arrays.
    bool add_holding(const Arithmetic& arithmetic, double deadline) {
        constexpr double least_planning_s = 0.1;
        const auto make_plan = [&] {
            return plan_holding({text_, functions_, holding_nests_, tiny_loops_,
                                 arithmetic.has_openmp || options_.has_only_simd, options_.is_for_shared_library,
                                 std::max(deadline, processor_time() + least_planning_s)});
        };
        if (!tiny_loops_.empty()) add_followers(make_plan(), arithmetic);
        tiny_loops_.clear();
        const HoldingPlan plan = make_plan();
        for (const auto& [node, before, after, is_statement] : plan.wrappings) {
            const std::size_t end = is_statement ? end_of(*node) : end_offset_of(*node, unit_->getASTContext());
            wrap(is_statement ? start_of(*node) : offset(node->getBeginLoc()), end, " " + before, after, true);
        }
        for (const auto& [loop, lines] : plan.notes) {
            const auto known = explanations_.find(offset(loop->getBeginLoc()));
            if (known == explanations_.end()) {
                explain(loop->getBeginLoc(), lines);
                continue;
            }
            for (const std::string& line : lines) known->second += "    " + printable(line) + "\n";
        }
        return !plan.wrappings.empty();
    }

    void add(const Finding& finding) {
        const clang::SourceLocation location = finding.region.front()->getBeginLoc();
        Names lines = finding.notes;
        if (!finding.plan && lines.front() == too_small) tiny_loops_.insert(finding.region.front());
        try {
            if (!finding.plan) throw Unfit(lines.front());
            const NestCode code =
                finding.plan->write({fmt::format("pdlb_nest{}", nests_ + 1), mapped_place_of(location),
                                     options_.compiler_options, options_.arithmetic.is_fast});
            wrap(start_of(*finding.region.front()), end_of(*finding.region.back()), " " + code.site.before_loops,
                 code.site.after_loops, false);
            for (const clang::Stmt* statement : finding.region) {
                if (code.site.can_hold) holding_nests_.emplace(statement, finding.region.front());
            }
            definitions_ += code.host;
            ++nests_;
            const std::string title = fmt::format("// {}\n", c_string(place_of(location)));
            result_.host += fmt::format("{}// Round its loops: {}...{}\n\n{}\n", title, code.site.before_loops,
                                        code.site.after_loops, code.host);
            result_.kernels += title + code.kernels + "\n";
            const unsigned last_line =
                unit_->getSourceManager().getPresumedLineNumber(finding.region.back()->getEndLoc());
            lines.insert(lines.begin(), code.notes.begin(), code.notes.end());
            lines.insert(lines.begin(), fmt::format("can run on the pool, up to line {}", last_line));
        } catch (const Unfit& unfit) {
            lines.resize(finding.plan ? 1 : lines.size());
            lines.front() = std::string("left alone: ") + unfit.what();
        }
        explain(location, lines);
    }

    const std::string& text_;
    const RewriteOptions& options_;
    clang::TextDiagnosticBuffer errors_;
    std::unique_ptr<clang::ASTUnit> unit_;
    std::vector<const clang::FunctionDecl*> functions_;
    std::set<std::string> misread_names_;
    std::set<std::string> used_names_;
    std::multimap<Place, std::string> insertions_;
    std::map<const clang::Stmt*, const clang::Stmt*> holding_nests_;
    std::set<const clang::Stmt*> tiny_loops_;
    std::multimap<std::size_t, std::string> explanations_;
    std::size_t nests_ = 0;
    std::string definitions_;
    Rewritten result_;
};

}  // namespace

Rewritten rewrite(const std::string& preprocessed, const RewriteOptions& options, double deadline) {
    if (!preprocessed.starts_with("# ")) throw Unfit("the preprocessor gives no line numbers");
    return Rewriter(preprocessed, options).run(deadline);
}

}  // namespace pdlb::cc
