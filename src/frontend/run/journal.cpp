#include "frontend/run/journal.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <fstream>
#include <unordered_map>

#include "worker/wire_fields.hpp"

namespace pdlb::run {

// These bytes are stored: any change to them needs a new `journal_tag`.
PDLB_WIRE_FIELDS(JournalRecord, it.cache_key, it.identity, it.device, it.inputs, it.outputs, it.values, it.watched)

namespace {

constexpr std::string_view journal_tag = "pdlb2 ";
constexpr std::string_view version_1_tag = "pdlb1 ";
constexpr std::string_view hex_digits = "0123456789abcdef";
constexpr std::size_t checksum_digits = 16;

std::string line_checksum(std::string_view body) {
    return digest_of(body).hex().substr(0, checksum_digits);
}

/// "RECORD NAME", if the line is sound.
std::optional<std::string_view> body_of(std::string_view line) {
    constexpr std::size_t start = journal_tag.size() + checksum_digits + 1;
    if (!(line.starts_with(journal_tag) || line.starts_with(version_1_tag)) || line.size() < start) return std::nullopt;
    const bool sound = line.substr(journal_tag.size(), checksum_digits) == line_checksum(line.substr(start));
    return sound ? std::optional(line.substr(start)) : std::nullopt;
}

/// Version 1 knew a large file only by its stamp. Other files are read again, since its stamps have no inode.
std::vector<io::Fingerprint> read_version_1_files(worker::WireReader& reader) {
    struct Stored {
        std::uint64_t size;
        std::int64_t modified_ns;
        std::int64_t changed_ns;
        Digest contents;
    };
    std::vector<Stored> stored;
    reader(stored);
    std::vector<io::Fingerprint> files;
    files.reserve(stored.size());
    for (const auto& [size, modified_ns, changed_ns, contents] : stored) {
        const auto check =
            size > io::max_hashed_file_bytes ? io::Fingerprint::Check::stamp : io::Fingerprint::Check::contents;
        files.push_back({{size, modified_ns, changed_ns}, contents, check});
    }
    return files;
}

JournalRecord decode_record(std::string_view body, bool is_version_1) {
    std::string bytes(body.substr(0, body.find(' ')).size() / 2, '\0');
    for (std::size_t at = 0; at < bytes.size(); ++at) {
        bytes[at] = char(hex_digits.find(body[2 * at]) * 16 + hex_digits.find(body[2 * at + 1]));
    }
    JournalRecord record;
    worker::WireReader reader(bytes);
    if (!is_version_1) {
        reader(record);
        return record;
    }
    reader(record.cache_key, record.identity, record.device);
    record.inputs = read_version_1_files(reader);
    record.outputs = read_version_1_files(reader);
    reader(record.values);
    return record;
}

std::string line_of(const JournalRecord& record, std::string name) {
    std::string bytes;
    worker::WireWriter{bytes}(record);
    std::string body;
    body.reserve(2 * bytes.size() + 1 + name.size());
    for (const unsigned char byte : bytes) {
        body += hex_digits[byte >> 4U];
        body += hex_digits[byte & 15U];
    }
    std::ranges::replace(name, '\n', ' ');
    body.append(" ").append(name);
    return fmt::format("{}{} {}\n", journal_tag, line_checksum(body), body);
}

/// By cache key.
using StartTimes = std::map<Digest, std::uint64_t>;

/// Returns the last start of each command.
StartTimes read_journal(const std::filesystem::path& path, std::uint32_t rank, const Warn& warn,
                        JournalRecords& records) {
    StartTimes starts;
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) return starts;
    std::ifstream stream(path, std::ios::binary);
    if (!stream) warn(fmt::format("cannot read {}, so its jobs run again", path.string()));
    std::size_t unreadable = 0;
    for (std::string line; std::getline(stream, line);) {
        if (const auto body = body_of(line)) {
            JournalRecord record = decode_record(*body, line.starts_with(version_1_tag));
            if (record.identity.high == 0) {
                // Within one journal, the order counts even if the clock has been set back.
                starts[record.cache_key] = std::max(starts[record.cache_key] + 1, record.identity.low);
                continue;
            }
            record.rank = rank;
            if (const auto start = starts.find(record.cache_key); start != starts.end())
                record.started_ns = start->second;
            records[record.cache_key].push_back(std::move(record));
        } else if (!line.empty()) {
            ++unreadable;
        }
    }
    if (unreadable > 0) {
        warn(fmt::format("{} of the lines in {} are damaged or from another release, and are passed over", unreadable,
                         path.string()));
    }
    return starts;
}

}  // namespace

std::filesystem::path journal_of_rank(const std::filesystem::path& path, std::uint32_t rank) {
    return rank == 0 ? path : std::filesystem::path(path).replace_extension(fmt::format("rank-{}.journal", rank));
}

