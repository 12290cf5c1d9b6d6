#include "frontend/run/run_options.hpp"

#include "frontend/run/journal.hpp"
#include "support/file_identity.hpp"

namespace pdlb::run {

std::filesystem::path RunOptions::journal_path() const {
    std::filesystem::path name = reads_stdin() ? "stdin" : job_file.stem();
    return std::filesystem::absolute((reading.out.empty() ? job_file.parent_path() : reading.out) /
                                     name.concat(".journal"));
}

void RunOptions::claim_outputs() {
    std::vector<std::filesystem::path>& outputs = reading.other_outputs;
    outputs.push_back(journal_path());
    for (const auto& [rank, journal] : find_journals_of_ranks(journal_path())) outputs.push_back(journal);
    for (const report::ReportRequest& report : reports) outputs.push_back(report.path);
    if (reads_stdin()) reading.other_inputs.emplace_back("/dev/stdin");
    if (!worker.executor.model.empty()) reading.other_inputs.emplace_back(worker.executor.model);
    check_outputs(outputs, reading.other_inputs);
}

}  // namespace pdlb::run
