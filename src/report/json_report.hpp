#pragma once

#include "base/files.hpp"
#include "report/run_report.hpp"

namespace pdlb::core {

/// Version 1 of the report, which docs/running.md describes, with one job on each line. Throws Error.
void write_json_report(File& file, const RunReport& report);

}  // namespace pdlb::core
