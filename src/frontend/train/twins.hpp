#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "frontend/train/measurement.hpp"

namespace pdlb::train {

/// Sorts programs into the groups that an evaluation leaves out together.
class Twins {
public:
    /// Each program is a group of its own.
    Twins() = default;
    /// From a CSV file with the columns `group` and `program`. A program that ends in "/" is all that begin so.
    explicit Twins(const std::filesystem::path& path);

    std::string group_of(const Measurement& measurement) const;

private:
    std::map<std::string, std::string> groups_;  // By program.
};

}  // namespace pdlb::train
