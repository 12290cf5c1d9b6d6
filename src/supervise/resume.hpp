#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "jobfile/file_job.hpp"
#include "report/run_report.hpp"
#include "supervise/journal.hpp"

namespace pdlb::core {

/// Knows jobs by what their results follow from, so that an edit to one changes it and all that need it.
class JobIdentities {
public:
    explicit JobIdentities(const std::vector<JobEntry>& entries) : entries_(entries), identities_(entries.size()) {}

    void note_new_entries() { identities_.resize(entries_.size()); }

    /// None while a job that it needs is unknown.
    std::optional<Digest> work_out(JobIndex job, const JournalRecord& record) const;
    bool knows_needs_of(JobIndex job) const;
    std::optional<Digest> of(JobIndex job) const { return identities_[job]; }
    void set(JobIndex job, std::optional<Digest> identity) { identities_[job] = identity; }

    /// Notes a job that was done just now. None if it cannot be resumed.
    std::optional<JournalRecord> record(JobIndex job, const JobRecord& record, const JobReport& report,
                                        const std::string& device);

private:
    const std::vector<JobEntry>& entries_;
    std::vector<std::optional<Digest>> identities_;
};

/// Finds which jobs a journal shows to be done, with their outputs still in place. It reads only the files of jobs
/// that the journal knows: their outputs, and those of their inputs whose stamps cannot be trusted.
class ResumeSearch {
public:
    struct Found {
        FileResult result;
        std::string device;
        std::uint32_t rank = 0;
    };

    ResumeSearch(const JobFile& file, JournalRecords records, JobIdentities& identities);

    /// Ask for each job in turn.
    std::optional<Found> find(JobIndex job);
    /// For when jobs may have run since the last `find`.
    void forget_files() { read_.clear(); }

private:
    std::optional<PreparedJob> prepare(JobIndex job);
    /// Whether the file holds what it did.
    bool is_unchanged(const std::string& path, const Fingerprint& earlier);
    bool is_unchanged(const WatchedFile& watched);

    const JobFile& file_;
    JournalRecords records_;
    JobIdentities& identities_;
    JobMaker maker_;
    std::unordered_map<JobIndex, std::vector<Product>> products_;
    std::unordered_map<std::string, std::optional<Fingerprint>> read_;
};

}  // namespace pdlb::core
