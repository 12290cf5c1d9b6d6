#include "frontend/cluster/bootstrap.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <set>

#include "predict/terms.hpp"
#include "worker/wire_fields.hpp"
#include "worker/worker_executor.hpp"

namespace pdlb::cluster {
namespace {

/// One fact of each rank on this one's host, and this one's position among them.
template <class Fact>
std::pair<std::vector<Fact>, std::size_t> on_host_of(schedule::NodeId rank, const std::vector<RankFacts>& ranks,
                                                     Fact RankFacts::*fact) {
    std::pair<std::vector<Fact>, std::size_t> found;
    for (std::size_t other = 0; other < ranks.size(); ++other) {
        if (other == rank) found.second = found.first.size();
        if (ranks[other].host == ranks[rank].host) found.first.push_back(ranks[other].*fact);
    }
    return found;
}

bool has_device(const RankFacts& rank, const std::string& selector) {
    return std::ranges::any_of(rank.devices, [&](const DeviceInfo& device) { return device.matches(selector); });
}

}  // namespace

std::vector<std::string> Bootstrap::gather(const std::string& bytes) {
    return network_.gather(bytes, [&] {
        if (const int signal = signals_.received(); signal != 0) _exit(128 + signal);
    });
}

void Bootstrap::step(const std::function<void(RankFacts&)>& action) {
    std::string error;
    try {
        action(own_);
    } catch (const Error& thrown) {
        error = thrown.what();
    }
    std::string bytes;
    worker::WireWriter{bytes}(error, own_.host, own_.cores, own_.devices, own_.uptime_s);
    ranks_.clear();
    for (const std::string& part : gather(bytes)) {
        RankFacts& facts = ranks_.emplace_back();
        worker::WireReader{part}(error, facts.host, facts.cores, facts.devices, facts.uptime_s);
        if (error.empty()) continue;
        throw BootstrapError(
            ranks_.size() == 1 ? error : fmt::format("rank {}, on {}: {}", ranks_.size() - 1, facts.host, error));
    }
}

void Bootstrap::compare(const Digest& digest, const std::string& what) {
    const std::vector<std::string> digests = gather(digest.hex());
    const auto other = std::ranges::find_if(digests, [&](const std::string& each) { return each != digests[0]; });
    if (other != digests.end())
        throw BootstrapError(fmt::format("ranks 0 and {} have different {}", other - digests.begin(), what));
}

void Bootstrap::share_out_hosts(runtime::ExecutorOptions& pool, bool keeps_binding) {
    step([&](RankFacts& own) { own.cores = allowed_cores(keeps_binding); });
    step([&](RankFacts& own) {
        const auto [allowed, place] = on_host_of(network_.rank(), ranks_, &RankFacts::cores);
        confine_to(own.cores = share_of_cores(allowed, place));
        if (allowed.size() > 1) own.devices = worker::WorkerExecutor::list_devices(pool);
    });
    if (own_.devices.empty()) return;
    const auto [seen, place] = on_host_of(network_.rank(), ranks_, &RankFacts::devices);
    pool.devices.clear();
    for (const DeviceInfo& device : share_of_devices(seen, place)) pool.devices.push_back(device.id);
}

std::vector<std::string> wanted_devices(const std::vector<io::JobEntry>& entries, const std::vector<RankFacts>& ranks) {
    std::set<std::string> selectors;
    for (const io::JobEntry& entry : entries) selectors.insert(entry.device);
    std::vector<std::string> wanted;
    for (const std::string& selector : selectors) {
        const bool exists =
            std::ranges::any_of(ranks, [&](const RankFacts& rank) { return has_device(rank, selector); });
        if (exists && wanted.size() < std::numeric_limits<schedule::Abilities>::digits) wanted.push_back(selector);
    }
    return wanted;
}

schedule::Roster roster_of(const std::vector<RankFacts>& ranks, const std::vector<std::string>& wanted) {
    schedule::Roster roster;
    for (const RankFacts& rank : ranks) {
        schedule::NodeFacts& facts = roster.emplace_back(schedule::NodeFacts{0, 0, rank.uptime_s});
        for (const DeviceInfo& device : rank.devices) {
            const predict::Hardware hardware = predict::Hardware::of(device);
            facts.speed += device.kind == DeviceKind::cpu ? std::min(hardware.units, double(rank.cores.size()))
                                                          : hardware.units * hardware.ghz;
        }
        for (std::size_t bit = 0; bit < wanted.size(); ++bit)
            facts.abilities |= schedule::Abilities{has_device(rank, wanted[bit])} << bit;
    }
    return roster;
}

std::vector<DeviceInfo> devices_of_cluster(const std::vector<RankFacts>& ranks) {
    std::vector<DeviceInfo> devices;
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
        for (const DeviceInfo& device : ranks[rank].devices)
            devices.emplace_back(device).id += fmt::format("@{}", rank);
    }
    return devices;
}

}  // namespace pdlb::cluster
