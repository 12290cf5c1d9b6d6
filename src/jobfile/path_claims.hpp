#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "jobfile/job_file.hpp"

namespace pdlb::core {

/// Who reads and who writes which file, however each spells its path.
class PathClaims {
public:
    struct Use {
        std::string path;  ///< With its links followed.
        JobIndex job = 0;
        bool saves = false;
    };

    void add_save(const std::filesystem::path& path, JobIndex job, const std::string& buffer, Place place);
    void add_input(const std::filesystem::path& path, JobIndex job, Place place);
    /// A job file or a kernel.
    void add_definition(const std::filesystem::path& path) { definitions_.push_back(path.string()); }

    /// Throws InputError if two would write one file, or one would write a file that is read.
    void check(const std::vector<JobEntry>& entries, const std::vector<std::filesystem::path>& other_outputs);

    /// For when the jobs have been put in another order.
    void renumber(std::function<JobIndex(JobIndex)> position_of) { position_of_ = std::move(position_of); }
    /// Of data files, leaving out devices and pipes.
    std::vector<Use> uses();

private:
    struct Claim {
        std::string path;
        JobIndex job;
        std::string buffer;
        Place place;
        std::vector<JobIndex> readers;  // Of an input, all of them.
    };

    /// With its links followed. Empty for a device or a pipe, which many may share.
    std::string resolve(const std::filesystem::path& path);

    std::vector<Claim> saves_;
    std::unordered_map<std::string, Claim> inputs_;
    std::vector<std::string> definitions_;
    std::unordered_map<std::string, std::filesystem::path> folders_;
    std::function<JobIndex(JobIndex)> position_of_ = std::identity();
};

}  // namespace pdlb::core
