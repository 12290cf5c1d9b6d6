#include "io/jobfile/entry_links.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "io/jobfile/limits.hpp"
#include "support/text.hpp"

namespace pdlb::io {
namespace {

/// `*` is the only wildcard, so that names may hold any other sign.
bool name_matches(std::string_view name, std::string_view pattern) {
    std::size_t star = pattern.find('*');
    if (star == std::string_view::npos) return name == pattern;
    if (!name.starts_with(pattern.substr(0, star))) return false;
    name.remove_prefix(star);
    pattern.remove_prefix(star + 1);
    for (; (star = pattern.find('*')) != std::string_view::npos; pattern.remove_prefix(star + 1)) {
        const std::size_t found = name.find(pattern.substr(0, star));
        if (found == std::string_view::npos) return false;
        name.remove_prefix(found + star);
    }
    return name.ends_with(pattern);
}

/// Finds the jobs that references name, and adds them to the entries.
class Linker {
public:
    explicit Linker(const NewEntries& added)
        : entries_(added.entries), earlier_(added.earlier), by_name_(entries_.size() - added.first) {
        std::iota(by_name_.begin(), by_name_.end(), added.first);
        std::ranges::sort(by_name_, {}, [&](JobIndex job) { return std::string_view(entries_[job].name); });
    }

    void link_after(const JobReference& after) {
        const std::string_view prefix = std::string_view(after.text).substr(0, after.text.find('*'));
        const bool many = prefix.size() < after.text.size();
        std::vector<JobIndex>& needs = entries_[after.job].needs;
        const std::size_t before = needs.size();
        for (auto job = first_named_from(prefix); job != by_name_.end() && entries_[*job].name.starts_with(prefix);
             ++job) {
            if (name_matches(entries_[*job].name, after.text) && !(many && *job == after.job)) needs.push_back(*job);
            if (!many) break;
        }
        for (auto job = earlier_.lower_bound(prefix); job != earlier_.end() && job->first.starts_with(prefix); ++job) {
            if (name_matches(job->first, after.text)) needs.push_back(job->second);
            if (!many) break;
        }
        if (needs.size() == before) fail_as_unknown(after, after.text);
        links_ += needs.size() - before;
        if (links_ > max_links_between_jobs) {
            fail(after, fmt::format("the jobs pass the limit of {} links between them: have one job wait for the many, "
                                    "and the others wait for that one",
                                    max_links_between_jobs));
        }
    }

    void link_from(const JobReference& from, JobReader& reader, const Document& document) {
        const std::size_t dot = from.text.rfind('.');
        if (dot == std::string::npos) fail(from, R"("from" names a job and its buffer, as in "job.buffer")");
        const std::string name = from.text.substr(0, dot);
        const std::string buffer = from.text.substr(dot + 1);
        if (earlier_.contains(name)) {
            fail(from, fmt::format(
                           R"(job '{}' is on an earlier line, and its buffers are not kept: "save" it there and read )"
                           R"(it here as a "file", or put both jobs on one line, as a list)",
                           name));
        }
        const auto job = first_named_from(name);
        if (job == by_name_.end() || entries_[*job].name != name) fail_as_unknown(from, name);

        JobEntry& maker = entries_[*job];
        if (maker.command) {
            fail(from, fmt::format(R"(job '{}' is a command, which has no buffers: name its result in its "outputs", )"
                                   R"(and read that here as a "file")",
                                   name));
        }
        auto product = std::ranges::find(maker.published, buffer);
        if (product == maker.published.end()) {
            const auto& definition = reader.read_again({&document, maker.offset});
            std::vector<std::string> known;
            for (const BufferDefinition& candidate : definition->buffers) known.push_back(candidate.name);
            if (std::ranges::count(known, buffer) == 0) {
                fail(from, fmt::format("job '{}' has no buffer '{}': it has {}", name, buffer,
                                       known.empty() ? "none" : join(known)));
            }
            product = maker.published.insert(product, buffer);
        }
        entries_[from.job].from.push_back({*job, std::uint32_t(product - maker.published.begin())});
        entries_[from.job].needs.push_back(*job);
    }

private:
    [[noreturn]] void fail(const JobReference& reference, const std::string& message) const {
        reference.place.fail(fmt::format("job '{}': {}", entries_[reference.job].name, message));
    }

    [[noreturn]] void fail_as_unknown(const JobReference& reference, std::string_view name) const {
        constexpr std::size_t most_compared = 20'000;
        std::vector<std::string> known;
        for (JobIndex job = 0; job < std::min(entries_.size(), most_compared); ++job) {
            if (job != reference.job) known.push_back(entries_[job].name);
        }
        fail(reference, fmt::format("no other job is named '{}'{}", name,
                                    known.empty() ? "" : ": did you mean '" + nearest_name(name, known) + "'?"));
    }

    std::vector<JobIndex>::const_iterator first_named_from(std::string_view name) const {
        return std::ranges::lower_bound(by_name_, name, {},
                                        [&](JobIndex job) { return std::string_view(entries_[job].name); });
    }

