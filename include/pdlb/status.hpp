#pragma once

#include <string_view>

namespace pdlb {

/// How a job ended.
enum class Status {
    done,
    failed,
    timeout,    ///< Stopped for running too long.
    skipped,    ///< A job that it needs did not succeed.
    cancelled,  ///< It was withdrawn, or the run was stopped first.
    resumed,    ///< Done in an earlier run of pdlb-run.
    planned,    ///< Only predicted, by a dry run.
};

/// The name that reports use.
constexpr std::string_view to_string(Status status) {
    constexpr std::string_view names[] = {"done", "failed", "timeout", "skipped", "cancelled", "resumed", "planned"};
    return names[static_cast<int>(status)];
}

}  // namespace pdlb
