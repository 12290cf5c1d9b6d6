#include "support/file_identity.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <map>

#include "pdlb/error.hpp"

namespace pdlb::inline support {

std::filesystem::path follow_links(const std::filesystem::path& path) {
    namespace fs = std::filesystem;
    constexpr int max_links = 40;  // As in Linux, which reports a cycle when the path is opened.
    fs::path followed = fs::absolute(path);
    for (int links = 0; links < max_links; ++links) {
        std::error_code error;
        const fs::path folder = fs::weakly_canonical(followed.parent_path(), error);
        if (error) break;
        followed = folder / followed.filename();
        if (descriptor_named(followed)) break;
        const fs::path target = fs::read_symlink(followed, error);
        if (error) break;
        followed = folder / target;
    }
    return followed;
}

std::optional<int> descriptor_named(const std::filesystem::path& followed) {
    const std::string& text = followed.native();
    if (!text.starts_with("/proc/")) return std::nullopt;
    const std::string folder = fmt::format("/proc/{}/fd/", getpid());
    int number = 0;
    const bool is_named = text.starts_with(folder) &&
                          std::from_chars(&text[folder.size()], text.data() + text.size(), number).ec == std::errc();
    return is_named ? std::optional(number) : std::nullopt;
}

std::optional<FileIdentity> FileIdentity::of(const std::filesystem::path& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) {
        // A path such as new/../data.csv leads to a file that exists, once its folders have been made.
        const std::filesystem::path followed = follow_links(path);
        if (stat(followed.c_str(), &status) != 0) return FileIdentity{.path = followed.string()};
    }
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return std::nullopt;
    return FileIdentity{status.st_dev, status.st_ino};
}

std::optional<FileIdentity> FileIdentifier::of(const std::filesystem::path& path) {
    if (path.empty()) return std::nullopt;
    const auto [folder, is_new] = folders_.try_emplace(path.parent_path().string());
    if (is_new) folder->second = follow_links(std::filesystem::absolute(path).parent_path() / "").parent_path();
    const std::filesystem::path file = folder->second / path.filename();
    struct stat status {};
    if (lstat(file.c_str(), &status) != 0) return FileIdentity{.path = file.string()};
    return S_ISREG(status.st_mode) ? FileIdentity{status.st_dev, status.st_ino} : FileIdentity::of(file);
}

void check_outputs(const std::vector<std::filesystem::path>& outputs,
                   const std::vector<std::filesystem::path>& inputs) {
    std::map<FileIdentity, std::string> written;
    for (const std::filesystem::path& output : outputs) {
        const auto file = output.empty() ? std::nullopt : FileIdentity::of(output);
        if (!file || written.emplace(*file, output.string()).second) continue;
        throw InputError(fmt::format("the run would write {} twice: give each output a path of its own",
                                     follow_links(output).string()));
    }
    for (const std::filesystem::path& input : inputs) {
        const auto file = input.empty() || written.empty() ? std::nullopt : FileIdentity::of(input);
        if (!file || !written.contains(*file)) continue;
        throw InputError(fmt::format("{} is an input, and would be written over as {}: choose another path",
                                     input.string(), written.at(*file)));
    }
}

}  // namespace pdlb::inline support
