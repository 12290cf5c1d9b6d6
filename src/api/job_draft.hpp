#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "pdlb/arguments.hpp"
#include "pool/engine.hpp"

namespace pdlb::detail {

/// Behind a `Shared`.
struct SharedState {
    core::BufferSpec buffer;  ///< As the jobs that read it have it.
    bool is_result = false;

    std::mutex mutex;
    std::shared_ptr<core::Ticket> maker;  ///< Of a result, once its job has been submitted.
};

/// Behind a `Job`: what has been said of it so far.
struct JobDraft {
    JobDraft();

    /// The buffer for a range. Throws InputError if it overlaps another and either is written.
    core::BufferIndex buffer_for(const Memory& memory);
    core::BufferIndex buffer_for(const std::shared_ptr<SharedState>& shared);
    core::BufferIndex add_buffer(ElementType element, std::size_t bytes, core::Contents contents);
    /// Takes the steps so far, as one.
    core::Steps take_steps();

    const std::uint64_t serial;
    core::Submission submission;
    std::vector<core::Steps> steps;
    std::vector<std::shared_ptr<SharedState>> results_read;
    std::vector<std::shared_ptr<SharedState>> results_made;
};

std::optional<core::DataType> data_type_of(ElementType element);

}  // namespace pdlb::detail
