#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <string>

#include "frontend/train/measurement.hpp"
#include "io/formats/csv.hpp"
#include "pdlb/error.hpp"

namespace pdlb::train {

/// Sorts programs into the groups that an evaluation leaves out together.
class Twins {
public:
    /// Each program is a group of its own.
    Twins() = default;

    /// From a CSV file with the columns `group` and `program`. A program that ends in "/" is all that begin so.
    explicit Twins(const std::filesystem::path& path) {
        const io::CsvTable table = io::read_csv_table(path);
        if (table.header.cells != io::Cells{"group", "program"}) {
            throw InputError(fmt::format("{} must begin with the line group,program", path.string()));
        }
        for (const io::CsvRow& row : table.rows) {
            const io::Cells& cells = row.cells;
            if (cells[0].empty() || cells[1].empty() || !groups_.emplace(cells[1], cells[0]).second) {
                throw InputError(fmt::format("{}: row {} must give a group, and a program that is in no other row",
                                             path.string(), row.line));
            }
        }
    }

    std::string group_of(const Measurement& measurement) const {
        std::string program = measurement.program();
        auto found = groups_.find(program);
        if (found == groups_.end()) found = groups_.find(program.substr(0, program.find('/') + 1));
        return found != groups_.end() ? found->second : program;
    }

private:
    std::map<std::string, std::string> groups_;  // By program.
};

}  // namespace pdlb::train
