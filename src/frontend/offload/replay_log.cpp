#include "frontend/offload/replay_log.hpp"

#include <algorithm>

#include "pdlb/error.hpp"
#include "support/memory_map.hpp"

namespace pdlb::offload {
namespace {

constexpr std::size_t most_logged_bytes = std::size_t{64} << 20U;
constexpr double most_logged_s = 10;
constexpr std::size_t bytes_per_launch = 2048;

/// As the logged jobs found them. Since then, the program may have changed a small variable in it.
std::shared_ptr<SharedData> first_contents_of(const HeldArray& array) {
    if (array.is_exact || array.snapshot) return array.fetched_contents();
    const worker::Block copy = worker::reserve_block(array.memory.size());
    if (!try_to_copy(array.memory, copy.get())) throw Error("memory beside an input has been freed");
    std::ranges::copy(std::as_bytes(std::span(array.near_base)), copy.get() + array.near_base_offset());
    return worker::share_bytes({copy.get(), array.memory.size()}, copy);
}

}  // namespace

void run_to_end(runtime::Executor& executor, JobSpec job) {
    const runtime::JobHandle handle = executor.submit({{.job = std::move(job), .feeds_history = false}}).front();
    if (handle->wait().status != Status::done) throw Error(handle->wait().error);
}

void ReplayLog::propose(const JobSpec& job, std::list<HeldArray>& arrays) {
    proposed_ = {};
    if (std::ranges::none_of(arrays, [](const HeldArray& array) { return array.next != nullptr; })) return;
    proposed_ = {.job = job, .bytes = job.steps.size() * bytes_per_launch};
    for (BufferIndex index = 0; index < job.buffers.size(); ++index) {
        BufferSpec& buffer = proposed_.job.buffers[index];
        if (const auto next = std::exchange(buffer.publish, nullptr))
            proposed_.written.emplace_back(index, &*std::ranges::find(arrays, next, &HeldArray::next));
        const Contents contents = std::exchange(buffer.contents, Filled{});
        if (const auto* shared = std::get_if<std::shared_ptr<SharedData>>(&contents))
            proposed_.read.emplace_back(index, &*std::ranges::find(arrays, *shared, &HeldArray::contents));
        if (const auto* borrowed = std::get_if<Borrowed>(&contents); borrowed != nullptr && borrowed->input) {
            const worker::Block copy = worker::copy_to_block(borrowed->data, buffer.bytes);
            buffer.contents = worker::share_bytes({copy.get(), buffer.bytes}, copy);
            proposed_.bytes += buffer.bytes;
        }
    }
}

void ReplayLog::accept(double seconds) {
    if (proposed_.written.empty()) return;
    bytes_ += proposed_.bytes;
    seconds_ += seconds;
    entries_.push_back(std::exchange(proposed_, {}));
}

bool ReplayLog::is_full() const {
    return bytes_ > most_logged_bytes || seconds_ > most_logged_s;
}

void ReplayLog::replay(runtime::Executor& executor, std::list<HeldArray>& arrays) const {
    for (HeldArray& array : arrays) array.contents = first_contents_of(array);
    for (const Entry& entry : entries_) {
        JobSpec job = entry.job;
        for (const auto& [index, array] : entry.read) job.buffers[index].contents = array->contents;
        for (const auto& [index, array] : entry.written)
            job.buffers[index].publish = array->contents = std::make_shared<SharedData>();
        run_to_end(executor, std::move(job));
    }
}

}  // namespace pdlb::offload
