#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <climits>

#include "frontend/api/boundary.hpp"
#include "frontend/api/handle.hpp"
#include "frontend/api/job_draft.hpp"
#include "frontend/api/struct_types.hpp"

using namespace pdlb;
using namespace pdlb::api;
using pdlb::InputError;

namespace {

/// An entry point that adds to a job. The first error stays with the job.
template <class Edit>
int editing(pdlb_job* job, const Edit& edit) {
    return guarded([&] {
        if (need(job, "job")->error) std::rethrow_exception(job->error);
        try {
            edit();
        } catch (...) {
            job->error = std::current_exception();
            throw;
        }
    });
}

/// Surrounds host code: its memory comes from the device first, since it may write only a part, and what it writes goes
/// there afterwards.
class HostAccess {
public:
    HostAccess(JobDraft& draft, const pdlb_arg* memory, std::size_t count) {
        for (const pdlb_arg& arg : need_array(memory, count, "memory")) {
            if (!is_memory(arg)) throw InputError("host code can only name the caller's memory: in, out or inout");
            const BufferIndex index = draft.buffer_for(arg);
            auto& borrowed = std::get<Borrowed>(draft.buffer(index).contents);
            borrowed.input = true;
            uses_.push_back({index,
                             {borrowed.data, draft.buffer(index).bytes},
                             arg.kind,
                             draft.packed ? draft.packed->find(borrowed.data) : nullptr});
        }
    }

    void run(StepRunner& runner, const std::function<void()>& code) const {
        for (const Use& use : uses_) runner.read(use.buffer, 0, use.bytes);
        runner.call([&](const NativeHandles&) {
            for (const Use& use : uses_) {
                if (use.copy != nullptr && use.copy->is_written) use.copy->array.scatter(use.bytes.data());
            }
            code();
            for (const Use& use : uses_) {
                if (use.copy != nullptr && use.kind != PDLB_ARG_IN) use.copy->array.gather(use.bytes.data());
            }
        });
        for (const Use& use : uses_) {
            if (use.kind != PDLB_ARG_IN) runner.write(use.buffer, 0, use.bytes);
        }
    }

private:
    struct Use {
        BufferIndex buffer;
        std::span<std::byte> bytes;
        std::int32_t kind;
        const PackedArrays::Copy* copy;  // Null unless the code knows the bytes as a strided array.
    };
    std::vector<Use> uses_;
};

Extent extent_of(const std::size_t* sizes, std::size_t dimensions) {
    Extent extent{.dimensions = dimensions};
    std::copy_n(sizes, dimensions, extent.sizes.begin());
    return extent;
}

/// All zeros mean that it is not given.
Extent optional_extent_of(const std::size_t* sizes, std::size_t dimensions) {
    const bool is_given = std::any_of(sizes, sizes + dimensions, [](std::size_t size) { return size != 0; });
    return extent_of(sizes, is_given ? dimensions : 0);
}

BufferIndex buffer_to_swap(JobDraft& draft, const pdlb_arg* arg) {
    const BufferIndex index = draft.target_for(*need(arg, "a buffer"));
    if (arg->kind != PDLB_ARG_SCRATCH && !draft.buffer(index).publish)
        throw InputError("a job can only swap scratch and kept buffers: copy the data to one");
    return index;
}

/// The bytes that a buffer is filled with: one number, or a vector's components.
std::vector<std::byte> fill_pattern(const BufferSpec& buffer, const Argument& given) {
    const auto* number = std::get_if<NumberArgument>(&given);
    if (number == nullptr) throw InputError("a buffer is filled with a number");
    const std::vector<Number>& values = number->values;
    if (!buffer.type) {
        if (values != std::vector<Number>{0}) throw InputError("a buffer of structs can only be filled with 0");
        return {std::byte{0}};
    }
    const std::size_t size = buffer.type->size();
    if (!std::has_single_bit(values.size()) || buffer.bytes % (values.size() * size) != 0)
        throw InputError("a buffer is filled with one number, or with a vector of 2, 4, 8 or 16 that divides it");
    std::vector<std::byte> pattern(values.size() * size);
    for (std::size_t index = 0; index < values.size(); ++index)
        encode_scalar(values[index], buffer.type->scalar, &pattern[index * size]);
    return pattern;
}

std::shared_ptr<SharedState> shared_state(pdlb_type type, std::size_t bytes) {
    return std::make_shared<SharedState>(SharedState{
        {.name = "shared", .type = data_type_of(type), .bytes = bytes, .readonly = true, .layout = layout_of(type)}});
}

}  // namespace

