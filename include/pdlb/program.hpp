#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "pdlb/detail.hpp"

namespace pdlb {

struct BuildOptions {
    std::map<std::string, std::string> defines = {};
    std::vector<std::filesystem::path> include = {};  ///< Searched after the folder of the file that includes.
    std::string options = {};                         ///< Any others, as in "-cl-fast-relaxed-math".
};

/// OpenCL C, read once with the files that it includes. Cheap to copy, and safe to share between threads and pools.
/// Each device compiles it when a job first needs it; if that fails, the job does.
class Program {
public:
    /// These throw InputError if a file cannot be read.
    static Program from_file(const std::filesystem::path& path, const BuildOptions& options = {}) {
        return Program(pdlb_program_from_file, path.c_str(), options);
    }
    /// The files are joined in order.
    static Program from_files(const std::vector<std::filesystem::path>& paths, const BuildOptions& options = {}) {
        return Program(pdlb_program_from_files, detail::StringList(paths).get(), options);
    }
    static Program from_source(const std::string& text, const BuildOptions& options = {}) {
        return Program(pdlb_program_from_source, text.c_str(), options);
    }

private:
    friend class Job;

    template <class Read, class Source>
    Program(Read read, Source source, const BuildOptions& options) {
        const detail::StringList defines(options.defines);
        const detail::StringList include(options.include);
        pdlb_build_options native{};
        native.struct_size = sizeof native;
        native.defines = defines.get();
        native.include = include.get();
        native.options = options.options.c_str();
        program_.reset(detail::create<pdlb_program>(read, source, &native), pdlb_program_destroy);
    }

    std::shared_ptr<pdlb_program> program_;
};

}  // namespace pdlb
