#include "kernel/analysis/program_guards.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/log.hpp"

namespace pdlb::kernel {
namespace {

constexpr unsigned max_variants = 3;

}  // namespace

bool ProgramGuards::Variant::covers(std::span<const SiteId> sites) const {
    return source && std::ranges::all_of(sites, [&](SiteId site) { return checks.at(site); });
}

ProgramGuards::ProgramGuards(std::shared_ptr<const ProgramSource> source,
                             std::shared_ptr<const ProgramAnalysis> analysis, bool is_proven, MacroValues macros,
                             Home home)
    : source_(std::move(source)),
      analysis_(std::move(analysis)),
      is_proven_(is_proven),
      macros_(std::move(macros)),
      home_(std::move(home)) {}

const BoundsModel* ProgramGuards::model_of(std::string_view kernel) const {
    const KernelAnalysis* found = is_proven_ ? analysis_->find(kernel) : nullptr;
    return found != nullptr && found->bounds ? &*found->bounds : nullptr;
}

const GuardedKernel& ProgramGuards::guarded(const std::string& kernel) {
    if (!is_proven_ || analysis_->find(kernel) == nullptr) throw Unguardable("pdlb cannot analyse its program");
    // A guarded kernel is a program of its own, and would have its own copies.
    if (analysis_->has_variables) throw Unguardable("its program has variables that outlast a launch");
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const ProgramAnalysis>& answer = entries_[kernel].answer;
    if (!answer)
        answer = Analyzer(home_).analyze(std::array{AnalysisRequest{source_.get(), macros_, {kernel}}}).front();
    if (!answer->guarded) throw Unguardable(answer->error);
    return *answer->guarded;
}

ProgramGuards::Variant ProgramGuards::variant_for(const std::string& kernel, std::span<const SiteId> sites) {
    const GuardedKernel& code = guarded(kernel);
    const std::lock_guard lock(mutex_);
    Entry& entry = entries_[kernel];
    if (entry.variant.covers(sites)) return entry.variant;
    std::vector<bool>& checks = entry.variant.checks;
    checks.resize(code.sites.size());
    for (const SiteId site : sites) checks.at(site) = true;
    if (++entry.variants == max_variants) checks.assign(checks.size(), true);
    const auto checked = std::count(checks.begin(), checks.end(), true);
    PDLB_LOG(debug, "rewrite", "kernel '{}' of {} is guarded at {} of its {} accesses", kernel, source_->name, checked,
             checks.size());

    std::string text = fmt::format("#define PDLB_CHECKED_SITES {}\n", checked);
    for (SiteId site = 0; site < checks.size(); ++site)
        text += fmt::format("#define PDLB_CHECKS_{} {}\n", site, checks[site] ? 1 : 0);
    entry.variant.source = with_text(without_warnings(*source_), text + code.text);
    return entry.variant;
}

}  // namespace pdlb::kernel
