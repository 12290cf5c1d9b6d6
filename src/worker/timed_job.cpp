#include "worker/timed_job.hpp"

#include <cstdlib>
#include <new>

#include "device/opencl/copy_pool.hpp"
#include "io/jobfile/job_maker.hpp"
#include "job/profile.hpp"
#include "job/sources.hpp"
#include "support/host_limits.hpp"

namespace pdlb::worker {
namespace {

/// Whether the steps still pass their checks, which refuse a fill, a copy or a swap of a read-only buffer.
bool has_valid_steps(const JobSpec& job) {
    try {
        trace_steps(job);
        return true;
    } catch (const std::exception&) {
        return false;
    }
}

std::shared_ptr<const Source> first_contents(const BufferSpec& buffer) {
    if (const auto* filled = std::get_if<Filled>(&buffer.contents)) return pattern_source(*filled);
    if (const auto* lent = std::get_if<Borrowed>(&buffer.contents)) return lent->source(buffer.bytes);
    return buffer.source();
}

}  // namespace

JobSpec borrowing_job(JobSpec job, runtime::Executor& executor) {
    std::vector<bool> written(job.buffers.size());
    for (const KernelUse& use : trace_steps(job).kernels) {
        for (const auto& [position, buffer] : use.bindings) {
            if (executor.may_write(job.program, use.kernel, position)) written[buffer] = true;
        }
    }
    for (BufferIndex index = 0; index < written.size(); ++index) {
        BufferSpec& buffer = job.buffers[index];
        const bool is_scratch = std::holds_alternative<Filled>(buffer.contents) && !buffer.delivered;
        if (is_scratch || buffer.bytes == 0 || std::holds_alternative<Borrowed>(buffer.contents)) continue;
        buffer.contents = Borrowed{nullptr, true, buffer.delivered};
        if (!buffer.readonly && !buffer.delivered && !written[index]) {
            buffer.readonly = true;
            buffer.readonly = has_valid_steps(job);
        }
        buffer.delivered = false;
    }
    return job;
}

/// A borrowing job with memory of its own.
struct TimedJobs::Loaded {
    Loaded(JobSpec detached, runtime::Executor& executor)
        : original(std::move(detached)), job(borrowing_job(original, executor)) {
        constexpr std::size_t alignment = 128;
        for (BufferIndex index = 0; index < job.buffers.size(); ++index) {
            auto* borrowed = std::get_if<Borrowed>(&job.buffers[index].contents);
            if (borrowed == nullptr) continue;
            void* memory = std::aligned_alloc(alignment, (job.buffers[index].bytes / alignment + 1) * alignment);
            if (memory == nullptr) throw std::bad_alloc();
            arrays.emplace_back(memory, std::free);
            borrowed->data = static_cast<std::byte*>(memory);
            borrowed->foreign = nullptr;
        }
    }

    /// Gives the arrays their first contents: all of them, or else only those that a run delivers.
    void load(bool all) {
        for (BufferIndex index = 0; index < job.buffers.size(); ++index) {
            const BufferSpec& buffer = original.buffers[index];
            const auto* borrowed = std::get_if<Borrowed>(&job.buffers[index].contents);
            if (borrowed != nullptr && (all || buffer.delivered))
                copy_pool.read(*first_contents(buffer), 0, {borrowed->data, buffer.bytes});
        }
    }

    JobSpec original;
    JobSpec job;
    std::vector<std::shared_ptr<void>> arrays;
    device::CopyPool copy_pool{usable_cores()};
};

/// The job then loads each input itself, and delivers only what it publishes, into this process's memory.
void TimedJobs::detach(JobSpec& job) {
    std::erase_if(published_, [](const auto& entry) { return entry.first.expired(); });
    std::map<BufferIndex, std::shared_ptr<const Source>*> products;
    for (BufferIndex index = 0; index < job.buffers.size(); ++index) {
        BufferSpec& buffer = job.buffers[index];
        if (const auto* shared = std::get_if<std::shared_ptr<SharedData>>(&buffer.contents))
            buffer.contents = Contents(buffer.source() ? buffer.source() : published_.at(*shared));
        if (!buffer.publish) continue;
        buffer.delivered = true;
        products[index] = &published_[buffer.publish];
    }
    job.split = nullptr;
    job.deliver = [products](Outputs outputs) {
        for (const auto& [index, kept] : products) *kept = bytes_source({outputs[index].begin(), outputs[index].end()});
    };
}

void TimedJobs::prepare(runtime::Submission& submission, runtime::TimedRun run, runtime::Executor& executor) {
    JobSpec& job = submission.job;
    try {
        detach(job);
        if (run == runtime::TimedRun::loading) return;
        // Until this run is ready, no job is the last: its memory is freed first, and a failure leaves none.
        std::shared_ptr<Loaded> loaded = std::exchange(last_, nullptr);
        if (run == runtime::TimedRun::borrowing) loaded.reset();
        const bool is_new = !loaded;
        if (is_new) loaded = std::make_shared<Loaded>(job, executor);
        loaded->load(is_new);
        job.buffers = loaded->job.buffers;
        submission.owned = last_ = loaded;
    } catch (const std::exception& error) {
        job = io::failing_job(job.name, error.what());
    }
}

}  // namespace pdlb::worker
