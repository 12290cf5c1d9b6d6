#include "frontend/cluster/job_groups.hpp"

#include <algorithm>
#include <numeric>

namespace pdlb::cluster {
namespace {

using JobLinks = std::vector<std::vector<io::JobIndex>>;

/// Appends the jobs that can be reached from `start` and have not been seen, each after those that it leads to.
void walk_from(io::JobIndex start, const JobLinks& links, std::vector<bool>& seen, std::vector<io::JobIndex>& reached) {
    if (seen[start]) return;
    seen[start] = true;
    std::vector<std::pair<io::JobIndex, std::size_t>> path{{start, 0}};  // Each with the next of its links to follow.
    while (!path.empty()) {
        const io::JobIndex job = path.back().first;
        const std::size_t next = path.back().second++;
        if (next == links[job].size()) {
            reached.push_back(job);
            path.pop_back();
        } else if (!seen[links[job][next]]) {
            seen[links[job][next]] = true;
            path.emplace_back(links[job][next], 0);
        }
    }
}

bool waits_for_others(const JobList& group, const std::vector<io::JobEntry>& entries) {
    const auto is_outside = [&](io::JobIndex need) { return !std::ranges::binary_search(group, need); };
    return std::ranges::any_of(group,
                               [&](io::JobIndex job) { return std::ranges::any_of(entries[job].needs, is_outside); });
}

}  // namespace

/// They are the strongly connected components, by Kosaraju's method, when `after` leads one way and `from` both.
std::vector<JobList> group_jobs(const std::vector<io::JobEntry>& entries) {
    JobLinks forward(entries.size());
    JobLinks backward(entries.size());
    const auto link = [&](io::JobIndex from, io::JobIndex to) {
        forward[from].push_back(to);
        backward[to].push_back(from);
    };
    for (io::JobIndex job = 0; job < entries.size(); ++job) {
        for (const io::JobIndex need : entries[job].needs) link(need, job);
        for (const io::JobEntry::From from : entries[job].from) link(job, from.job);
    }
    std::vector<bool> seen(entries.size());
    std::vector<io::JobIndex> order;
    for (io::JobIndex job = 0; job < entries.size(); ++job) walk_from(job, forward, seen, order);

    seen.assign(entries.size(), false);
    std::vector<JobList> groups;
    for (; !order.empty(); order.pop_back()) {
        if (seen[order.back()]) continue;
        walk_from(order.back(), backward, seen, groups.emplace_back());
        std::ranges::sort(groups.back());
    }
    std::ranges::sort(groups);
    return groups;
}

std::vector<JobList> group_pictures(std::vector<JobList> groups, const std::vector<io::JobEntry>& entries,
                                    const std::function<std::size_t(io::JobIndex)>& bytes_of,
                                    std::optional<std::size_t> block_bytes, std::size_t nodes) {
    constexpr std::size_t usual_block_bytes = 64'000'000;
    constexpr std::size_t least_splits_for_node = 4;
    std::vector<std::size_t> sizes(groups.size());
    for (std::size_t index = 0; index < groups.size(); ++index) {
        if (waits_for_others(groups[index], entries)) continue;
        for (const io::JobIndex job : groups[index]) sizes[index] += entries[job].reads_picture ? bytes_of(job) : 0;
    }
    const std::size_t block = block_bytes.value_or(
        std::min(usual_block_bytes, std::reduce(sizes.begin(), sizes.end()) / (least_splits_for_node * nodes)));

    std::vector<JobList> joined;
    std::size_t split = 0;
    std::size_t room = 0;
    for (std::size_t index = 0; index < groups.size(); ++index) {
        if (sizes[index] > 0 && sizes[index] <= room) {
            joined[split].insert(joined[split].end(), groups[index].begin(), groups[index].end());
        } else {
            if (sizes[index] > 0) std::tie(split, room) = std::pair(joined.size(), block);
            joined.push_back(std::move(groups[index]));
        }
        room -= std::min(room, sizes[index]);
    }
    for (JobList& group : joined) std::ranges::sort(group);
    return joined;
}

}  // namespace pdlb::cluster
