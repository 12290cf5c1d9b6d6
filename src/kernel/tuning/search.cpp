#include "kernel/tuning/search.hpp"

#include <algorithm>
#include <cmath>

namespace pdlb::kernel {
namespace {

constexpr std::size_t kept_costs = 8;
constexpr std::size_t max_trials = 64;
constexpr std::size_t max_trials_at_once = 8;
constexpr std::size_t launches_for_each_trial = 8;
/// Of a launch's time, for each trial. A trial that loses more delays the next.
constexpr double likely_loss = 0.1;
/// A shorter launch is all overhead.
constexpr double shortest_tuned_s = 6e-6;
/// Shares of the best variant's cost. The kernel as it is written wins a tie.
constexpr double share_to_win = 0.96;
constexpr double share_to_win_as_written = 1.01;
constexpr double share_to_win_at_once = 0.7;
constexpr double share_to_lose_at_once = 3;
/// A user would notice a clear loser that takes longer, so it gets no second chance.
constexpr double longest_repeated_loss_s = 0.1;
/// A program's first launches find the device cold, which can make a shorter one seem twice as slow.
constexpr double longest_slowed_by_start_s = 100e-6;
constexpr unsigned samples_in_doubt = 3;
constexpr unsigned samples_in_much_doubt = 8;

/// The kernel as it is written gets the most chances, since losing to it is the worst mistake.
unsigned samples_as_written(double least_share, double seconds, bool is_noisy) {
    if (!is_noisy) return least_share * share_to_win_at_once > 1 ? 1 : samples_in_doubt;
    if (least_share < share_to_lose_at_once) return samples_in_much_doubt;
    return seconds < longest_repeated_loss_s ? samples_in_doubt : 1;
}

}  // namespace

std::vector<Variant> Search::next_trials(const SearchSpace& space, std::size_t launches,
                                         const std::function<bool(const Variant&)>& is_ready) const {
    std::vector<Variant> next;
    if (!is_best_timed() || trials.size() >= max_trials) return next;
    const std::size_t most = std::clamp<std::size_t>(launches / launches_for_each_trial, 1, max_trials_at_once);
    std::vector<Variant> candidates = space.neighbours_of(best);
    if (hint != best && hint != Variant{} && space.allows(hint)) {
        std::erase(candidates, hint);
        candidates.insert(candidates.begin(), hint);
    }
    for (const Variant& variant : candidates) {
        const auto trial = trials.find(variant);
        if (trial != trials.end() && trial->second.is_over) continue;
        // A launch as it is written loses nothing that the user would have had.
        const bool is_affordable =
            launch_s >= shortest_tuned_s && credit_s >= likely_loss * launch_s * double(next.size() + 1);
        if ((variant == Variant{} || is_affordable) && is_ready(variant)) next.push_back(variant);
        if (next.size() == most) break;
    }
    return next;
}

void Search::learn(std::span<const Sample> samples, std::size_t launches, bool is_noisy) {
    const Variant launched = best;
    double timed_s = 0;
    for (const Sample& sample : samples) {
        timed_s += sample.seconds;
        if (sample.variant == Variant{}) written_samples = std::min(written_samples + 1, samples_in_much_doubt);
        if (sample.variant != launched) continue;
        while (best_costs.size() >= kept_costs) best_costs.erase(best_costs.begin());
        best_costs.push_back(sample.seconds / sample.operations);
        launch_s = std::ranges::min(best_costs) * sample.operations;
    }
    if (best_costs.empty()) return;
    if (best == Variant{}) note_written(std::ranges::min(best_costs));
    const double untimed_s = launch_s * double(launches - std::min(launches, samples.size()));
    const double best_cost = std::ranges::min(best_costs);
    const double baseline_cost = written_cost > 0 ? written_cost : best_cost;
    total_s += timed_s + untimed_s;
    credit_s += untimed_s * (loss_share + std::max(baseline_cost / best_cost - 1, 0.0));
    for (const Sample& sample : samples) {
        const double as_written_s = baseline_cost * sample.operations;
        const bool is_trial = sample.variant != launched && sample.variant != Variant{};
        credit_s +=
            (1 + loss_share) * as_written_s - (is_trial ? sample.seconds : std::min(sample.seconds, as_written_s));
        if (sample.variant != launched && sample.variant != best) judge(sample, is_noisy);
    }
}

void Search::judge(const Sample& sample, bool is_noisy) {
    const double cost = sample.seconds / sample.operations;
    const bool is_written = sample.variant == Variant{};
    if (is_written) note_written(cost);
    const double best_cost = std::ranges::min(best_costs);
    const double share = cost / (is_written || written_cost == 0 ? best_cost : std::min(best_cost, written_cost));
    Trial& trial = trials[sample.variant];
    if (trial.is_over) return;
    ++trial.samples;
    if (share >= (is_written ? share_to_win_as_written : share_to_win)) {
        const unsigned allowed = is_written ? samples_as_written(written_cost / best_cost, sample.seconds, is_noisy)
                                 : (is_noisy || trial.wins > 0) && share < share_to_lose_at_once ? samples_in_doubt
                                                                                                 : 1;
        trial.is_over = trial.samples >= allowed;
    } else if (++trial.wins == 2 || (share < share_to_win_at_once && !is_noisy)) {
        trial = {};
        trials[best] = {.is_over = true};
        // The win may be noise, unless the kernel as it is written has been timed often.
        const bool is_in_doubt =
            is_noisy || cost > share_to_win_at_once * written_cost || sample.seconds < longest_slowed_by_start_s;
        if (is_in_doubt && written_samples < samples_in_much_doubt) trials[Variant{}] = {};
        best = sample.variant;
        best_costs.assign(2, cost);
        launch_s = sample.seconds;
    }
}

void Search::note_written(double cost) {
    written_cost = written_cost > 0 ? std::min(written_cost, cost) : cost;
}

void Search::give_up(const Variant& variant) {
    trials[variant].is_over = true;
    if (variant != best) return;
    best = {};
    best_costs.clear();
}

double Search::speedup() const {
    return best_costs.empty() ? 0 : written_cost / std::ranges::min(best_costs);
}

}  // namespace pdlb::kernel
