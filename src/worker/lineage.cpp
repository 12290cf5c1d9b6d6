#include "worker/lineage.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "worker/remote_steps.hpp"

namespace pdlb::worker {
namespace {

constexpr Lineage::Cost most_cost{.jobs = 256, .bytes = std::size_t{256} << 20U, .seconds = 10};
/// To copy less takes no longer than to log the job.
constexpr std::size_t least_kept_bytes = std::size_t{64} << 10U;

/// Atomics take effect in any order. A program whose includes are not in its text may have some.
bool gives_the_same_bytes_again(const JobSpec& job) {
    if (has_host_steps(job) || job.split) return false;
    return !job.program ||
           (job.program->search_folders.empty() && job.program->text.find("atom_") == std::string::npos &&
            job.program->text.find("atomic") == std::string::npos);
}

}  // namespace

Block reserve_block(std::size_t size) {
    constexpr std::size_t huge_page = std::size_t{2} << 20U;
    Block block(new std::byte[size]);
    void* start = block.get();
    if (std::align(huge_page, huge_page, start, size) != nullptr)
        madvise(start, size - size % huge_page, MADV_HUGEPAGE);
    return block;
}

Block copy_to_block(const std::byte* start, std::size_t size) {
    Block block = reserve_block(size);
    std::copy_n(start, size, block.get());
    return block;
}

bool DataVersion::lacks_copy() const {
    return lineage && !lineage->is_replayed;
}

JobSpec Lineage::replay_job() {
    JobSpec again = job;
    for (BufferIndex index = 0; index < inputs.size(); ++index) {
        const Block& first = inputs[index].copy->bytes;
        if (!first) continue;
        const std::span bytes(first.get(), again.buffers[index].bytes);
        again.buffers[index].contents = std::make_shared<SharedData>(std::make_shared<MemorySource>(bytes, first));
    }
    for (const auto& [index, copy] : outputs) {
        const std::size_t size = job.buffers[index].bytes;
        if (!copy->bytes) copy->bytes = reserve_block(size);
        again.steps.emplace_back(CopyStep{index, 0, again.buffers.size(), 0, size});
        again.buffers.push_back({"kept", std::nullopt, size, Borrowed{.data = copy->bytes.get(), .output = true}});
    }
    return again;
}

std::optional<Lineage::Cost> cost_of_lineage(const JobSpec& job, std::span<const DataVersion> read) {
    std::size_t kept_bytes = 0;
    std::size_t lent_bytes = 0;
    for (const BufferSpec& buffer : job.buffers) {
        if (buffer.publish) kept_bytes += buffer.bytes;
        if (std::holds_alternative<Borrowed>(buffer.contents)) lent_bytes += buffer.bytes;
    }
    if (kept_bytes < least_kept_bytes || lent_bytes > kept_bytes / 4 || !gives_the_same_bytes_again(job))
        return std::nullopt;

    Lineage::Cost before;
    std::size_t new_bytes = lent_bytes;
    for (BufferIndex index = 0; index < read.size(); ++index) {
        const DataVersion& input = read[index];
        const std::size_t size = job.buffers[index].bytes;
        if (input.lacks_copy()) {
            const Lineage::Cost& cost = input.lineage->cost;
            before = {std::max(before.jobs, cost.jobs), std::max(before.bytes, cost.bytes),
                      std::max(before.seconds, cost.seconds)};
        } else if (input.place.id != 0) {
            // The caller's shared memory must be copied. A kept buffer's copy exists, and is only held for longer.
            if (job.buffers[index].source() && size > most_cost.bytes) return std::nullopt;
            const bool is_replaced = job.buffers[index].publish != nullptr;
            if (!is_replaced && !std::exchange(input.copy->is_counted, true)) new_bytes += size;
        }
    }
    const Lineage::Cost cost{before.jobs + 1, before.bytes + new_bytes, before.seconds};
    if (cost.jobs > most_cost.jobs || cost.bytes > most_cost.bytes || cost.seconds > most_cost.seconds)
        return std::nullopt;
    return cost;
}

}  // namespace pdlb::worker
