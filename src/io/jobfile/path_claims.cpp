#include "io/jobfile/path_claims.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace pdlb::io {
namespace {

/// Whether `job` needs `need`, itself or through others.
bool follows(const std::vector<JobEntry>& entries, JobIndex job, JobIndex need) {
    std::set<JobIndex> seen;
    for (std::vector<JobIndex> open{job}; !open.empty();) {
        const std::vector<JobIndex>& needs = entries[open.back()].needs;
        open.pop_back();
        for (auto next = std::ranges::lower_bound(needs, need); next != needs.end(); ++next) {
            if (*next == need) return true;
            if (seen.insert(*next).second) open.push_back(*next);
        }
    }
    return false;
}

}  // namespace

void PathClaims::add_save(const std::filesystem::path& path, JobIndex job, const std::string& buffer, Place place,
                          const std::string& dataset) {
    bool shares_file = false;
    for (auto other = saves_.rbegin(); !dataset.empty() && other != saves_.rend() && other->job == job; ++other) {
        if (other->path != path.native()) continue;
        shares_file = true;
        if (!(dataset + '/').starts_with(other->dataset + '/') && !other->dataset.starts_with(dataset + '/')) continue;
        place.fail(
            fmt::format(R"(buffers '{}' and '{}' are saved as '{}' and '{}' in {}: give each a "dataset" of its own)",
                        other->buffer, buffer, other->dataset, dataset, path.string()));
    }
    saves_.push_back({.path = path.string(),
                      .job = job,
                      .buffer = buffer,
                      .place = place,
                      .dataset = dataset,
                      .shares_file = shares_file});
}

void PathClaims::add_output(const std::filesystem::path& path, JobIndex job, Place place) {
    add_save(path, job, "", place);
}

void PathClaims::add_stream(const std::filesystem::path& path, JobIndex job, Place place) {
    add_output(path, job, place);
    saves_.back().is_stream = true;
}

void PathClaims::add_input(const std::filesystem::path& path, JobIndex job, Place place) {
    inputs_.try_emplace(path.string(), Claim{{}, job, {}, place}).first->second.readers.push_back(job);
}

std::vector<PathClaims::Use> PathClaims::uses() const {
    std::vector<Use> all;
    all.reserve(saves_.size() + inputs_.size() + definitions_.size());
    for (const Claim& save : saves_) {
        if (!save.shares_file) all.push_back({save.path, Use::Kind::saves, position_of_(save.job)});
    }
    for (const auto& [files, from, readers] : linked_) {
        for (const StampedFile& file : files) {
            for (const JobIndex job : readers) all.push_back({file.path, Use::Kind::reads, position_of_(job)});
        }
    }
    for (const auto& [path, input] : inputs_) {
        for (const JobIndex job : input.readers) all.push_back({path, Use::Kind::reads, position_of_(job)});
    }
    for (const std::string& path : definitions_) all.push_back({path, Use::Kind::defines});
    return all;
}

void PathClaims::check_read(const std::string& path, JobIndex reader, Place place, const Claim& save,
                            std::vector<JobEntry>& entries) {
    const std::string& writer = entries[save.job].name;
    if (save.job == reader) {
        const char* fix = !save.buffer.empty() ? "save to another path, or use --out"
                          : save.is_stream
                              ? "write to another path"
                              : R"(write to another path, or name a file that it updates only in "outputs")";
        save.place.fail(fmt::format("job '{}': it {} over its own input, {}: {}", writer,
                                    save.buffer.empty() ? "writes" : "saves", path, fix));
    }
    if (!save.buffer.empty() && !entries[reader].command) {
        place.fail(fmt::format(R"(job '{3}': it reads {0}, which job '{1}' saves: to start from that result, use )"
                               R"("from": "{1}.{2}"; otherwise save it elsewhere)",
                               path, writer, save.buffer, entries[reader].name));
    }
    std::error_code ignored;
    if (!entries[reader].command && !std::filesystem::exists(path, ignored)) entries[reader].awaits_data = true;
    if (save.job < reader && !save.is_stream) return entries[reader].needs.push_back(save.job);
    unordered_.push_back({save.job, reader, path, place});
}

