#include "jobfile/path_claims.hpp"

#include <fmt/core.h>

namespace pdlb::core {

void PathClaims::add_save(const std::filesystem::path& path, JobIndex job, const std::string& buffer, Place place) {
    saves_.push_back({path.string(), job, buffer, place});
}

void PathClaims::add_input(const std::filesystem::path& path, JobIndex job, Place place) {
    inputs_.try_emplace(path.string(), Claim{{}, job, {}, place}).first->second.readers.push_back(job);
}

std::string PathClaims::resolve(const std::filesystem::path& path) {
    namespace fs = std::filesystem;
    const auto followed = [](const fs::path& given) {
        std::error_code error;
        fs::path canonical = fs::weakly_canonical(given, error);
        return error ? given.lexically_normal() : canonical;
    };
    const auto [folder, is_new] = folders_.try_emplace(path.parent_path().string());
    if (is_new) folder->second = followed(path.parent_path());
    const fs::path file = folder->second / path.filename();

    std::error_code ignored;
    const fs::file_status status = fs::symlink_status(file, ignored);
    if (fs::is_other(fs::is_symlink(status) ? fs::status(file, ignored) : status)) return {};
    return fs::is_symlink(status) ? followed(file).string() : file.string();
}

std::vector<PathClaims::Use> PathClaims::uses() {
    std::vector<Use> all;
    all.reserve(saves_.size());
    for (const Claim& save : saves_) all.push_back({resolve(save.path), position_of_(save.job), true});
    for (const auto& [path, input] : inputs_) {
        const std::string resolved = resolve(path);
        for (const JobIndex job : input.readers) all.push_back({resolved, position_of_(job)});
    }
    std::erase_if(all, [](const Use& use) { return use.path.empty(); });
    return all;
}

void PathClaims::check(const std::vector<JobEntry>& entries, const std::vector<std::filesystem::path>& other_outputs) {
    if (saves_.empty() && other_outputs.empty()) return;
    std::unordered_map<std::string, const Claim*> writers(saves_.size());  // Null for the run itself.
    for (const auto& path : other_outputs) writers.emplace(resolve(std::filesystem::absolute(path)), nullptr);
    writers.erase("");
    const auto fail = [&](const Claim& claim, const std::string& message) {
        claim.place.fail(fmt::format("job '{}': {}", entries[claim.job].name, message));
    };

    for (const Claim& save : saves_) {
        const std::string path = resolve(save.path);
        if (path.empty()) continue;
        const auto [writer, is_new] = writers.emplace(path, &save);
        if (is_new) continue;
        if (writer->second == nullptr) fail(save, fmt::format("the run itself writes {}: save elsewhere", path));
        fail(save, fmt::format("it saves {}, and so does buffer '{}' of job '{}': give each a path of its own, with "
                               "parameters in braces that tell them apart, such as {{path}} under \"each\"",
                               path, writer->second->buffer, entries[writer->second->job].name));
    }
    for (const auto& [path, input] : inputs_) {
        const auto writer = writers.find(resolve(path));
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
    for (const std::string& path : definitions_) {
        const auto writer = writers.find(resolve(path));
        if (writer == writers.end()) continue;
        const std::string message =
            fmt::format("{} defines the jobs, and would be written over: choose another path", path);
        if (writer->second != nullptr) fail(*writer->second, message);
        throw InputError(message);
    }
}

}  // namespace pdlb::core
