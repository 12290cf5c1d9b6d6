#include "worker/service/command_history.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

namespace pdlb::worker::service {

PDLB_WIRE_FIELDS(Demand, it.host_s, it.cores, it.host_bytes, it.device_bytes, it.devices)
PDLB_WIRE_FIELDS(CommandHistory::Run, it.key, it.demand)
PDLB_WIRE_FIELDS(CommandHistory::Family, it.runs, it.kind, it.compiled_for)

namespace {

using Run = CommandHistory::Run;

constexpr std::size_t max_runs_of_family = 32;
constexpr std::size_t max_families_in_memory = 4096;

enum Quantity { host_time, host_memory, device_memory, kernel_time, launch_time, data_time, quantities };

double amount_of(const Demand& demand, std::size_t quantity) {
    const Estimate device = demand.devices.empty() ? Estimate{} : demand.devices.back().second;
    return std::array{demand.host_s,   demand.host_bytes, demand.device_bytes,
                      device.kernel_s, device.launch_s,   device.host_s}
        .at(quantity);
}

double log_of_number(const CommandKey& key, std::size_t position) {
    return position < key.numbers.size() ? std::log(std::max(key.numbers[position], 1.0)) : 0;
}

/// Ridge regression of the logarithms, by coordinate descent. The ridge keeps noise from giving a seed an exponent.
std::vector<double> fit_exponents(std::vector<Run> runs, std::size_t quantity) {
    constexpr double ridge = 0.05;
    constexpr double largest_exponent = 3;
    constexpr int passes = 30;
    std::erase_if(runs, [&](const Run& run) { return amount_of(run.demand, quantity) <= 0; });
    if (runs.empty()) return {};
    const auto centred = [&](const auto& value_of) {
        std::vector<double> values(runs.size());
        std::ranges::transform(runs, values.begin(), value_of);
        const double mean = std::reduce(values.begin(), values.end()) / double(values.size());
        for (double& value : values) value -= mean;
        return values;
    };
    std::vector<double> misses = centred([&](const Run& run) { return std::log(amount_of(run.demand, quantity)); });
    std::vector<std::vector<double>> columns;
    columns.reserve(runs.back().key.numbers.size());
    for (std::size_t position = 0; position < runs.back().key.numbers.size(); ++position)
        columns.push_back(centred([&](const Run& run) { return log_of_number(run.key, position); }));
    std::vector<double> exponents(columns.size());
    for (int pass = 0; pass < passes; ++pass) {
        for (std::size_t position = 0; position < columns.size(); ++position) {
            const std::vector<double>& column = columns[position];
            const auto dot = [&](const auto& other) {
                return std::inner_product(column.begin(), column.end(), other.begin(), 0.0);
            };
            const double before = exponents[position];
            exponents[position] =
                std::clamp((dot(misses) + before * dot(column)) / (dot(column) + ridge), 0.0, largest_exponent);
            for (std::size_t run = 0; run < runs.size(); ++run)
                misses[run] -= (exponents[position] - before) * column[run];
        }
    }
    return exponents;
}

double distance_between(const CommandKey& one, const CommandKey& other) {
    constexpr double for_other_words = 1000;
    double distance = one.words == other.words ? 0 : for_other_words;
    for (std::size_t position = 0; position < std::max(one.numbers.size(), other.numbers.size()); ++position)
        distance += std::abs(log_of_number(one, position) - log_of_number(other, position));
    return distance;
}

}  // namespace

CommandHistory::Entry& CommandHistory::entry_for(const CommandKey& key) {
    if (entries_.size() >= max_families_in_memory && !entries_.contains(key.family)) {
        save();
        entries_.clear();
    }
    const auto [entry, is_new] = entries_.try_emplace(key.family);
    if (const auto stored = is_new ? disk_.load({machine_, key.family}) : std::nullopt)
        decode_message(*stored, entry->second.family);
    return entry->second;
}

std::optional<Demand> CommandHistory::predict(const CommandKey& key) {
    Entry& entry = entry_for(key);
    const std::vector<Run>& runs = entry.family.runs;
    if (runs.empty()) return std::nullopt;
    while (entry.exponents.size() < quantities) entry.exponents.push_back(fit_exponents(runs, entry.exponents.size()));
    const Run& nearest = *std::ranges::min_element(runs.rbegin(), runs.rend(), {},
                                                   [&](const Run& run) { return distance_between(run.key, key); });
    const auto factor = [&](Quantity quantity) {
        double sum = 0;
        for (std::size_t position = 0; position < entry.exponents[quantity].size(); ++position)
            sum += entry.exponents[quantity][position] *
                   (log_of_number(key, position) - log_of_number(nearest.key, position));
        constexpr double farthest = 20;
        return nearest.key.words == key.words ? std::exp(std::clamp(sum, -farthest, farthest)) : 1;
    };
    Demand demand = nearest.demand;
    demand.host_s *= factor(host_time);
    demand.host_bytes *= factor(host_memory);
    demand.device_bytes *= factor(device_memory);
    for (auto& [device, estimate] : demand.devices) {
        estimate.kernel_s *= factor(kernel_time);
        estimate.launch_s *= factor(launch_time);
        estimate.host_s *= factor(data_time);
        estimate.link_s *= factor(data_time);
    }
    return demand;
}

bool CommandHistory::knows_well(const CommandKey& key) {
    const std::vector<Run>& runs = family_of(key).runs;
    const auto is_same = [&](const Run& run) { return distance_between(run.key, key) == 0; };
    return runs.size() == max_runs_of_family || std::ranges::any_of(runs, is_same);
}

bool CommandHistory::add(Run run) {
    Entry& entry = entry_for(run.key);
    std::vector<Run>& runs = entry.family.runs;
    std::erase_if(runs, [&](const Run& earlier) { return distance_between(earlier.key, run.key) == 0; });
    if (runs.size() == max_runs_of_family) runs.erase(runs.begin());
    runs.push_back(std::move(run));
    entry.exponents.clear();
    entry.is_unsaved = true;
    return std::has_single_bit(++entry.added);
}

bool CommandHistory::needs_driver(std::uint64_t program) const {
    return need_driver_.contains(program) || disk_.load({0, program});
}

void CommandHistory::note_need_for_driver(std::uint64_t program) {
    need_driver_.insert(program);
    disk_.store({0, program}, "direct");
}

void CommandHistory::note_kind(const CommandKey& key, DeviceKind kind) {
    Entry& entry = entry_for(key);
    if (entry.family.kind == DeviceKind::gpu) return;  // It ran on a CPU only because it was told to.
    entry.family.kind = kind;
    entry.is_unsaved = true;
}

void CommandHistory::note_compiled(const CommandKey& key, std::uint64_t device) {
    Entry& entry = entry_for(key);
    if (std::ranges::count(entry.family.compiled_for, device) > 0) return;
    entry.family.compiled_for.push_back(device);
    entry.is_unsaved = true;
    entry.added = 0;  // The next run is worth asking again for.
}

void CommandHistory::save() {
    for (auto& [family, entry] : entries_) {
        if (!std::exchange(entry.is_unsaved, false)) continue;
        std::string bytes;
        encode_message(entry.family, bytes);
        disk_.store({machine_, family}, bytes);
    }
}

}  // namespace pdlb::worker::service
