#include "supervise/run_options.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace pdlb::core {

std::filesystem::path RunOptions::journal_path() const {
    std::filesystem::path name = reads_stdin() ? "stdin" : job_file.stem();
    return std::filesystem::absolute((reading.out.empty() ? job_file.parent_path() : reading.out) /
                                     name.concat(".journal"));
}

void RunOptions::claim_outputs() {
    std::vector<std::filesystem::path>& outputs = reading.other_outputs;
    outputs.push_back(journal_path());
    for (const ReportRequest& report : reports) {
        const std::filesystem::path path = std::filesystem::absolute(report.path).lexically_normal();
        if (std::ranges::count(outputs, path) > 0) {
            throw InputError(
                fmt::format("the run would write {} twice: give each report a path of its own", path.string()));
        }
        outputs.push_back(path);
    }
}

}  // namespace pdlb::core