void PathClaims::check_order(const std::vector<JobEntry>& entries) const {
    for (const auto& [first_writer, first_reader, path, place] : unordered_) {
        const JobIndex reader = position_of_(first_reader);
        const JobIndex writer = position_of_(first_writer);
        if (follows(entries, reader, writer)) continue;
        place.fail(fmt::format(R"(job '{0}': it reads {1}, which job '{2}' would write over: to read that result, add )"
                               R"("after": "{2}"; otherwise write it elsewhere)",
                               entries[reader].name, path, entries[writer].name));
    }
}

void PathClaims::check(std::vector<JobEntry>& entries, const JobFileOptions& options) {
    if (saves_.empty() && options.other_outputs.empty()) return;
    FileIdentifier identifier;
    std::map<FileIdentity, const Claim*> writers;  // Null for the run itself.
    for (const auto& path : options.other_outputs) {
        if (const auto file = identifier.of(path)) writers.emplace(*file, nullptr);
    }
    const auto writer_of = [&](const std::string& path) {
        const auto file = identifier.of(path);
        return file ? writers.find(*file) : writers.end();
    };
    const auto fail = [&](const Claim& claim, const std::string& message) {
        claim.place.fail(fmt::format("job '{}': {}", entries[claim.job].name, message));
    };

    for (const Claim& save : saves_) {
        const auto file = save.shares_file ? std::nullopt : identifier.of(save.path);
        if (!file) continue;
        const auto [writer, is_new] = writers.emplace(*file, &save);
        if (is_new) continue;
        const std::string path = follow_links(save.path).string();
        if (writer->second == nullptr) fail(save, fmt::format("the run itself writes {}: save elsewhere", path));
        const Claim& other = *writer->second;
        if (other.job == save.job && save.buffer.empty()) continue;
        if (!save.dataset.empty() && other.job != save.job) {
            fail(save,
                 fmt::format(R"(it saves {}, and so does job '{}'. Jobs cannot save into one file, which a crash )"
                             R"(could damage: give each a path of its own, as in "out/{{i}}{}")",
                             path, entries[other.job].name, std::filesystem::path(save.path).extension().string()));
        }
        const bool is_hard_link = follow_links(other.path) != path;
        fail(save, fmt::format("it {} {}, and so does {}job '{}'{}", save.buffer.empty() ? "writes" : "saves", path,
                               other.buffer.empty() ? "" : "buffer '" + other.buffer + "' of ", entries[other.job].name,
                               is_hard_link ? ", by the hard link " + other.path + ": delete one of the links"
                                            : ": give each a path of its own, with parameters in braces that tell "
                                              "them apart, such as {path} under \"each\""));
    }
    for (const auto& [path, input] : inputs_) {
        const auto writer = writer_of(path);
        if (writer == writers.end()) continue;
        const Claim* save = writer->second;
        if (save == nullptr) fail(input, fmt::format("it reads {}, which the run would write over: rename one", path));
        for (const JobIndex reader : input.readers) check_read(path, reader, input.place, *save, entries);
    }
    const auto keep = [&](const std::string& path, std::string_view role) {
        const auto writer = writer_of(path);
        if (writer == writers.end()) return;
        const std::string message = fmt::format("{} {}, and would be written over: choose another path", path, role);
        if (writer->second != nullptr) fail(*writer->second, message);
        throw InputError(message);
    };
    for (const std::string& path : definitions_) keep(path, "defines the jobs");
    for (const Linked& linked : linked_) {
        for (const StampedFile& file : linked.files) {
            const auto writer = writer_of(file.path);
            const bool is_made_by_command =
                writer != writers.end() && writer->second != nullptr && writer->second->buffer.empty();
            if (!is_made_by_command) keep(file.path, "holds data of the input " + linked.from);
        }
    }
    for (const auto& path : options.other_inputs) keep(path.string(), "is an input");
}

}  // namespace pdlb::io
