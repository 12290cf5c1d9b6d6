#include "io/jobfile/document.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "io/jobfile/limits.hpp"
#include "support/embedded_file.hpp"
#include "support/files.hpp"

namespace pdlb::io {

std::span<const EmbeddedFile> shipped_files();

namespace {

namespace fs = std::filesystem;

Documents::Pointer make_document(std::string name, const fs::path& path, bool shipped, std::string text,
                                 std::size_t stream_line = 0) {
    std::vector<std::size_t> line_starts{0};
    for (std::size_t end = text.find('\n'); end != std::string::npos; end = text.find('\n', end + 1)) {
        line_starts.push_back(end + 1);
    }
    return std::make_shared<Document>(
        Document{std::move(name), path, shipped, std::move(text), std::move(line_starts), stream_line});
}

}  // namespace

const Documents::Pointer& Documents::add(const fs::path& path, std::string name, std::string text,
                                         std::size_t stream_line) {
    return files_[path.string()] = make_document(std::move(name), path, false, std::move(text), stream_line);
}

const Documents::Pointer& Documents::open(const fs::path& path, bool shipped) {
    auto& known = shipped ? shipped_ : files_;
    if (const auto found = known.find(path.native()); found != known.end()) return found->second;
    if (!shipped) return add(path, path.string(), read_text_file(path, max_job_file_bytes));

    const auto files = shipped_files();
    const auto file = std::ranges::find(files, path.native(), &EmbeddedFile::name);
    if (file == files.end()) throw InputError(fmt::format("{} is not among the shipped files", path.string()));
    return known[path.string()] = make_document(path.string(), path, true, std::string(file->contents));
}

const Documents::Pointer& Documents::open_beside(const Document& from, const fs::path& name) {
    const fs::path path = from.path.parent_path() / name;
    return open(from.shipped ? path.lexically_normal() : path, from.shipped);
}

std::vector<std::string> shipped_workloads() {
    constexpr std::string_view extension = ".json";
    std::vector<std::string> names;
    for (const EmbeddedFile& file : shipped_files()) {
        if (file.name.ends_with(extension))
            names.emplace_back(file.name.substr(0, file.name.size() - extension.size()));
    }
    std::ranges::sort(names);
    return names;
}

PlacedError PlacedError::about(std::string_view subject) const {
    const std::string whole = what();
    return {whole.substr(0, place_size_), std::string(subject) + whole.substr(std::min(place_size_, whole.size()))};
}

PlacedError PlacedError::adding(std::string_view advice) const {
    const std::string whole = what();
    return {whole.substr(0, place_size_), whole.substr(std::min(place_size_ + 2, whole.size())).append(advice)};
}

std::string Place::text() const {
    if (offset == whole) return document->name;
    const auto next_line = std::ranges::upper_bound(document->line_starts, offset);
    const auto line = std::size_t(next_line - document->line_starts.begin());
    return fmt::format("{}:{}:{}", document->name, std::max(line, document->stream_line),
                       offset - *std::prev(next_line) + 1);
}

}  // namespace pdlb::io