    std::vector<JobEntry>& entries_;
    const JobNames& earlier_;
    std::vector<JobIndex> by_name_;
    std::size_t links_ = 0;
};

/// Depth first, with a stack of its own, since chains of jobs can be long.
std::vector<JobIndex> order_by_needs(const NewEntries& added) {
    enum class Mark : std::uint8_t { unseen, open, placed };
    struct Visit {
        JobIndex job;
        std::size_t next_need = 0;
    };
    std::vector<Mark> marks(added.entries.size() - added.first);
    std::vector<JobIndex> ordered;
    std::vector<Visit> path;
    const auto enter = [&](JobIndex job) {
        if (job < added.first) return;
        Mark& mark = marks[job - added.first];
        if (mark == Mark::open) {
            std::string cycle;
            for (auto visit = std::ranges::find(path, job, &Visit::job); visit != path.end() && cycle.size() < 400;
                 ++visit) {
                cycle += added.entries[visit->job].name + " -> ";
            }
            Place{&added.document, added.entries[job].offset}.fail(
                fmt::format(R"(jobs wait for each other in a cycle, {}{}: take out an "after", a "from" or an input)",
                            cycle, added.entries[job].name));
        }
        if (mark != Mark::unseen) return;
        mark = Mark::open;
        path.push_back({job});
    };
    for (JobIndex root = added.first; root < added.entries.size(); ++root) {
        for (enter(root); !path.empty();) {
            Visit& visit = path.back();
            if (visit.next_need < added.entries[visit.job].needs.size()) {
                enter(added.entries[visit.job].needs[visit.next_need++]);
            } else {
                marks[visit.job - added.first] = Mark::placed;
                ordered.push_back(visit.job);
                path.pop_back();
            }
        }
    }
    return ordered;
}

}  // namespace

void name_jobs(const NewEntries& added) {
    struct Holder {
        JobIndex job;
        unsigned copies = 1;
    };
    std::unordered_map<std::string_view, Holder> holders(added.entries.size() - added.first);
    for (JobIndex job = added.first; job < added.entries.size(); ++job) {
        if (std::ranges::binary_search(added.made_up, job)) continue;
        const JobEntry& entry = added.entries[job];
        const auto [holder, is_new] = holders.emplace(entry.name, Holder{job});
        const Place place{&added.document, entry.offset};
        if (added.earlier.contains(entry.name)) {
            place.fail(fmt::format("the name '{}' is taken by a job of an earlier line: rename this one", entry.name));
        }
        if (is_new) continue;
        const Place earlier{&added.document, added.entries[holder->second.job].offset};
        if (earlier.offset != place.offset) {
            place.fail(fmt::format("the name '{}' is taken by the job at {}: rename one", entry.name, earlier.text()));
        }
        std::string example;
        for (const NamedValue& binding : entry.bindings) example += "-{" + binding.name + "}";
        place.fail(
            fmt::format("this makes more than one job named '{}': put what differs in the name, as in "
                        "\"name{}\", and list no value twice",
                        entry.name, example));
    }
    for (const JobIndex job : added.made_up) {
        std::string& name = added.entries[job].name;
        if (const auto taken = holders.find(name); taken != holders.end()) {
            do {
                name = fmt::format("{}#{}", taken->first, ++taken->second.copies);
            } while (holders.contains(name));
        }
        holders.emplace(name, Holder{job});
    }
}

std::function<JobIndex(JobIndex)> link_and_order(const NewEntries& added, JobReader& reader) {
    const bool has_needs = std::ranges::any_of(std::span(added.entries).subspan(added.first),
                                               [](const JobEntry& entry) { return !entry.needs.empty(); });
    if (added.afters.empty() && added.froms.empty() && !has_needs) return std::identity();
    Linker linker(added);
    for (const JobReference& after : added.afters) linker.link_after(after);
    for (const JobReference& from : added.froms) linker.link_from(from, reader, added.document);
    for (JobEntry& entry : std::span(added.entries).subspan(added.first)) std::ranges::sort(entry.needs);

    const std::vector<JobIndex> ordered = order_by_needs(added);
    std::vector<JobIndex> positions(ordered.size());
    for (JobIndex rank = 0; rank < ordered.size(); ++rank) positions[ordered[rank] - added.first] = added.first + rank;
    auto position_of = [first = added.first, all = std::move(positions)](JobIndex job) {
        return job < first ? job : all[job - first];
    };
    std::vector<JobEntry> moved;
    moved.reserve(ordered.size());
    for (const JobIndex job : ordered) {
        JobEntry& entry = moved.emplace_back(std::move(added.entries[job]));
        for (JobEntry::From& from : entry.from) from.job = position_of(from.job);
        for (JobIndex& need : entry.needs) need = position_of(need);
        std::ranges::sort(entry.needs);
        entry.needs.erase(std::unique(entry.needs.begin(), entry.needs.end()), entry.needs.end());
    }
    std::ranges::move(moved, added.entries.begin() + added.first);
    return position_of;
}

}  // namespace pdlb::io
