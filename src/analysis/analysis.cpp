#include "analysis/analysis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/analysis_json.hpp"
#include "analysis/features_process.hpp"
#include "pdlb/error.hpp"

namespace pdlb::core {
namespace {

/// A pool that lives long and sees ever new programs starts afresh from the disk at this many.
constexpr std::size_t max_analyses_in_memory = 4096;

std::shared_ptr<const ProgramAnalysis> failed_analysis(std::string error) {
    return std::make_shared<ProgramAnalysis>(ProgramAnalysis{{}, std::move(error)});
}

}  // namespace

const KernelAnalysis* ProgramAnalysis::find(std::string_view kernel) const {
    const auto found = std::ranges::find_if(kernels, [&](const auto& each) { return each.signature.name == kernel; });
    return found != kernels.end() ? &*found : nullptr;
}

Analyzer::Analyzer(const Home& home, std::chrono::milliseconds patience)
    : disk_(home, fmt::format("analyses-{}", analysis_version)), patience_(patience) {}

std::vector<std::shared_ptr<const ProgramAnalysis>> Analyzer::analyze(std::span<const ProgramSource* const> programs) {
    if (known_.size() > max_analyses_in_memory) known_.clear();

    std::vector<const ProgramSource*> missing;
    std::set<Digest> seen;
    for (const ProgramSource* program : programs) {
        if (known_.contains(program->digest) || !seen.insert(program->digest).second) continue;
        if (auto stored = load(program->digest)) {
            known_[program->digest] = std::move(stored);
        } else {
            missing.push_back(program);
        }
    }
    for (std::span rest(missing); !rest.empty();) rest = rest.subspan(run_helper(rest));

    std::vector<std::shared_ptr<const ProgramAnalysis>> results;
    results.reserve(programs.size());
    for (const ProgramSource* program : programs) results.push_back(known_.at(program->digest));
    return results;
}

std::shared_ptr<const ProgramAnalysis> Analyzer::load(const Digest& program) const {
    const std::optional<std::string> text = disk_.load(program);
    if (!text) return nullptr;
    try {
        return std::make_shared<ProgramAnalysis>(analysis_from_json(*text));
    } catch (const Error&) {
        return nullptr;
    }
}

// Only the helper's own answers go to the disk: one that is missing, killed or slow today may work tomorrow.
std::size_t Analyzer::run_helper(std::span<const ProgramSource* const> programs) {
    std::optional<FeaturesProcess> helper;
    try {
        helper.emplace(batch_to_text(programs), patience_);
    } catch (const Error& error) {
        const auto failure = failed_analysis(error.what());
        for (const ProgramSource* program : programs) known_[program->digest] = failure;
        return programs.size();
    }
    std::size_t finished = 0;
    for (const ProgramSource* program : programs) {
        ++finished;
        try {
            const std::string answer = helper->read_line();
            known_[program->digest] = std::make_shared<ProgramAnalysis>(analysis_from_json(answer));
            disk_.store(program->digest, answer);
        } catch (const Error& error) {
            known_[program->digest] = failed_analysis(error.what());
            break;
        }
    }
    return finished;
}

}  // namespace pdlb::core
