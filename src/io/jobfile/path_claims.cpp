#include "io/jobfile/path_claims.hpp"

#include <fmt/core.h>

#include <map>

namespace pdlb::io {

void PathClaims::add_save(const std::filesystem::path& path, JobIndex job, const std::string& buffer, Place place) {
    saves_.push_back({path.string(), job, buffer, place});
}

void PathClaims::add_input(const std::filesystem::path& path, JobIndex job, Place place) {
    inputs_.try_emplace(path.string(), Claim{{}, job, {}, place}).first->second.readers.push_back(job);
}

std::vector<PathClaims::Use> PathClaims::uses() const {
    std::vector<Use> all;
    all.reserve(saves_.size() + inputs_.size() + definitions_.size());
    for (const Claim& save : saves_) all.push_back({save.path, Use::Kind::saves, position_of_(save.job)});
    for (const auto& [path, input] : inputs_) {
        for (const JobIndex job : input.readers) all.push_back({path, Use::Kind::reads, position_of_(job)});
    }
    for (const std::string& path : definitions_) all.push_back({path, Use::Kind::defines});
    return all;
}

void PathClaims::check(const std::vector<JobEntry>& entries, const JobFileOptions& options) const {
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
        const auto file = identifier.of(save.path);
        if (!file) continue;
        const auto [writer, is_new] = writers.emplace(*file, &save);
        if (is_new) continue;
        const std::string path = follow_links(save.path).string();
        if (writer->second == nullptr) fail(save, fmt::format("the run itself writes {}: save elsewhere", path));
        const Claim& other = *writer->second;
        const bool is_hard_link = follow_links(other.path) != path;
        fail(save, fmt::format("it saves {}, and so does buffer '{}' of job '{}'{}", path, other.buffer,
                               entries[other.job].name,
                               is_hard_link ? ", by the hard link " + other.path + ": delete one of the links"
                                            : ": give each a path of its own, with parameters in braces that tell "
                                              "them apart, such as {path} under \"each\""));
    }
    for (const auto& [path, input] : inputs_) {
        const auto writer = writer_of(path);
        if (writer == writers.end()) continue;
        const Claim* save = writer->second;
        if (save == nullptr) fail(input, fmt::format("it reads {}, which the run would write over: rename one", path));
        if (save->job == input.job) {
            fail(*save, fmt::format("it saves over its own input, {}: save to another path, or use --out", path));
        }
        fail(input, fmt::format(R"(it reads {0}, which job '{1}' saves: to start from that result, use "from": )"
                                R"("{1}.{2}"; otherwise save it elsewhere)",
                                path, entries[save->job].name, save->buffer));
    }
    const auto keep = [&](const std::string& path, std::string_view role) {
        const auto writer = writer_of(path);
        if (writer == writers.end()) return;
        const std::string message = fmt::format("{} {}, and would be written over: choose another path", path, role);
        if (writer->second != nullptr) fail(*writer->second, message);
        throw InputError(message);
    };
    for (const std::string& path : definitions_) keep(path, "defines the jobs");
    for (const auto& path : options.other_inputs) keep(path.string(), "is an input");
}

}  // namespace pdlb::io