int pdlb_shared_create(pdlb_type type, const void* data, size_t count, pdlb_release_fn* release, void* owner,
                       pdlb_shared** shared) {
    return guarded([&] {
        const std::shared_ptr<void> adopted = adopt_object(release, owner);
        return creating(shared, [&] {
            const std::span bytes = need_array(static_cast<const std::byte*>(data), bytes_of(type, count), "data");
            auto state = shared_state(type, bytes.size());
            state->range = range_of(bytes);
            state->contents = std::make_shared<SharedData>(std::make_shared<MemorySource>(bytes, adopted));
            return new pdlb_shared{std::move(state)};
        });
    });
}

int pdlb_shared_create_strided(pdlb_type type, const void* data, size_t count, const pdlb_strides* strides,
                               pdlb_release_fn* release, void* owner, pdlb_shared** shared) {
    return guarded([&] {
        const std::shared_ptr<void> adopted = adopt_object(release, owner);
        return creating(shared, [&] {
            auto state = shared_state(type, bytes_of(type, count));
            state->range = state->strided.emplace(data, state->buffer.bytes, *need(strides, "strides")).hull();
            state->owner = adopted;
            state->contents = std::make_shared<SharedData>(packed_source(*state->strided));
            return new pdlb_shared{std::move(state)};
        });
    });
}

void pdlb_shared_destroy(pdlb_shared* shared) {
    if (!is_forked_child()) delete shared;
}

int pdlb_job_create(const pdlb_program* program, pdlb_job** job) {
    return creating(job, [&] {
        auto* made = new pdlb_job;
        if (program != nullptr) made->submission.job.program = program->source;
        return made;
    });
}

void pdlb_job_destroy(pdlb_job* job) {
    if (!is_forked_child()) delete job;
}

int pdlb_job_name(pdlb_job* job, const char* name) {
    return editing(job, [&] { job->submission.job.name = need(name, "name"); });
}

int pdlb_job_device(pdlb_job* job, const char* selector) {
    return editing(job, [&] { job->submission.job.device = need(selector, "selector"); });
}

int pdlb_job_timeout(pdlb_job* job, double seconds) {
    return editing(job, [&] {
        if (!(seconds > 0)) throw InputError(fmt::format("a timeout must be more than 0 seconds, not {}", seconds));
        job->submission.job.timeout_s = seconds;
    });
}

int pdlb_job_after(pdlb_job* job, const pdlb_handle* earlier) {
    return editing(job, [&] {
        job->submission.after.push_back(need(earlier, "earlier")->state->submitted);
        job->earlier.push_back(earlier->state);
    });
}

int pdlb_job_own(pdlb_job* job, pdlb_release_fn* release, void* object) {
    return guarded([&] {
        const std::shared_ptr<void> adopted = adopt_object(release, object);
        return editing(job, [&] { job->own(adopted); });
    });
}

int pdlb_job_scratch(pdlb_job* job, pdlb_type type, size_t count, pdlb_arg* scratch) {
    return editing(job, [&] { *need(scratch, "scratch") = job->add_scratch(type, count); });
}

int pdlb_job_keep(pdlb_job* job, const pdlb_arg* scratch, pdlb_shared** kept) {
    if (kept != nullptr) *kept = nullptr;
    return editing(job, [&] {
        need(kept, "kept");
        if (need(scratch, "a buffer")->kind != PDLB_ARG_SCRATCH)
            throw InputError("a job can only keep scratch buffers: copy the data to one");
        *kept = new pdlb_shared{job->keep(job->buffer_for(*scratch))};
    });
}

int pdlb_job_strided(pdlb_job* job, const pdlb_arg* memory, const pdlb_strides* strides, pdlb_arg* packed) {
    return editing(
        job, [&] { *need(packed, "packed") = job->add_strided(*need(memory, "memory"), *need(strides, "strides")); });
}

int pdlb_job_image(pdlb_job* job, const pdlb_arg* buffer, size_t width, size_t height, int flags) {
    return editing(job, [&] {
        if ((flags & ~PDLB_IMAGE_INTEGER) != 0)
            throw InputError(fmt::format("an image cannot have the flags {}", flags));
        job->declare_image(*need(buffer, "buffer"), {width, height, flags != 0});
    });
}

int pdlb_job_launch(pdlb_job* job, const char* kernel, const pdlb_range* range, const pdlb_arg* args, size_t count) {
    return editing(job, [&] {
        const std::size_t dimensions = need(range, "range")->dimensions;
        if (dimensions < 1 || dimensions > 3)
            throw InputError(fmt::format("a range has one to three dimensions, not {}", dimensions));
        Launch launch{need(kernel, "kernel"), extent_of(range->global, dimensions),
                      optional_extent_of(range->local, dimensions), optional_extent_of(range->offset, dimensions)};
        launch.arguments.reserve(count);
        try {
            for (const pdlb_arg& arg : need_array(args, count, "args"))
                launch.arguments.push_back(job->argument_for(arg));
        } catch (const InputError& error) {
            throw InputError(
                fmt::format("kernel '{}', argument {}: {}", kernel, launch.arguments.size() + 1, error.what()));
        }
        if (job->submission.job.name.empty()) job->submission.job.name = kernel;
        job->add_launch(std::move(launch));
    });
}

