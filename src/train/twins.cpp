#include "train/twins.hpp"

#include <fmt/core.h>

#include "pdlb/error.hpp"
#include "train/csv.hpp"

namespace pdlb::core {

Twins::Twins(const std::filesystem::path& path) {
    const std::vector<CsvRow> rows = read_csv_rows(path);
    if (rows.empty() || rows.front() != CsvRow{"group", "program"}) {
        throw InputError(fmt::format("{} must begin with the line group,program", path.string()));
    }
    for (std::size_t number = 1; number < rows.size(); ++number) {
        const CsvRow& row = rows[number];
        if (row.size() != 2 || !groups_.emplace(row[1], row[0]).second) {
            throw InputError(fmt::format("{}: row {} must give a group, and a program that is in no other row",
                                         path.string(), number + 1));
        }
    }
}

std::string Twins::group_of(const Measurement& measurement) const {
    std::string program = measurement.program();
    auto found = groups_.find(program);
    if (found == groups_.end()) found = groups_.find(program.substr(0, program.find('/') + 1));
    return found != groups_.end() ? found->second : program;
}

}  // namespace pdlb::core
