#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "frontend/run/journal.hpp"
#include "io/jobfile/command_words.hpp"
#include "io/jobfile/file_job.hpp"
#include "report/run_report.hpp"

namespace pdlb::run {

/// Identifies jobs by all that their results depend on, so an edit changes the identity of a job and its dependents.
class JobIdentities {
public:
    explicit JobIdentities(const std::vector<io::JobEntry>& entries) : entries_(entries), identities_(entries.size()) {}

    void note_new_entries() { identities_.resize(entries_.size()); }

    /// None while a job that it needs is unknown.
    std::optional<Digest> work_out(io::JobIndex job, const JournalRecord& record) const;
    bool knows_needs_of(io::JobIndex job) const;
    std::optional<Digest> of(io::JobIndex job) const { return identities_[job]; }
    void set(io::JobIndex job, std::optional<Digest> identity) { identities_[job] = identity; }

    /// Notes a job that was done just now. None if it cannot be resumed.
    std::optional<JournalRecord> record(io::JobIndex job, const io::JobRecord& record, const report::JobReport& report,
                                        const std::string& device);

private:
    const std::vector<io::JobEntry>& entries_;
    std::vector<std::optional<Digest>> identities_;
};

/// Finds which jobs a journal shows to be done, with their outputs still in place. It reads only the files of jobs
/// that the journal knows: their outputs, and those of their inputs whose stamps cannot be trusted.
class ResumeSearch {
public:
    struct Found {
        io::FileResult result;
        std::string device;
        std::uint32_t rank = 0;
    };

    ResumeSearch(const io::JobFile& file, JournalRecords records, JobIdentities& identities);

    /// Ask for each job in turn.
    std::optional<Found> find(io::JobIndex job);
    /// For when jobs may have run since the last `find`.
    void forget_files() { read_.clear(); }

private:
    std::optional<io::PreparedJob> prepare(io::JobIndex job);
    /// Whether the file holds what it did.
    bool is_unchanged(const std::string& path, const io::Fingerprint& earlier);
    bool is_unchanged(const io::WatchedFile& watched);
    /// Whether the job's shell writes the file, and so do others, whose data would be lost if it ran again. False for
    /// one that the job declares.
    bool is_shared_output(io::JobIndex job, const io::WatchedFile& watched);

    const io::JobFile& file_;
    JournalRecords records_;
    JobIdentities& identities_;
    io::JobMaker maker_;
    io::ProgramFinder finder_;
    std::unordered_map<io::JobIndex, std::vector<io::Product>> products_;
    std::unordered_map<std::string, std::optional<io::Fingerprint>> read_;
    std::unordered_map<std::string, std::vector<io::JobIndex>> redirecting_jobs_;  // By a record's path, in order.
    io::JobIndex searched_jobs_ = 0;  // Those that `redirecting_jobs_` covers.
};

}  // namespace pdlb::run
