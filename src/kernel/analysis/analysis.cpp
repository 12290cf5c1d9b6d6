#include "kernel/analysis/analysis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "kernel/analysis/analysis_json.hpp"
#include "kernel/analysis/features_process.hpp"
#include "pdlb/error.hpp"

namespace pdlb::kernel {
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

Digest AnalysisRequest::key() const {
    Hasher hasher;
    hasher.add(program->digest);
    for (const auto& [name, value] : macros) hasher.add(name).add(value ? "=" + *value : "");
    return hasher.digest();
}

Analyzer::Analyzer(const Home& home, std::chrono::milliseconds timeout)
    : disk_(home, fmt::format("analyses-{}", analysis_revision)), timeout_(timeout) {}

std::vector<std::shared_ptr<const ProgramAnalysis>> Analyzer::analyze(std::span<const ProgramSource* const> programs) {
    std::vector<AnalysisRequest> requests;
    requests.reserve(programs.size());
    for (const ProgramSource* program : programs) requests.push_back({program});
    return analyze(requests);
}

std::vector<std::shared_ptr<const ProgramAnalysis>> Analyzer::analyze(std::span<const AnalysisRequest> requests) {
    if (known_.size() > max_analyses_in_memory) known_.clear();

    std::vector<AnalysisRequest> missing;
    std::set<Digest> seen;
    for (const AnalysisRequest& request : requests) {
        const Digest key = request.key();
        if (known_.contains(key) || !seen.insert(key).second) continue;
        if (auto stored = load(key)) {
            known_[key] = std::move(stored);
        } else {
            missing.push_back(request);
        }
    }
    for (std::span rest(missing); !rest.empty();) rest = rest.subspan(run_helper(rest));

    std::vector<std::shared_ptr<const ProgramAnalysis>> results;
    results.reserve(requests.size());
    for (const AnalysisRequest& request : requests) results.push_back(known_.at(request.key()));
    return results;
}

std::shared_ptr<const ProgramAnalysis> Analyzer::load(const Digest& key) const {
    const std::optional<std::string> text = disk_.load(key);
    if (!text) return nullptr;
    try {
        return std::make_shared<ProgramAnalysis>(analysis_from_json(*text));
    } catch (const Error&) {
        return nullptr;
    }
}

// Only the helper's own answers go to the disk: one that is missing, killed or slow today may work tomorrow.
std::size_t Analyzer::run_helper(std::span<const AnalysisRequest> requests) {
    std::optional<FeaturesProcess> helper;
    try {
        helper.emplace(batch_to_text(requests), timeout_);
    } catch (const Error& error) {
        const auto failure = failed_analysis(error.what());
        for (const AnalysisRequest& request : requests) known_[request.key()] = failure;
        return requests.size();
    }
    std::size_t finished = 0;
    for (const AnalysisRequest& request : requests) {
        ++finished;
        try {
            const std::string answer = helper->read_line();
            known_[request.key()] = std::make_shared<ProgramAnalysis>(analysis_from_json(answer));
            if (!request.program->is_transient) disk_.store(request.key(), answer);
        } catch (const Error& error) {
            known_[request.key()] = failed_analysis(error.what());
            break;
        }
    }
    return finished;
}

}  // namespace pdlb::kernel
