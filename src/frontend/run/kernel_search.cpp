#include "frontend/run/kernel_search.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <deque>

#include "io/jobfile/fingerprint.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace pdlb::run {
namespace {

constexpr std::array<std::string_view, 6> kernel_suffixes{".cl", ".clh", ".ocl", ".clc", ".clcpp", ".opencl"};
constexpr std::uint64_t max_program_bytes = std::uint64_t{256} << 20U;
constexpr int max_scanned_depth = 3;
constexpr std::size_t max_scanned_entries = 20'000;
constexpr std::size_t max_kernel_candidates = 1000;
/// A shorter text may be in a source by chance.
constexpr std::size_t min_kernel_bytes = 12;

/// Programs drop a byte-order mark, and may drop or add spaces at the ends.
std::string_view core_of(std::string_view text) {
    constexpr std::string_view spaces(" \t\r\n\0", 5);
    text = without_byte_order_mark(text);
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(spaces)));
    return text.substr(0, text.find_last_not_of(spaces) + 1);
}

bool holds_text(std::string_view whole, std::string_view part) {
    return part.size() >= min_kernel_bytes && memmem(whole.data(), whole.size(), part.data(), part.size()) != nullptr;
}

std::vector<std::string> kernel_names_in(std::string_view bytes) {
    constexpr std::size_t longest_name = 512;
    const auto is_in_name = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || (letter != 0 && std::strchr("_-+./", letter) != nullptr);
    };
    std::vector<std::string> names;
    for (std::size_t dot = 0; (dot = bytes.find(".cl", dot + 1)) != std::string_view::npos;) {
        const std::size_t end = dot + 3;
        if (end < bytes.size() && is_in_name(bytes[end])) continue;
        std::size_t start = dot;
        while (start > 0 && dot - start < longest_name && is_in_name(bytes[start - 1])) --start;
        if (start < dot && names.size() < max_kernel_candidates) names.emplace_back(bytes.substr(start, end - start));
    }
    return names;
}

}  // namespace

bool KernelSearch::has_kernel_suffix(std::string_view name) {
    return std::ranges::any_of(kernel_suffixes, [&](std::string_view suffix) { return name.ends_with(suffix); });
}

std::shared_ptr<const KernelSearch::Text> KernelSearch::text_of(const std::string& path, std::uint64_t limit) {
    const std::optional<io::FileStamp> stamp = io::stamp_of(path);
    if (!stamp || stamp->size > limit) return nullptr;
    if (const auto known = texts_.find(path); known != texts_.end() && known->second->stamp == *stamp)
        return known->second;
    text_bytes_ += stamp->size;
    if (text_bytes_ > max_program_bytes) {
        texts_.clear();
        text_bytes_ = stamp->size;
    }
    try {
        Text text{*stamp, read_file(path, limit)};
        text.kernel_names = kernel_names_in(text.bytes);
        return texts_[path] = std::make_shared<Text>(std::move(text));
    } catch (const Error&) {
        return nullptr;
    }
}

/// Breadth first, so that the limits leave out the deepest files.
const std::vector<std::string>& KernelSearch::kernels_below(const std::string& folder) {
    const auto [known, is_new] = folders_.try_emplace(folder);
    std::vector<std::string>& files = known->second;
    if (!is_new) return files;
    std::size_t seen = 0;
    for (std::deque<std::pair<std::filesystem::path, int>> open{{folder, 0}}; !open.empty(); open.pop_front()) {
        std::error_code error;
        std::filesystem::directory_iterator entry(open.front().first, error);
        for (; !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
            if (++seen > max_scanned_entries || files.size() == max_kernel_candidates) return files;
            std::error_code ignored;
            if (entry->path().filename().native().starts_with('.')) continue;
            if (has_kernel_suffix(entry->path().native())) files.push_back(entry->path());
            if (open.front().second < max_scanned_depth && entry->is_directory(ignored))
                open.emplace_back(entry->path(), open.front().second + 1);
        }
    }
    return files;
}

std::set<std::string> KernelSearch::find(const Question& question) {
    const std::lock_guard lock(mutex_);
    std::set<std::string> named(question.arguments.begin(), question.arguments.end());
    std::set<std::string> folders{question.folder};
    std::vector<bool> is_explained(question.sources.size());
    for (const std::string& program : question.programs) {
        std::error_code missing;
        const std::filesystem::path home = std::filesystem::canonical(program, missing).parent_path();
        const std::shared_ptr<const Text> text = text_of(program, max_program_bytes);
        if (missing || !text) continue;
        folders.insert(home);
        for (const std::string& name : text->kernel_names) {
            // A name that starts with a slash may follow a folder that the program works out.
            const std::string below = name.substr(name.find_first_not_of('/'));
            named.insert({question.folder / name, question.folder / below, home / below});
        }
        for (std::size_t source = 0; source < is_explained.size(); ++source)
            is_explained[source] = is_explained[source] || holds_text(text->bytes, core_of(question.sources[source]));
    }
    std::set<std::string> candidates = named;
    for (const std::string& folder : folders) {
        if (!question.sources.empty()) candidates.insert(kernels_below(folder).begin(), kernels_below(folder).end());
    }

    std::set<std::string> found;
    std::set<std::string> other_named;
    std::set<std::string> other_scanned;
    for (const std::string& path : candidates) {
        const std::shared_ptr<const Text> text = text_of(path, max_kernel_bytes);
        if (!text) continue;
        for (std::size_t source = 0; source < is_explained.size(); ++source) {
            if (!holds_text(question.sources[source], core_of(text->bytes))) continue;
            is_explained[source] = true;
            found.insert(path);
        }
        // Its earlier text may have been in a source, beside that of another file.
        if (!question.sources.empty() && text->stamp.changed_ns > question.start_ns) found.insert(path);
        if (!found.contains(path)) (named.contains(path) ? other_named : other_scanned).insert(path);
    }
    if (!question.has_unseen_kernels && std::ranges::all_of(is_explained, std::identity())) return found;
    if (std::ranges::none_of(other_named, has_kernel_suffix)) found.merge(other_scanned);
    found.merge(other_named);
    return found;
}

}  // namespace pdlb::run
