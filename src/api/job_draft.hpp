#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "pdlb/pdlb.h"
#include "pool/engine.hpp"

namespace pdlb::core {

struct SharedState {
    BufferSpec buffer;  ///< As the jobs that read it have it.
    bool is_result = false;

    std::mutex mutex;
    std::shared_ptr<Ticket> maker;  ///< Of a result, once its job has been submitted.
};

/// What has been said of a job so far. Its methods throw InputError.
class JobDraft {
public:
    JobDraft();

    pdlb_arg add_scratch(pdlb_type type, std::size_t count);
    /// The buffer for memory, scratch or shared data. Memory must not overlap another range if either is written.
    BufferIndex buffer_for(const pdlb_arg& arg);
    Argument argument_for(const pdlb_arg& arg);
    BufferSpec& buffer(BufferIndex index) { return submission.job.buffers[index]; }

    void add_step(Steps step) { blocks_.back().steps.push_back(std::move(step)); }
    /// The steps up to `end_loop` become one, and `make_loop` the step that stands for them.
    void begin_loop(std::function<Steps(Steps pass)> make_loop) { blocks_.push_back({{}, std::move(make_loop)}); }
    void end_loop();
    /// Gives `submission` its steps, and with them what the job owns.
    void seal();

    std::vector<std::shared_ptr<void>> owned;
    Submission submission;
    std::vector<std::shared_ptr<SharedState>> results_read;
    std::vector<std::shared_ptr<SharedState>> results_made;
    std::exception_ptr error;  ///< Of the first call that failed, and may have left half a step.

private:
    struct Block {
        std::vector<Steps> steps;
        std::function<Steps(Steps)> make_loop;
    };

    BufferIndex add_buffer(pdlb_type type, std::size_t bytes, Contents contents);
    BufferIndex buffer_for_memory(const pdlb_arg& memory);
    BufferIndex buffer_for_shared(const std::shared_ptr<SharedState>& shared);

    const std::int64_t serial_;
    std::vector<Block> blocks_{1};  // The job's own, then the loops that are open.
};

inline bool is_memory(const pdlb_arg& arg) {
    return arg.kind == PDLB_ARG_IN || arg.kind == PDLB_ARG_OUT || arg.kind == PDLB_ARG_INOUT;
}

}  // namespace pdlb::core

struct pdlb_program {
    std::shared_ptr<const pdlb::core::ProgramSource> source;
};

struct pdlb_shared {
    std::shared_ptr<pdlb::core::SharedState> state;
};

struct pdlb_job : pdlb::core::JobDraft {};
