#include "kernel/analysis/tally.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pdlb::kernel {
namespace {

constexpr double unbounded_passes = 16;
/// The most for each of several nested loops that data can end. Their errors multiply, so two count as one lone loop.
constexpr double nested_guess_passes = 4;
constexpr double most_runs = 1e30;  ///< Keeps every product of counts finite.
/// A loop up to this long is followed pass by pass, which takes in every halving loop over a work-group.
constexpr double max_enumerated_passes = 12;
constexpr std::size_t sampled_passes = 8;
/// Past this effort, a work-item's remaining loops are sampled at one pass each.
constexpr std::size_t effort_for_each_item = 5'000;

/// A loop that data can end runs nearly in full if it is short, and for about a quarter of its bound if it is long.
double likely_passes(double bound) {
    return std::min(bound, std::floor(8 + bound / 4));
}

/// Where in a loop a pass is sampled. It differs from where ids and the loops around are, or `k == id` would hold in
/// one sample of eight.
double pass_sample(std::size_t eighth, std::size_t depth) {
    const double shift = 0.0113 * double(1 + depth % 4);
    return eighth_sample(eighth) + (eighth < sampled_passes / 2 ? shift : -shift);
}

LoopTally empty_tally(const WorkLoop& loop, const TermTable& terms) {
    LoopTally tally{&loop};
    tally.blocks.reserve(loop.blocks.size());
    for (const WorkBlock& block : loop.blocks) {
        const auto plain_accesses = std::ranges::count_if(
            block.accesses, [](const MemoryAccess& access) { return access.kind != MemoryAccess::Kind::atomic; });
        const double costs = std::accumulate(block.costs.counts.begin(), block.costs.counts.end(), 0.0);
        tally.blocks.push_back({&block, costs - block.costs[WorkKind::on_vectors] + double(plain_accesses)});
        tally.control |= terms[block.weight].variables;
    }
    for (const WorkLoop& inner : loop.loops) {
        tally.loops.push_back(empty_tally(inner, terms));
        tally.control |= tally.loops.back().control | terms[inner.weight].variables | terms[inner.passes].variables;
    }
    return tally;
}

bool has_inner_guess(const WorkLoop& loop, const TermTable& terms) {
    return std::ranges::any_of(loop.loops, [&](const WorkLoop& inner) {
        return terms[inner.passes].data_variables != 0 || has_inner_guess(inner, terms);
    });
}

/// Follows one work-item, and adds its share to the tallies.
class ItemWalk {
public:
    ItemWalk(const TermTable& terms, TermEvaluator& evaluate, double share)
        : terms_(terms), evaluate_(evaluate), share_(share), effort_before_(evaluate.effort()) {}

    /// `times` is how many of the work-item's passes this one stands for, and `depth` that of the loops inside.
    void pass(LoopTally& tally, double times, std::size_t depth) {
        for (BlockTally& block : tally.blocks) {
            const double runs = scaled(times, evaluate_(block.block->weight));
            block.runs += runs * share_;
            operations_ += runs * block.operations;
        }
        visits_ += tally.blocks.size() + tally.loops.size();
        for (LoopTally& inner : tally.loops) {
            const double entries = scaled(times, evaluate_(inner.loop->weight));
            if (entries > 0) enter(inner, entries, depth);
        }
    }

    double operations() const { return operations_; }

private:
    static double scaled(double times, double factor) { return std::clamp(times * factor, 0.0, most_runs); }

    double length_of(LoopTally& tally) {
        const TermId term = tally.loop->passes;
        const double bound = std::floor(evaluate_(term));
        tally.guessed |= bound < 1 || evaluate_.is_guess(term);
        if (terms_[term].data_variables == 0) return bound < 1 ? unbounded_passes : bound;
        const double likely = bound < 1 ? unbounded_passes : likely_passes(bound);
        return is_in_guess_ || has_inner_guess(*tally.loop, terms_) ? std::min(likely, nested_guess_passes) : likely;
    }

    void enter(LoopTally& tally, double entries, std::size_t depth) {
        const double length = length_of(tally);
        const double passes = scaled(entries, length);
        tally.entries += entries * share_;
        tally.passes += passes * share_;
        operations_ += passes;
        const bool was_in_guess = is_in_guess_;
        is_in_guess_ = was_in_guess || terms_[tally.loop->passes].data_variables != 0;

        const auto pass_at = [&](double counter, double times) {
            evaluate_.set_counter(depth, std::floor(counter));
            pass(tally, times, depth + 1);
        };
        const bool hurried = evaluate_.effort() - effort_before_ + visits_ > effort_for_each_item;
        if ((tally.control & variable::counter(depth)) == 0) {
            pass(tally, passes, depth + 1);
        } else if (hurried) {
            pass_at(length / 2, passes);
        } else if (length <= max_enumerated_passes) {
            for (int counter = 0; counter < int(length); ++counter) pass_at(counter, entries);
        } else {
            for (std::size_t eighth = 0; eighth < sampled_passes; ++eighth) {
                pass_at(length * pass_sample(eighth, depth), passes / sampled_passes);
            }
        }
        is_in_guess_ = was_in_guess;
    }

    const TermTable& terms_;
    TermEvaluator& evaluate_;
    double share_;
    std::size_t effort_before_;
    std::size_t visits_ = 0;
    double operations_ = 0;
    bool is_in_guess_ = false;  // In a loop whose length depends on data.
};

}  // namespace

KernelTally tally_runs(const WorkModel& model, const LaunchGrid& grid, TermEvaluator& evaluate) {
    KernelTally tally{empty_tally(model.body, model.terms)};
    const std::vector<ItemSample> samples = grid.sample(tally.body.control);
    std::vector<double> operations;
    operations.reserve(samples.size());
    for (const ItemSample& sample : samples) {
        evaluate.set_item(sample.item);
        ItemWalk walk(model.terms, evaluate, sample.share);
        walk.pass(tally.body, 1, 0);
        operations.push_back(walk.operations());
    }

    tally.busiest_operations = std::ranges::max(operations);
    double active = 0;
    for (std::size_t index = 0; index < samples.size(); ++index) {
        if (operations[index] * 10 >= tally.busiest_operations) active += samples[index].share;
    }
    tally.active_fraction = std::min(active, 1.0);
    return tally;
}

}  // namespace pdlb::kernel
