#include "frontend/train/borrowing_job.hpp"

#include <cstdlib>
#include <new>

#include "job/profile.hpp"
#include "job/sources.hpp"

namespace pdlb::train {
namespace {

/// Whether some kernel may write each buffer.
std::vector<bool> written_buffers(const JobSpec& job, const kernel::ProgramAnalysis* analysis) {
    const JobProfile profile = trace_steps(job);
    std::vector<bool> written(job.buffers.size());
    for (const KernelUse& use : profile.kernels) {
        const kernel::KernelAnalysis* kernel = analysis != nullptr ? analysis->find(use.kernel) : nullptr;
        for (const auto& [position, buffer] : use.bindings) {
            const bool is_known = kernel != nullptr && position < kernel->signature.parameters.size();
            if (!is_known || kernel->signature.parameters[position].may_write) written[buffer] = true;
        }
    }
    return written;
}

/// Whether the steps still pass their checks, which refuse a fill, a copy or a swap of a read-only buffer.
bool is_valid(const JobSpec& job) {
    try {
        trace_steps(job);
        return true;
    } catch (const std::exception&) {
        return false;
    }
}

}  // namespace

JobSpec detached_job(JobSpec job, const FindPublished& find_published) {
    job.deliver = nullptr;
    job.split = nullptr;
    for (BufferSpec& buffer : job.buffers) {
        buffer.publish.reset();
        if (const auto* shared = std::get_if<std::shared_ptr<SharedData>>(&buffer.contents)) {
            std::shared_ptr<const Source> source = (*shared)->source() ? (*shared)->source() : find_published(*shared);
            buffer.contents = std::move(source);
        }
    }
    return job;
}

BorrowingJob::BorrowingJob(JobSpec job, const kernel::ProgramAnalysis* analysis, device::CopyPool& copy_pool)
    : spec_(std::move(job)), copy_pool_(copy_pool) {
    constexpr std::size_t alignment = 128;
    const std::vector<bool> written = written_buffers(spec_, analysis);
    for (BufferIndex index = 0; index < written.size(); ++index) {
        BufferSpec& buffer = spec_.buffers[index];
        std::shared_ptr<const Source> source;
        if (const auto* loaded = std::get_if<std::shared_ptr<const Source>>(&buffer.contents)) source = *loaded;
        if (const auto* filled = std::get_if<Filled>(&buffer.contents); filled != nullptr && buffer.delivered) {
            source = pattern_source(*filled);
        }
        if (!source || buffer.bytes == 0) continue;  // Scratch memory stays on the device.

        auto* memory =
            static_cast<std::byte*>(std::aligned_alloc(alignment, (buffer.bytes / alignment + 1) * alignment));
        if (memory == nullptr) throw std::bad_alloc();
        arrays_.push_back({{memory, std::free}, buffer.bytes, source, buffer.delivered});
        if (!buffer.delivered) copy_pool_.read(*source, 0, {memory, buffer.bytes});
        buffer.contents = Borrowed{memory, true, buffer.delivered};
        if (!buffer.readonly && !buffer.delivered && !written[index]) {
            buffer.readonly = true;
            buffer.readonly = is_valid(spec_);
        }
        buffer.delivered = false;
    }
}

void BorrowingJob::restore() {
    for (const Array& array : arrays_) {
        if (array.overwritten) copy_pool_.read(*array.source, 0, {array.memory.get(), array.bytes});
    }
}

}  // namespace pdlb::train
