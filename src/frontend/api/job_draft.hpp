#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "frontend/api/job_order.hpp"
#include "frontend/api/strided_array.hpp"
#include "pdlb/pdlb.h"
#include "runtime/executor.hpp"

namespace pdlb::api {

class JobState;

struct SharedState {
    BufferSpec buffer;  ///< As the jobs that read it have it. Those of the caller's memory get `contents` later.
    bool is_kept = false;
    /// The caller's memory; or for a kept buffer an address of its own, beyond any real one.
    AddressRange range;
    std::optional<StridedArray> strided;  ///< None if the caller's memory is contiguous.
    std::shared_ptr<void> owner;          ///< Of the caller's memory, if it is strided.

    // Under JobOrder's lock.
    runtime::JobHandle maker;  ///< Of a kept buffer, once its job has been submitted.
    /// Of the caller's memory: the contents that devices may hold copies of, which go stale when a job writes to it.
    std::shared_ptr<SharedData> contents;
    std::shared_ptr<const std::uint64_t> writes;
    std::uint64_t writes_before_contents = 0;
};

/// A job that is being built. Its methods throw InputError.
class JobDraft {
public:
    JobDraft();

    pdlb_arg add_scratch(pdlb_type type, std::size_t count);
    /// Returns the memory that stands for the strided array.
    pdlb_arg add_strided(const pdlb_arg& memory, const pdlb_strides& strides);
    void declare_image(const pdlb_arg& arg, ImageLayout layout);
    /// The buffer for memory, scratch or shared data. Memory must not overlap another range if either is written.
    BufferIndex buffer_for(const pdlb_arg& arg);
    /// Likewise for a step that changes the buffer. If it is a kept one, the job updates it.
    BufferIndex target_for(const pdlb_arg& arg);
    Argument argument_for(const pdlb_arg& arg);
    /// Leaves a scratch buffer's final contents for later jobs.
    std::shared_ptr<SharedState> keep(BufferIndex scratch);
    BufferSpec& buffer(BufferIndex index) { return submission.job.buffers[index]; }
    /// The buffer with the type that `arg` gives it. One that a job takes as several types has none of its own.
    BufferSpec as_given(BufferIndex index, const pdlb_arg& arg);

    void add_step(auto step) { blocks_.back().steps.emplace_back(std::move(step)); }
    void add_launch(Launch launch);
    void add_swap(SwapStep swap) { add_step(swaps_.emplace_back(swap)); }
    /// The steps up to `end_loop` become one, and `make_loop` the step that stands for them.
    void begin_loop(std::function<HostStep(Steps pass)> make_loop);
    void end_loop();
    void own(std::shared_ptr<void> object);
    /// Gives `submission` its steps and what the job owns, and completes `accesses`. It may wait for the
    /// program's analysis.
    void seal(runtime::Executor& executor);
    /// Whether submitting it may take long, even if the pool has room.
    bool is_slow_to_submit() const;

    struct SharedUse {
        std::shared_ptr<SharedState> state;
        BufferIndex buffer = 0;
        /// Of a kept buffer: each kernel that is given it, with the parameter's position.
        std::set<std::pair<std::string, std::size_t>> parameters;
    };

    std::shared_ptr<std::vector<std::shared_ptr<void>>> owned;  ///< Null for nothing.
    runtime::Submission submission;
    std::vector<Access> accesses;
    std::vector<SharedUse> shared_used;
    std::vector<std::shared_ptr<SharedState>> kept;
    std::shared_ptr<PackedArrays> packed;            ///< Null if it has no strided array.
    std::vector<std::shared_ptr<JobState>> earlier;  ///< The jobs that it names in `after`.
    bool calls_opencl = false;
    std::exception_ptr error;  ///< Of the first call that failed, and may have left half a step.

private:
    struct Block {
        Steps steps;
        std::function<HostStep(Steps)> make_loop;
    };

    BufferIndex add_buffer(pdlb_type type, std::size_t bytes, Contents contents);
    BufferIndex buffer_for_memory(const pdlb_arg& memory);
    BufferIndex buffer_for_shared(const std::shared_ptr<SharedState>& shared);
    void update_kept(BufferIndex index);
    void order_by_strided_arrays();
    void apply_pixel_types();

    const std::int64_t serial_;
    std::map<BufferIndex, DataType> pixel_types_;
    std::vector<SwapStep> swaps_;
    std::vector<Block> blocks_{1};  // The job's own, then the loops that are open.
};

inline bool is_memory(const pdlb_arg& arg) {
    return arg.kind == PDLB_ARG_IN || arg.kind == PDLB_ARG_OUT || arg.kind == PDLB_ARG_INOUT;
}

}  // namespace pdlb::api

struct pdlb_program {
    std::shared_ptr<const pdlb::ProgramSource> source;
};

struct pdlb_shared {
    std::shared_ptr<pdlb::api::SharedState> state;
};

struct pdlb_job : pdlb::api::JobDraft {};
