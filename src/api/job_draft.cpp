#include "api/job_draft.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "api/boundary.hpp"

namespace pdlb::core {
namespace {

constexpr std::size_t max_vector_width = 16;

std::int64_t next_serial() {
    static std::atomic<std::int64_t> serials = 0;
    return ++serials;
}

Argument value_argument(const pdlb_arg& arg) {
    const std::span bytes =
        need_array(static_cast<const std::byte*>(arg.as.pointer), bytes_of(arg.type, arg.count), "a value");
    const std::optional<DataType> type = data_type_of(arg.type);
    if (!type) return BytesArgument{{bytes.begin(), bytes.end()}};
    if (arg.count == 0 || arg.count > max_vector_width)
        throw InputError(fmt::format("a vector cannot have {} components: pass an array as a buffer", arg.count));
    NumberArgument number{{}, DataType{type->scalar, std::uint8_t(arg.count)}, true};
    for (std::size_t at = 0; at < bytes.size(); at += type->size())
        number.values.push_back(decode_scalar(type->scalar, &bytes[at]));
    return number;
}

Steps in_order(std::vector<Steps> steps, std::vector<std::shared_ptr<void>> owned = {}) {
    if (steps.size() == 1 && owned.empty()) return std::move(steps.front());
    return [steps = std::move(steps), owned = std::move(owned)](StepRunner& runner) {
        for (const Steps& step : steps) step(runner);
    };
}

}  // namespace

JobDraft::JobDraft() : serial_(next_serial()) {}

BufferIndex JobDraft::add_buffer(pdlb_type type, std::size_t bytes, Contents contents) {
    std::vector<BufferSpec>& buffers = submission.job.buffers;
    buffers.push_back({"#" + std::to_string(buffers.size() + 1), data_type_of(type), bytes, std::move(contents)});
    return buffers.size() - 1;
}

// A scratch argument holds its buffer's index as its count, and its job's serial.
pdlb_arg JobDraft::add_scratch(pdlb_type type, std::size_t count) {
    return {PDLB_ARG_SCRATCH, type, add_buffer(type, bytes_of(type, count), Filled{}), {.integer = serial_}};
}

BufferIndex JobDraft::buffer_for(const pdlb_arg& arg) {
    if (is_memory(arg)) return buffer_for_memory(arg);
    if (arg.kind == PDLB_ARG_SHARED)
        return buffer_for_shared(need(static_cast<const pdlb_shared*>(arg.as.pointer), "shared data")->state);
    if (arg.kind != PDLB_ARG_SCRATCH) throw InputError("only memory, scratch and shared data are buffers");
    if (arg.as.integer != serial_ || arg.count >= submission.job.buffers.size())
        throw InputError("this scratch buffer is another job's: pass it on with keep");
    return arg.count;
}

Argument JobDraft::argument_for(const pdlb_arg& arg) {
    if (arg.kind < PDLB_ARG_IN || arg.kind > PDLB_ARG_SHARED)
        throw InputError(fmt::format("{} is not a kind of argument: make each with a pdlb_arg_ function", arg.kind));
    switch (arg.kind) {
        case PDLB_ARG_INTEGER:
            return NumberArgument{{Number(arg.as.integer)}};
        case PDLB_ARG_REAL:
            return NumberArgument{{arg.as.real}};
        case PDLB_ARG_VALUE:
            return value_argument(arg);
        case PDLB_ARG_LOCAL:
            return LocalArgument{bytes_of(arg.type, arg.count)};
        default:
            return BufferArgument{buffer_for(arg)};
    }
}

BufferIndex JobDraft::buffer_for_memory(const pdlb_arg& memory) {
    const std::size_t size = bytes_of(memory.type, memory.count);
    const bool is_written = memory.kind != PDLB_ARG_IN;
    // Only `out` and `inout`, which take writable memory, lead to a write.
    std::byte* const start =
        need_array(static_cast<std::byte*>(const_cast<void*>(memory.as.pointer)), size, "memory").data();
    std::vector<BufferSpec>& buffers = submission.job.buffers;
    std::optional<BufferIndex> same;
    for (BufferIndex index = 0; index < buffers.size(); ++index) {
        const auto* other = std::get_if<Borrowed>(&buffers[index].contents);
        if (other == nullptr) continue;
        const std::less<> before;
        if (other->data == start && buffers[index].bytes == size) {
            same = index;
        } else if (before(start, other->data + buffers[index].bytes) && before(other->data, start + size) &&
                   (is_written || other->output)) {
            throw InputError(
                "two ranges of one job overlap without being the same, and one is written: pass the "
                "whole range both times, with an offset for the kernel");
        }
    }
    const BufferIndex index = same ? *same : add_buffer(memory.type, size, Borrowed{start});
    BufferSpec& spec = buffers[index];
    auto& borrowed = std::get<Borrowed>(spec.contents);
    // Even after an `out`: that step may write only a part, or stand in a loop that makes no pass.
    borrowed.input = borrowed.input || memory.kind != PDLB_ARG_OUT;
    borrowed.output = borrowed.output || is_written;
    spec.readonly = !borrowed.output;
    if (spec.type != data_type_of(memory.type)) spec.type.reset();
    return index;
}

BufferIndex JobDraft::buffer_for_shared(const std::shared_ptr<SharedState>& shared) {
    using Data = std::shared_ptr<SharedData>;
    std::vector<BufferSpec>& buffers = submission.job.buffers;
    const auto same = std::ranges::find_if(buffers, [&](const BufferSpec& spec) {
        const auto* data = std::get_if<Data>(&spec.contents);
        return data != nullptr && *data == std::get<Data>(shared->buffer.contents);
    });
    if (same != buffers.end()) return BufferIndex(same - buffers.begin());
    if (shared->is_result) results_read.push_back(shared);
    buffers.push_back(shared->buffer);
    return buffers.size() - 1;
}

void JobDraft::end_loop() {
    if (blocks_.size() == 1) throw InputError("no loop has begun that could end here");
    Block loop = std::move(blocks_.back());
    blocks_.pop_back();
    add_step(loop.make_loop(in_order(std::move(loop.steps))));
}

void JobDraft::seal() {
    if (error) std::rethrow_exception(error);
    if (blocks_.size() > 1) throw InputError(fmt::format("job '{}' has a loop with no end", submission.job.name));
    submission.job.steps = in_order(std::move(blocks_.front().steps), std::move(owned));
}

}  // namespace pdlb::core
