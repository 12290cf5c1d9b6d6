#include "frontend/init/launch_guess.hpp"

#include <algorithm>
#include <cmath>

#include "kernel/analysis/launch_work.hpp"

namespace pdlb::init {
namespace {

// What a first run may take. The memory that is local or constant is what every device has.
constexpr double most_elements = 1 << 19U;
constexpr double most_buffer_bytes = 64 << 20U;
constexpr double most_local_bytes = 32 << 10U;
constexpr double most_constant_bytes = 64 << 10U;
constexpr double most_operations = 3e8;

// What counts against a launch. A fault outweighs an access that is lost, but not two.
constexpr double cost_of_fault = 3;
constexpr double cost_of_unreached = 2;
constexpr double cost_of_doubt = 0.1;
constexpr double cost_of_change = 0.3;
constexpr double cost_of_changed_extent = 0.9;
constexpr double cost_of_later_candidate = 0.01;

/// The search stops once it has evaluated this many nodes and terms.
constexpr std::size_t max_search_effort = 3'000'000;

/// Zero within the limit. Beyond it, it grows with each doubling.
double excess(double amount, double limit) {
    return amount > limit ? 1 + std::log2(amount / limit) : 0;
}

class LaunchSearch {
public:
    explicit LaunchSearch(const LaunchSpace& space)
        : space_(space), kernel_(space.kernel()), first_(space.first_choice()) {}

    LaunchChoice run() {
        for (current_ = evaluate(first_); current_.trouble > 0 || current_.unreached > 0; current_ = *best_) {
            best_.reset();
            try_neighbours();
            if (!best_) break;
        }
        return current_.choice;
    }

private:
    struct Trial {
        LaunchChoice choice;
        double trouble = 0;
        std::size_t unreached = 0;
        bool is_idle = false;  // Most of its accesses cannot happen.
        double cost = 0;
    };

    double oversize(const LaunchChoice& choice, const Launch& launch, const Reach& reach) const {
        auto local_bytes = double(kernel_.work.local_bytes);
        double constant_bytes = 0;
        double largest = 0;
        for (std::size_t position = 0; position < reach.parameters.size(); ++position) {
            const Parameter& parameter = kernel_.signature.parameters[position];
            const double elements = elements_needed(parameter, reach.parameters[position], choice);
            if (parameter.kind == Parameter::Kind::image)
                largest = std::max(largest, excess(elements * elements, most_elements));
            if (!parameter.is_pointer()) continue;
            const double bytes = elements * double(element_bytes(parameter));
            if (parameter.kind == Parameter::Kind::local) local_bytes += bytes;
            if (parameter.kind == Parameter::Kind::constant) constant_bytes += bytes;
            largest = std::max({largest, excess(elements, most_elements), excess(bytes, most_buffer_bytes)});
        }
        // Going past all bounds is worse than any buffer that is merely large.
        if (reach.overshoot > 0) largest = excess(farthest_offset, most_elements) + reach.overshoot;
        const kernel::LaunchWork work = kernel::launch_work(kernel_, launch);
        return largest + excess(work.operations * work.work_items, most_operations) +
               cost_of_fault * (excess(local_bytes, most_local_bytes) + excess(constant_bytes, most_constant_bytes));
    }

    /// For its distance from the likeliest launch. A smaller `n` costs least, since no kernel depends on that.
    double cost_of_changes(const LaunchChoice& choice) const {
        const auto& groups = space_.work_groups();
        const auto group = double(std::ranges::find(groups, choice.local) - groups.begin());
        double cost = 5 * cost_of_later_candidate * std::log2(double(first_.n) / double(choice.n));
        if (group > 0) cost += cost_of_change + cost_of_later_candidate * group;
        if (choice.is_one_group != first_.is_one_group) cost += cost_of_changed_extent;
        if (choice.data != first_.data) cost += cost_of_change;
        for (std::size_t index = 0; index < choice.values.size(); ++index) {
            if (choice.values[index] == first_.values[index]) continue;
            cost += space_.slots()[index].is_extent ? cost_of_changed_extent : cost_of_change;
        }
        return cost;
    }

