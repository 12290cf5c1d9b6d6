#include "kernel/tuning/kernel_record.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

namespace pdlb::kernel {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelCode, restricts, specializes, axis, factor, unrolls)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Variant, code, group)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SizeClass, family, scale, width, fit, constants)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Search::Trial, samples, wins, is_over)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Search, best, hint, best_costs, written_cost, written_samples, trials, launch_s,
                                   total_s, credit_s)

namespace {

constexpr int record_version = 1;
constexpr std::size_t max_searches = 64;
constexpr std::size_t max_uses = 64;
constexpr std::size_t least_launches_to_specialize = 3;

std::uint64_t hash_of(const Constants& constants) {
    Hasher hasher;
    for (const auto& [position, bits] : constants) hasher.add(position).add(bits);
    return hasher.digest().low;
}

/// Makes room for one more, at the cost of the entry that has taken the least time.
template <class Map>
void keep_below(std::size_t most, Map& entries) {
    if (entries.size() >= most)
        entries.erase(std::ranges::min_element(entries, {}, [](const auto& entry) { return entry.second.total_s; }));
}

bool is_sound(const Search& search) {
    const auto has_range = [](const KernelCode& code) { return code.axis < 3 && code.factor > 0; };
    return has_range(search.best.code) && has_range(search.hint.code) &&
           std::ranges::all_of(search.best_costs, [](double cost) { return cost > 0; });
}

}  // namespace

SizeClass SizeClass::of(const SearchSpace& space) {
    const auto& [global, local] = std::tie(space.launch.global, space.launch.local);
    const auto [regroups, restricts, specializes, coarsens] = space.freedom;
    const std::array<std::uint64_t, 9> family{global.dimensions,
                                              local.sizes[0],
                                              local.sizes[1],
                                              local.sizes[2],
                                              std::uint64_t(std::min(std::countr_zero(global.sizes[0]), 5)),
                                              std::uint64_t(std::min(std::countr_zero(global.sizes[1]), 3)),
                                              regroups ? 1U : 0U,
                                              restricts ? 1U : 0U,
                                              coarsens ? 1U : 0U};
    return {digest_of({reinterpret_cast<const char*>(family.data()), sizeof family}).low,
            int(std::lround(2 * std::log2(operations_of(space.work)))), int(std::bit_width(global.sizes[0]))};
}

SizeClass KernelRecord::class_of(const SearchSpace& space, const Constants& constants, double expected_s) const {
    SizeClass general = SizeClass::of(space);
    if (const auto known = searches_.find(general); known != searches_.end() && !space.allows(known->second.best)) {
        const auto [x, y, z] = space.launch.global.sizes;
        general.fit = 1 + std::countr_zero(x) + 64 * std::countr_zero(y) + 4096 * std::countr_zero(z);
    }
    if (constants.empty()) return general;
    SizeClass own = general;
    own.constants = hash_of(constants);
    const auto use = uses_.find(own.constants);
    // Values that have changed often will probably change again.
    std::set<std::uint64_t> earlier;
    for (const auto& [size, search] : searches_) {
        if (size.constants != 0) earlier.insert(size.constants);
    }
    if (earlier.contains(own.constants)) return own;
    const bool is_repaid = use != uses_.end() && use->second.launches >= least_launches_to_specialize &&
                           compile_share * use->second.total_s >= expected_s * double(1 + earlier.size());
    return is_repaid ? own : general;
}

Search& KernelRecord::search_of(const SizeClass& size, const SearchSpace& space) {
    if (const auto known = searches_.find(size); known != searches_.end()) return known->second;
    SizeClass general = size;
    general.constants = 0;
    const auto parent = searches_.find(general);
    Search search = parent != searches_.end() ? parent->second : Search{.best = space.suggested()};
    constexpr int farthest = 4;
    std::pair nearest(farthest + 1, 0.0);
    for (const auto& [other, earlier] : searches_) {
        const std::pair distance(std::abs(other.scale - size.scale) + std::abs(other.width - size.width),
                                 -earlier.speedup());
        Variant winner = earlier.best;
        winner.code.specializes = winner.code.specializes && other.constants == size.constants;
        if (other.family != size.family || distance >= nearest || earlier.written_cost == 0 || !space.allows(winner))
            continue;
        nearest = distance;
        search.hint = winner;
    }
    keep_below(max_searches, searches_);
    return searches_[size] = std::move(search);
}

void KernelRecord::add_time(const Constants& constants, std::size_t launches, double seconds) {
    budget_s += compile_share * seconds;
    if (constants.empty()) return;
    const std::uint64_t hash = hash_of(constants);
    if (!uses_.contains(hash)) keep_below(max_uses, uses_);
    uses_[hash].launches += launches;
    uses_[hash].total_s += seconds;
}

std::string KernelRecord::to_json() const {
    nlohmann::json uses = nlohmann::json::array();
    for (const auto& [hash, use] : uses_) uses.push_back({hash, use.launches, use.total_s});
    return nlohmann::json{{"version", record_version},
                          {"searches", searches_},
                          {"uses", uses},
                          {"compile_s", compile_s},
                          {"budget_s", budget_s}}
        .dump();
}

KernelRecord KernelRecord::from_json(std::string_view text) {
    KernelRecord record;
    if (text.empty()) return record;
    try {
        const nlohmann::json json = nlohmann::json::parse(text);
        if (json.at("version") != record_version) return {};
        json.at("searches").get_to(record.searches_);
        for (const nlohmann::json& use : json.at("uses")) record.uses_[use.at(0)] = {use.at(1), use.at(2)};
        json.at("compile_s").get_to(record.compile_s);
        json.at("budget_s").get_to(record.budget_s);
    } catch (const nlohmann::json::exception&) {
        return {};
    }
    std::erase_if(record.searches_, [](const auto& entry) { return !is_sound(entry.second); });
    return record;
}

}  // namespace pdlb::kernel
