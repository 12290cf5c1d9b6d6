#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "io/jobfile/fingerprint.hpp"
#include "support/files.hpp"
#include "support/warn.hpp"

namespace pdlb::run {

/// A job that was done.
struct JournalRecord {
    Digest cache_key;
    Digest identity;  ///< Of its cache key, the contents of its inputs and watched files, and the identities of the
                      ///< jobs that it needs.
    std::string device;
    std::vector<io::Fingerprint> inputs;
    std::vector<io::Fingerprint> outputs;
    std::vector<std::vector<std::byte>> values;
    std::vector<io::WatchedFile> watched;
    std::uint32_t rank = 0;        ///< Whose journal it was read from.
    std::uint64_t started_ns = 0;  ///< Of a command: the last start that this journal notes before the record.
};

/// By cache key, oldest first.
using JournalRecords = std::map<Digest, std::vector<JournalRecord>>;

/// Where a cluster's rank keeps the journal that pdlb-run, and rank 0, keep at `path`.
std::filesystem::path journal_of_rank(const std::filesystem::path& path, std::uint32_t rank);
/// The journals of ranks from 1 up that exist beside the one at `path`, by rank.
std::map<std::uint32_t, std::filesystem::path> find_journals_of_ranks(const std::filesystem::path& path);
/// What the journal at `path` holds, and those of any ranks; nothing if there is none. It leaves out the records of
/// commands that have started again since.
JournalRecords read_journals(const std::filesystem::path& path, const Warn& warn);

/// A file of lines, one for each job done and each command started: "pdlb2 CHECKSUM RECORD NAME". Lines are only added,
/// so a run undoes only the commands that it starts again, and a damaged or torn line costs only its own job. Whatever
/// goes wrong with the file is one warning, after which nothing is recorded.
class Journal {
public:
    /// Past this size, opening a journal keeps only the last line of each name.
    static constexpr std::uint64_t compacted_above_bytes = std::uint64_t{64} << 20U;

    /// While another run has the journal, it calls `wait`, which returns false to give up.
    Journal(std::filesystem::path path, Warn warn, const std::function<bool()>& wait);
    Journal(const Journal&) = delete;
    Journal& operator=(const Journal&) = delete;
    ~Journal();

    void add(const JournalRecord& record, std::string name);
    /// A command may now spoil files that no record lists. The line is a record whose identity is the time, and it is
    /// flushed. Only this is safe from any thread.
    void note_start(const Digest& cache_key, std::string name);
    /// After this, the records survive the death of this process.
    void flush();
    /// And after this, the death of its machine.
    void sync();

private:
    bool lock(const std::function<bool()>& wait);
    void compact();
    void attempt(const std::function<void()>& action);

    std::filesystem::path path_;
    Warn warn_;
    std::mutex mutex_;
    std::optional<File> file_;
    std::string pending_;
};

}  // namespace pdlb::run