int pdlb_job_fill(pdlb_job* job, const pdlb_arg* buffer, const pdlb_arg* number) {
    return editing(job, [&] {
        const Argument given = job->argument_for(*need(number, "number"));
        const BufferIndex index = job->target_for(*need(buffer, "buffer"));
        const BufferSpec spec = job->as_given(index, *buffer);
        job->add_step(FillStep{index, 0, spec.bytes, fill_pattern(spec, given)});
    });
}

int pdlb_job_copy(pdlb_job* job, const pdlb_arg* from, const pdlb_arg* to) {
    return editing(job, [&] {
        const BufferIndex source = job->buffer_for(*need(from, "from"));
        const BufferIndex target = job->target_for(*need(to, "to"));
        const BufferSpec one = job->as_given(source, *from);
        const BufferSpec other = job->as_given(target, *to);
        const bool are_other_structs =
            one.layout != nullptr && other.layout != nullptr && one.layout->size != other.layout->size;
        if (one.bytes != other.bytes || (one.type && other.type && one.type != other.type) || are_other_structs)
            throw InputError("a buffer can only be copied to one of the same type and size");
        job->add_step(CopyStep{source, 0, target, 0, one.bytes});
    });
}

// Not for the caller's memory, which a CPU uses in place: at the end, each would be copied over the other.
int pdlb_job_swap(pdlb_job* job, const pdlb_arg* first, const pdlb_arg* second) {
    return editing(job, [&] { job->add_swap({buffer_to_swap(*job, first), buffer_to_swap(*job, second)}); });
}

int pdlb_job_split(pdlb_job* job, size_t dimension, const pdlb_arg* buffer, size_t share, size_t halo) {
    return editing(job, [&] {
        std::shared_ptr<const Split>& promised = job->submission.job.split;
        Split split = promised ? *promised : Split{dimension};
        if (split.dimension != dimension) throw InputError("a job splits along only one dimension");
        const BufferIndex index = job->buffer_for(*need(buffer, "buffer"));
        const std::optional<DataType> type = job->buffer(index).type;
        split.buffers.push_back({index, count_bytes(share, type ? type->size() : 1), halo});
        promised = std::make_shared<Split>(std::move(split));
    });
}

int pdlb_job_host(pdlb_job* job, pdlb_host_fn* code, void* user, const pdlb_arg* memory, size_t count) {
    return editing(job, [&] {
        need(code, "code");
        job->add_step([=, access = HostAccess(*job, memory, count)](StepRunner& runner) {
            access.run(runner, [&] { run_host_code(0, [&] { return code(user); }); });
        });
    });
}

int pdlb_job_opencl(pdlb_job* job, pdlb_opencl_fn* code, void* user, const pdlb_arg* buffers, size_t count) {
    return editing(job, [&] {
        need(code, "code");
        job->calls_opencl = true;
        std::vector<BufferIndex> indices;
        for (const pdlb_arg& buffer : need_array(buffers, count, "buffers")) indices.push_back(job->target_for(buffer));
        job->add_step([=](StepRunner& runner) {
            runner.call([&](const NativeHandles& handles) {
                std::vector<void*> memory;
                memory.reserve(indices.size());
                for (const BufferIndex index : indices) memory.push_back(handles.buffers[index]);
                const pdlb_opencl opencl{handles.context, handles.device, handles.queue, memory.data(), memory.size()};
                run_host_code(0, [&] { return code(user, &opencl); });
            });
        });
    });
}

int pdlb_job_begin_while(pdlb_job* job, pdlb_condition_fn* condition, void* user, size_t max_passes,
                         const pdlb_arg* memory, size_t count) {
    return editing(job, [&] {
        need(condition, "condition");
        job->begin_loop([=, access = HostAccess(*job, memory, count)](Steps pass) -> HostStep {
            return [=, pass = std::move(pass)](StepRunner& runner) {
                for (std::size_t passes = 0;; ++passes) {
                    bool goes_on = passes < std::min(max_passes, guessed_passes);  // The result while tracing.
                    access.run(runner, [&] { goes_on = run_host_code(INT_MAX, [&] { return condition(user); }) > 0; });
                    if (!goes_on) return;
                    if (passes == max_passes)
                        throw pdlb::Error(fmt::format("a loop has not ended after {} passes", max_passes));
                    run_steps(pass, runner);
                }
            };
        });
    });
}

int pdlb_job_end_while(pdlb_job* job) {
    return editing(job, [&] { job->end_loop(); });
}
