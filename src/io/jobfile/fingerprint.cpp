#include "io/jobfile/fingerprint.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "pdlb/error.hpp"
#include "support/files.hpp"

namespace pdlb::io {
namespace {

/// Whether any further change to the file would move its stamp. The coarsest clock, FAT's, ticks every two seconds.
bool has_settled(const FileStamp& stamp) {
    const std::chrono::nanoseconds changed(stamp.changed_ns);
    return changed < std::chrono::system_clock::now().time_since_epoch() - std::chrono::seconds(3);
}

/// Of a file's first `size` bytes. None on `stop`.
std::optional<Digest> digest_of_start(const std::string& path, std::uint64_t size, const std::stop_token& stop) {
    Hasher hasher;
    hasher.add(size);
    const File file(path, O_RDONLY);
    std::array<std::byte, 131072> block;
    for (std::uint64_t offset = 0; offset < size; offset += block.size()) {
        const auto piece = std::span(block).first(std::min<std::uint64_t>(block.size(), size - offset));
        if (offset > 0 && stop.stop_requested()) return std::nullopt;
        file.read_at(offset, piece);
        hasher.append(piece);
    }
    return hasher.digest();
}

}  // namespace

std::optional<FileStamp> stamp_of(const std::string& path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) ? std::optional(FileStamp::of(status))
                                                                       : std::nullopt;
}

std::string path_from(const std::filesystem::path& folder, std::string path) {
    const std::string_view root = folder.native();
    if (path == root) return ".";
    const bool is_below = path.starts_with(root) && (root.ends_with('/') || path[root.size()] == '/');
    if (is_below) path.erase(0, path.find_first_not_of('/', root.size()));
    return path;
}

std::optional<Fingerprint> fingerprint_of(const std::string& path, const std::stop_token& stop) {
    try {
        const FileStamp stamp = FileStamp::of(path);
        const std::optional<Digest> digest = digest_of_start(path, stamp.size, stop);
        return digest && FileStamp::of(path) == stamp ? std::optional(Fingerprint{stamp, *digest}) : std::nullopt;
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::optional<Fingerprint> fingerprint_of_input(const InputFile& input, const std::stop_token& stop) {
    const FileStamp& stamp = input.stamp;
    if (input.is_read_in_part && stamp.size > max_hashed_file_bytes) {
        const Digest digest = Hasher().append(std::as_bytes(std::span(&stamp, 1))).digest();
        const Fingerprint unread{stamp, digest, Fingerprint::Check::stamp};
        return stamp_of(input.path) == stamp ? std::optional(unread) : std::nullopt;
    }
    const bool is_settled = has_settled(stamp);
    std::optional<Fingerprint> fingerprint = fingerprint_of(input.path, stop);
    if (!fingerprint || fingerprint->stamp != stamp) return std::nullopt;
    if (is_settled) fingerprint->check = Fingerprint::Check::stamp_or_contents;
    return fingerprint;
}

std::optional<WatchedFile> watch_file(const std::filesystem::path& path, const std::filesystem::path& folder) {
    WatchedFile watched{path_from(folder, std::filesystem::absolute(path).string())};
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) return watched;
    const auto fingerprint = fingerprint_of(path);
    if (!fingerprint) return std::nullopt;
    return WatchedFile{std::move(watched.path), true, *fingerprint};
}

bool has_only_grown(const std::string& path, const Fingerprint& earlier) {
    const std::optional<FileStamp> now = stamp_of(path);
    try {
        return now && now->size > earlier.stamp.size &&
               digest_of_start(path, earlier.stamp.size, {}) == earlier.contents;
    } catch (const Error&) {
        return false;
    }
}

bool has_trusted_stamp(const std::string& path, const Fingerprint& earlier) {
    std::optional<FileStamp> now = earlier.check == Fingerprint::Check::contents ? std::nullopt : stamp_of(path);
    if (now && earlier.stamp.inode == 0) now->inode = 0;  // Version 1 of the journal has no inodes.
    return now == earlier.stamp;
}

std::optional<Fingerprint> InputFingerprints::of(const InputFile& input, const std::stop_token& stop) {
    std::unique_lock table_lock(mutex_);
    Entry& entry = entries_[input.path];
    table_lock.unlock();
    const std::lock_guard lock(entry.mutex);
    if (!entry.known || entry.known->stamp != input.stamp) entry.known = fingerprint_of_input(input, stop);
    return entry.known;
}

JobRecord record_of(const PreparedJob& job, InputFingerprints& inputs) {
    JobRecord record{job.cache_key};
    for (const InputFile& input : job.inputs) {
        if (const auto fingerprint = inputs.of(input)) record.inputs.push_back(*fingerprint);
    }
    for (const std::string& path : job.saves) {
        if (const auto fingerprint = fingerprint_of(path)) record.outputs.push_back(*fingerprint);
    }
    record.complete = record.inputs.size() == job.inputs.size() && record.outputs.size() == job.saves.size();
    return record;
}

}  // namespace pdlb::io
