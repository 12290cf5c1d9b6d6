#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "common/scratch.hpp"
#include "io/jobfile/file_job.hpp"

namespace pdlb::test {

/// A folder in which job files are written and loaded. In their text, LAUNCH stands for a program and one launch.
class JobFolder : public testing::Test {
protected:
    std::vector<io::PreparedJob> load(std::string text) {
        for (std::size_t at = 0; (at = text.find("LAUNCH")) != std::string::npos;) {
            text.replace(at, 6, R"("code": "kernel void k() {}", "kernel": "k", "global": 1)");
        }
        return io::load_jobs(io::read_job_file(folder.write("jobs.json", text), options));
    }

    /// The one job with these keys.
    io::PreparedJob job_with(const std::string& keys) { return std::move(load("[{" + keys + "}]").at(0)); }

    /// Why the whole file is refused.
    std::string refusal(const std::string& text) {
        return error_from([&] { load(text); });
    }

    std::vector<std::string> names(const std::string& text) {
        std::vector<std::string> all;
        for (const io::PreparedJob& job : load(text)) all.push_back(job.spec.name);
        return all;
    }

    static std::string params_of(const io::PreparedJob& job) {
        std::vector<std::string> parts;
        parts.reserve(job.params.size());
        for (const auto& [name, value] : job.params) parts.push_back(name + "=" + io::format_value(value));
        return fmt::format("{}", fmt::join(parts, " "));
    }

    Scratch folder;
    io::JobFileOptions options;
};

}  // namespace pdlb::test
