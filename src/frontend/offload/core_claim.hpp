#pragma once

// OpenMP's threads wait for each other, so any other process slows them by far more than its own share, even at the
// lowest priority. A program with such threads therefore claims the cores, and preparations pause meanwhile.

#include <filesystem>

#include "support/descriptor.hpp"

namespace pdlb::offload {

/// A shared lock on a file, which ends with the process.
class CoreClaim {
public:
    explicit CoreClaim(std::filesystem::path file) : path_(std::move(file)) {}

    /// It does nothing unless the file exists, or is to be `created`.
    void hold(bool creates);
    void release() { file_ = Descriptor(); }

private:
    std::filesystem::path path_;
    Descriptor file_;
};

/// Returns in a child process, which is stopped whenever some program has a claim on `file`. The process that called
/// it, which must have no other thread, only sees to that, and ends as the child does.
void yield_to_claims(const std::filesystem::path& file);

}  // namespace pdlb::offload
