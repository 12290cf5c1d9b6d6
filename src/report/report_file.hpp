#pragma once

#include <filesystem>

#include "report/report_formats.hpp"
#include "support/files.hpp"

namespace pdlb::report {

struct ReportRequest {
    std::filesystem::path path;
    ReportFormat format = write_json_report;
};

/// Opened before the run, so that an unwritable path is found before any work is done.
/// It appears whole or not at all. Errors are thrown.
class ReportFile {
public:
    explicit ReportFile(const ReportRequest& request)
        : path_(request.path), format_(request.format), output_(request.path) {}

    const std::filesystem::path& path() const { return path_; }
    void write(const RunReport& report);

private:
    std::filesystem::path path_;
    ReportFormat format_;
    AtomicFile output_;
};

}  // namespace pdlb::report
