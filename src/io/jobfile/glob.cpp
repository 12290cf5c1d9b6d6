#include "io/jobfile/glob.hpp"

#include <fmt/core.h>
#include <fnmatch.h>
#include <strings.h>

#include <set>
#include <span>

#include "io/formats/array_file.hpp"
#include "pdlb/error.hpp"

namespace pdlb::io {
namespace {

namespace fs = std::filesystem;

bool has_wildcard(const std::string& part) {
    return part.find_first_of("*?[") != std::string::npos;
}

/// Cameras write .JPG, so an image's extension matches in any case.
bool matches_name(const fs::path& pattern, const fs::path& name) {
    const bool is_same_kind = format_named_by(pattern).has(ArrayFormat::image) &&
                              strcasecmp(pattern.extension().c_str(), name.extension().c_str()) == 0;
    const fs::path compared = is_same_kind ? fs::path(name).replace_extension(pattern.extension()) : name;
    return fnmatch(pattern.c_str(), compared.c_str(), FNM_PERIOD) == 0 || name == pattern;
}

struct GlobSearch {
    fs::path root;
    std::size_t most = 0;
    std::set<std::string> found;  // From `root`.

    void descend(const fs::path& at, std::span<const std::string> parts) {
        std::error_code error;
        if (found.size() > most) return;
        if (parts.empty()) {
            // A link that leads nowhere counts, so that its job fails and is not left out unnoticed.
            const bool is_broken_link = fs::is_symlink(root / at, error) && !fs::exists(root / at, error);
            if (is_broken_link || fs::is_regular_file(root / at, error)) found.insert(at.string());
            return;
        }
        if (!has_wildcard(parts[0])) return descend(at / parts[0], parts.subspan(1));
        if (!fs::is_directory(root / at, error)) return;
        const bool any_depth = parts[0] == "**";
        if (any_depth) descend(at, parts.subspan(1));
        const fs::path pattern = parts[0];
        for (fs::directory_iterator entry(root / at, error), end; !error && entry != end; entry.increment(error)) {
            const fs::path name = entry->path().filename();
            if (!matches_name(pattern, name)) continue;
            std::error_code ignored;
            if (!any_depth) descend(at / name, parts.subspan(1));
            if (any_depth && !entry->is_symlink(ignored) && entry->is_directory(ignored)) descend(at / name, parts);
        }
        if (error) throw Error(fmt::format("cannot list {}: {}", (root / at).string(), error.message()));
    }
};

}  // namespace

std::map<std::string, std::string> find_files(const fs::path& folder, const std::string& pattern, std::size_t most) {
    fs::path fixed;
    std::vector<std::string> parts;
    const fs::path whole(pattern);
    for (const fs::path& part : whole.parent_path()) {
        if (parts.empty() && !has_wildcard(part.string())) {
            fixed /= part;
        } else if (part != "**" || parts.empty() || parts.back() != "**") {
            parts.push_back(part.string());
        }
    }
    // "**" and "**.npy" at the end mean files at any depth.
    const std::string last = whole.filename().string();
    if (last.starts_with("**")) parts.emplace_back("**");
    parts.push_back(last.starts_with("**") ? last.substr(1) : last);

    GlobSearch search{folder / fixed, most};
    search.descend({}, parts);
    std::map<std::string, std::string> matches;
    for (const fs::path below : search.found)
        matches.emplace(fixed / below, below.has_parent_path() ? below.parent_path().string() : ".");
    return matches;
}

}  // namespace pdlb::io