    Trial evaluate(const LaunchChoice& choice) {
        effort_ += 100 + kernel_.work.terms.size() + (kernel_.bounds ? kernel_.bounds->nodes.size() : 0);
        const Launch launch = space_.launch_of(choice);
        const Reach reach = reach_of(kernel_, launch, choice.n, choice.data);
        const double trouble = cost_of_fault * double(reach.faults + reach.unended_loops) +
                               cost_of_doubt * double(std::min<std::size_t>(reach.doubts, 2)) +
                               oversize(choice, launch, reach);
        return {choice, trouble, reach.unreached, 2 * reach.unreached > reach.accesses,
                trouble + cost_of_unreached * double(reach.unreached) + cost_of_changes(choice)};
    }

    /// Kernels have code for work-items beyond an extent, so sizes do not change merely to reach more accesses.
    void try_change(bool is_of_size, const auto& change) {
        if (effort_ > max_search_effort) return;
        LaunchChoice choice = current_.choice;
        change(choice);
        Trial trial = evaluate(choice);
        if (is_of_size && !current_.is_idle && trial.trouble >= current_.trouble) return;
        if (trial.cost < (best_ ? best_->cost : current_.cost)) best_ = std::move(trial);
    }

    void try_neighbours() {
        for (const std::size_t n : {256, 64, 32, 16}) {
            if (n < current_.choice.n) try_change(true, [&](LaunchChoice& choice) { choice.n = n; });
        }
        for (const Extent& local : space_.work_groups())
            try_change(false, [&](LaunchChoice& choice) { choice.local = local; });
        try_change(true, [](LaunchChoice& choice) { choice.is_one_group = true; });
        try_change(false, [](LaunchChoice& choice) { choice.data = 1 - choice.data; });
        for (std::size_t index = 0; index < space_.slots().size(); ++index) {
            const Slot& slot = space_.slots()[index];
            if (is_floating(slot.type.scalar)) continue;
            const auto try_value = [&](std::optional<int> value) {
                try_change(slot.is_extent, [&](LaunchChoice& choice) { choice.values[index] = value; });
            };
            if (slot.is_extent) {
                for (const int value : {64, 16, 4, 2, 1}) try_value(value);
            } else {
                for (const int value : {1, 2, 4, 16, 64, 0}) try_value(value);
            }
            if (size_of(slot.type.scalar) > 1) try_value(std::nullopt);
        }
    }

    const LaunchSpace& space_;
    const kernel::KernelAnalysis& kernel_;
    LaunchChoice first_;
    Trial current_;
    std::optional<Trial> best_;
    std::size_t effort_ = 0;
};

}  // namespace

std::size_t element_bytes(const Parameter& parameter) {
    return std::max<std::size_t>(parameter.size, 1);
}

double elements_needed(const Parameter& parameter, const BufferReach& reach, const LaunchChoice& choice) {
    const double reached = std::ceil(reach.bytes / double(element_bytes(parameter)));
    if (parameter.kind == Parameter::Kind::image) return std::max(reached, double(choice.n));
    if (reach.is_bounded && reached > 0) return reached;
    if (parameter.kind == Parameter::Kind::local) return std::max(reached, choice.local.count());
    return std::max(reached,
                    std::pow(choice.n, parameter.kind == Parameter::Kind::constant ? 1 : choice.local.dimensions));
}

LaunchGuess guess_launch(const LaunchSpace& space) {
    const kernel::KernelAnalysis& kernel = space.kernel();
    const LaunchChoice choice = LaunchSearch(space).run();
    const Launch launch = space.launch_of(choice);
    LaunchChoice doubled = choice;
    doubled.n *= 2;
    const Reach further = reach_of(kernel, space.launch_of(doubled), doubled.n, choice.data);
    LaunchGuess guess{.choice = choice,
                      .reach = reach_of(kernel, launch, choice.n, choice.data),
                      .has_open_loop = kernel::launch_work(kernel, launch).guessed_share > 0};
    for (std::size_t position = 0; position < further.parameters.size(); ++position) {
        const Parameter& parameter = kernel.signature.parameters[position];
        guess.elements.emplace_back(elements_needed(parameter, guess.reach.parameters[position], choice),
                                    elements_needed(parameter, further.parameters[position], doubled));
    }
    return guess;
}

}  // namespace pdlb::init
