#include "worker/lineage.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "device/opencl/host_block.hpp"
#include "worker/remote_steps.hpp"

namespace pdlb::worker {
namespace {

constexpr std::size_t most_depth = 256;
constexpr double most_seconds = 10;
constexpr std::size_t most_held_bytes = std::size_t{256} << 20U;
/// To copy less takes no longer than to log the job.
constexpr std::size_t least_kept_bytes = std::size_t{64} << 10U;

/// Atomics take effect in any order, and `printf` would print again. Includes that are not in the text may have either.
bool can_be_repeated(const JobSpec& job) {
    if (has_host_steps(job) || job.split) return false;
    const auto is_named = [&](const char* name) { return job.program->text.find(name) != std::string::npos; };
    return !job.program || (job.program->search_folders.empty() &&
                            std::ranges::none_of(std::array{"atom_", "atomic", "printf"}, is_named));
}

}  // namespace

Block reserve_block(std::size_t size) {
    using device::huge_page_bytes;
    Block block(new std::byte[size]);
    void* start = block.get();
    if (std::align(huge_page_bytes, huge_page_bytes, start, size) != nullptr)
        madvise(start, size - size % huge_page_bytes, MADV_HUGEPAGE);
    return block;
}

Block copy_to_block(const std::byte* start, std::size_t size) {
    Block block = reserve_block(size);
    std::copy_n(start, size, block.get());
    return block;
}

std::shared_ptr<SharedData> share_bytes(std::span<const std::byte> bytes, const Block& owner) {
    return std::make_shared<SharedData>(std::make_shared<MemorySource>(bytes, owner));
}

JobSpec Lineage::replay_job() const {
    JobSpec again = job;
    for (BufferIndex index = 0; index < inputs.size(); ++index) {
        const Block& first = inputs[index].copy->bytes;
        if (!first) continue;
        again.buffers[index].contents = share_bytes({first.get(), again.buffers[index].bytes}, first);
    }
    for (const auto& [index, copy] : outputs) again.buffers[index].publish = std::make_shared<SharedData>();
    return again;
}

std::size_t lent_bytes_of(const JobSpec& job) {
    std::size_t bytes = 0;
    for (const BufferSpec& buffer : job.buffers)
        bytes += std::holds_alternative<Borrowed>(buffer.contents) ? buffer.bytes : 0;
    return bytes;
}

std::shared_ptr<Lineage> plan_lineage(const JobSpec& job, std::vector<DataVersion> read, const LineageBytes& held) {
    Lineage lineage;
    std::size_t all_bytes = 0;
    std::size_t kept_bytes = 0;
    std::size_t new_bytes = lent_bytes_of(job);
    for (BufferIndex index = 0; index < read.size(); ++index) {
        const BufferSpec& buffer = job.buffers[index];
        const DataVersion& input = read[index];
        all_bytes += buffer.bytes;
        kept_bytes += buffer.publish ? buffer.bytes : 0;
        if (input.lacks_copy()) {
            lineage.depth = std::max(lineage.depth, input.lineage->depth);
            lineage.seconds = std::max(lineage.seconds, input.lineage->seconds);
        } else if (input.place.id != 0) {
            // The caller's shared memory must be copied. A kept buffer's copy exists, and is only held for longer.
            if (buffer.source() && buffer.bytes > most_held_bytes) return nullptr;
            new_bytes += input.copy->is_charged ? 0 : buffer.bytes;
        }
    }
    const bool pays = kept_bytes >= least_kept_bytes && lent_bytes_of(job) <= kept_bytes / 4;
    const bool is_within_limits = ++lineage.depth <= most_depth && lineage.seconds <= most_seconds &&
                                  *held + new_bytes <= std::max(most_held_bytes, 2 * all_bytes);
    if (!pays || !is_within_limits || !can_be_repeated(job)) return nullptr;

    for (const DataVersion& input : read) input.copy->is_charged = input.copy->is_charged || !input.lacks_copy();
    *held += new_bytes;
    lineage.charge = {nullptr, [held, new_bytes](void*) { *held -= new_bytes; }};
    lineage.job = job;
    lineage.inputs = std::move(read);
    return std::make_shared<Lineage>(std::move(lineage));
}

}  // namespace pdlb::worker
