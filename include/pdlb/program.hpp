#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "pdlb/export.hpp"

namespace pdlb {

namespace core {
struct ProgramSource;
}

struct BuildOptions {
    std::map<std::string, std::string> defines = {};
    std::vector<std::filesystem::path> include = {};  ///< Searched after the folder of the file that includes.
    std::string options = {};                         ///< Any others, as in "-cl-fast-relaxed-math".
};

/// OpenCL C, read once with the files that it includes. Cheap to copy, and safe to share between threads and pools.
/// Each device compiles it when a job first needs it; if that fails, the job does.
class PDLB_API Program {
public:
    /// These throw InputError if a file cannot be read.
    static Program from_file(const std::filesystem::path& path, const BuildOptions& options = {});
    /// The files are joined in order.
    static Program from_files(const std::vector<std::filesystem::path>& paths, const BuildOptions& options = {});
    static Program from_source(std::string text, const BuildOptions& options = {});

private:
    friend class Job;
    explicit Program(std::shared_ptr<const core::ProgramSource> source) : source_(std::move(source)) {}

    std::shared_ptr<const core::ProgramSource> source_;
};

}  // namespace pdlb
