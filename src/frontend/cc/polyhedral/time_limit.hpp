#pragma once

// Bounds on isl's work, which can grow exponentially with a nest.

#include <functional>

namespace pdlb::cc {

/// Until it ends, isl's calls throw isl::exception_quota once they have done this much. Quotas do not nest.
class IslQuota {
public:
    explicit IslQuota(unsigned long operations);
    IslQuota(const IslQuota&) = delete;
    IslQuota& operator=(const IslQuota&) = delete;
    ~IslQuota();
};

/// Runs work on sets for some seconds of processor time at most. Throws Unfit in place of isl's errors.
void with_time_limit(const std::function<void()>& work);

}  // namespace pdlb::cc