std::map<std::uint32_t, std::filesystem::path> find_journals_of_ranks(const std::filesystem::path& path) {
    std::map<std::uint32_t, std::filesystem::path> journals;
    std::error_code missing;
    for (const auto& entry : std::filesystem::directory_iterator(path.parent_path(), missing)) {
        const std::string name = entry.path().filename();
        std::uint32_t rank = 0;
        const bool has_rank =
            std::from_chars(&name[name.rfind('-') + 1], name.data() + name.size(), rank).ec == std::errc();
        if (has_rank && rank > 0 && name == journal_of_rank(path, rank).filename()) journals[rank] = entry.path();
    }
    return journals;
}

JournalRecords read_journals(const std::filesystem::path& path, const Warn& warn) {
    JournalRecords records;
    StartTimes latest = read_journal(path, 0, warn, records);
    for (const auto& [rank, journal] : find_journals_of_ranks(path)) {
        for (const auto& [key, start_ns] : read_journal(journal, rank, warn, records))
            latest[key] = std::max(latest[key], start_ns);
    }
    for (auto& [key, own] : records) {
        if (const auto start = latest.find(key); start != latest.end())
            std::erase_if(own, [&](const JournalRecord& record) { return record.started_ns < start->second; });
    }
    return records;
}

Journal::Journal(std::filesystem::path path, Warn warn, const std::function<bool()>& wait)
    : path_(std::move(path)), warn_(std::move(warn)) {
    attempt([&] {
        std::error_code ignored;  // Opening the file reports it.
        std::filesystem::create_directories(path_.parent_path(), ignored);
        if (!lock(wait)) return;
        if (file_->size() > compacted_above_bytes) {
            compact();
            if (!lock(wait)) return;
        }
        std::byte last{'\n'};
        if (file_->size() > 0) file_->read_at(file_->size() - 1, {&last, 1});
        if (last != std::byte{'\n'}) pending_ = "\n";  // Closes a torn line.
    });
}

Journal::~Journal() {
    flush();
    struct stat status {};
    const bool is_empty =
        file_ && fstat(file_->descriptor(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0;
    std::error_code ignored;
    if (is_empty && !std::filesystem::is_symlink(path_, ignored)) unlink(path_.c_str());
}

bool Journal::lock(const std::function<bool()>& wait) {
    for (;;) {
        file_.emplace(path_, O_RDWR | O_CREAT | O_APPEND);
        // A file system with no locks fails otherwise, and appends are safe enough without one.
        if (flock(file_->descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
            file_.reset();
            if (!wait()) return false;
            continue;
        }
        struct stat status {};
        if (fstat(file_->descriptor(), &status) != 0 || status.st_nlink > 0) return true;
        // The last holder replaced or removed the file just after we opened it.
    }
}

void Journal::compact() {
    const auto for_each_line = [&](const auto& visit) {
        std::ifstream stream(path_, std::ios::binary);
        std::size_t number = 0;
        for (std::string line; std::getline(stream, line); ++number) {
            if (const auto body = body_of(line)) visit(std::string(body->substr(body->find(' ') + 1)), number, line);
        }
        if (!stream.eof()) throw Error("cannot read " + path_.string());
    };
    std::unordered_map<std::string, std::size_t> last_lines;
    for_each_line([&](const std::string& name, std::size_t number, const std::string&) { last_lines[name] = number; });
    AtomicFile compacted(path_);
    for_each_line([&](const std::string& name, std::size_t number, const std::string& line) {
        if (last_lines[name] == number) compacted.file().write(line + '\n');
    });
    compacted.file().sync();
    compacted.commit();
}

void Journal::attempt(const std::function<void()>& action) {
    try {
        action();
    } catch (const Error& error) {
        file_.reset();
        warn_(
            fmt::format("{}; the run goes on, but --resume will not know of the jobs done from here on", error.what()));
    }
}

void Journal::add(const JournalRecord& record, std::string name) {
    const std::lock_guard lock(mutex_);
    if (file_) pending_ += line_of(record, std::move(name));
}

void Journal::note_start(const Digest& cache_key, std::string name) {
    const auto now = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch());
    add({cache_key, {0, std::uint64_t(now.count())}}, std::move(name));
    const std::lock_guard lock(mutex_);
    try {
        if (file_) file_->write(pending_);
        pending_.clear();
    } catch (const Error&) {
        // The next `flush` reports it.
    }
}

void Journal::flush() {
    const std::lock_guard lock(mutex_);
    if (file_) attempt([&] { file_->write(pending_); });
    pending_.clear();
}

void Journal::sync() {
    flush();
    const std::lock_guard lock(mutex_);
    if (file_) attempt([&] { file_->sync(); });
}

}  // namespace pdlb::run
