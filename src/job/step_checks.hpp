#pragma once

#include <cstddef>

#include "job/job.hpp"

namespace pdlb::inline job {

/// What is wrong with a step whatever the device. Each check throws InputError. One object follows one pass through
/// a job's steps.
class StepChecks {
public:
    explicit StepChecks(const JobSpec& job) : job_(job) {}

    /// False if the launch has no work-items, and is to be skipped.
    bool launch(const Launch& launch);
    void read(BufferIndex buffer, std::size_t offset, std::size_t size);
    void write(BufferIndex buffer, std::size_t offset, std::size_t size);
    void copy(BufferIndex from, std::size_t from_offset, BufferIndex to, std::size_t to_offset, std::size_t size);
    void swap(BufferIndex first, BufferIndex second);

private:
    void count_step();

    const JobSpec& job_;
    std::size_t steps_ = 0;
};

}  // namespace pdlb::inline job
