#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "io/formats/file_stamp.hpp"
#include "io/jobfile/job_file.hpp"
#include "support/file_identity.hpp"

namespace pdlb::io {

/// Which jobs read and write each file, under any of its names.
class PathClaims {
public:
    struct Use {
        enum class Kind { saves, reads, defines };

        std::string path;
        Kind kind = Kind::reads;
        JobIndex job = 0;  ///< Unless the file defines jobs.
    };

    /// One job's buffers may share a file as different datasets.
    void add_save(const std::filesystem::path& path, JobIndex job, const std::string& buffer, Place place,
                  const std::string& dataset = "");
    /// One of a command's `outputs`.
    void add_output(const std::filesystem::path& path, JobIndex job, Place place);
    /// The file of a command's stdout or stderr. Add it after the command's outputs.
    void add_stream(const std::filesystem::path& path, JobIndex job, Place place);
    void add_input(const std::filesystem::path& path, JobIndex job, Place place);
    /// Files that hold data of the input `from`. No buffer may be saved over one, but a command may make it.
    void add_linked(std::vector<StampedFile> files, const std::string& from, std::vector<JobIndex> readers) {
        linked_.push_back({std::move(files), from, std::move(readers)});
    }
    /// A job file, a table, a kernel or a header.
    void add_definition(const std::filesystem::path& path) { definitions_.insert(path.string()); }

    /// Throws InputError if two would write one file, or one would write a file that is read. But where one of them is
    /// a command, a job may read what another makes. A reader then gets an earlier writer among its `needs`.
    void check(std::vector<JobEntry>& entries, const JobFileOptions& options);
    /// Once the jobs are in order: throws InputError unless every other reader follows the writer by `after`.
    void check_order(const std::vector<JobEntry>& entries) const;

    /// For when the jobs have been put in another order.
    void renumber(std::function<JobIndex(JobIndex)> position_of) { position_of_ = std::move(position_of); }
    std::vector<Use> uses() const;

private:
    struct Claim {
        std::string path;
        JobIndex job;
        std::string buffer;  // Empty for a command.
        Place place;
        std::vector<JobIndex> readers;  // Of an input, all of them.
        bool is_stream = false;
        std::string dataset;
        bool shares_file = false;  // With an earlier dataset of its job, which stands for both.
    };

    struct Linked {
        std::vector<StampedFile> files;
        std::string from;
        std::vector<JobIndex> readers;
    };

    struct UnorderedRead {
        JobIndex writer;
        JobIndex reader;
        std::string path;
        Place place;
    };

    void check_read(const std::string& path, JobIndex reader, Place place, const Claim& save,
                    std::vector<JobEntry>& entries);

    std::vector<Claim> saves_;
    std::vector<UnorderedRead> unordered_;
    std::unordered_map<std::string, Claim> inputs_;
    std::vector<Linked> linked_;
    std::set<std::string> definitions_;
    std::function<JobIndex(JobIndex)> position_of_ = std::identity();
};

}  // namespace pdlb::io
