#include "api/job_draft.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

#include "pdlb/error.hpp"

namespace pdlb::detail {
namespace {

std::uint64_t next_serial() {
    static std::atomic<std::uint64_t> serials = 0;
    return serials++;
}

}  // namespace

std::optional<core::DataType> data_type_of(ElementType element) {
    using core::Scalar;
    constexpr std::array signed_types{Scalar::i8, Scalar::i16, Scalar::i32, Scalar::i64};
    constexpr std::array unsigned_types{Scalar::u8, Scalar::u16, Scalar::u32, Scalar::u64};
    const auto size_rank = std::size_t(std::countr_zero(element.size));
    switch (element.kind) {
        case ElementType::Kind::signed_integer:
            return core::DataType{signed_types.at(size_rank)};
        case ElementType::Kind::unsigned_integer:
            return core::DataType{unsigned_types.at(size_rank)};
        case ElementType::Kind::floating:
            return core::DataType{element.size == 8 ? Scalar::f64 : element.size == 4 ? Scalar::f32 : Scalar::f16};
        case ElementType::Kind::other:
            break;
    }
    return std::nullopt;
}

JobDraft::JobDraft() : serial(next_serial()) {}

core::BufferIndex JobDraft::add_buffer(ElementType element, std::size_t bytes, core::Contents contents) {
    std::vector<core::BufferSpec>& buffers = submission.job.buffers;
    buffers.push_back({"#" + std::to_string(buffers.size() + 1), data_type_of(element), bytes, std::move(contents)});
    return buffers.size() - 1;
}

core::BufferIndex JobDraft::buffer_for(const Memory& memory) {
    // Only `out` and `inout`, which take writable ranges, lead to a write.
    auto* const start = const_cast<std::byte*>(memory.bytes.data());
    std::vector<core::BufferSpec>& buffers = submission.job.buffers;
    std::optional<core::BufferIndex> same;
    for (core::BufferIndex index = 0; index < buffers.size(); ++index) {
        const auto* other = std::get_if<core::Borrowed>(&buffers[index].contents);
        if (other == nullptr) continue;
        const std::less<> before;
        if (other->data == start && buffers[index].bytes == memory.bytes.size()) {
            same = index;
        } else if (before(start, other->data + buffers[index].bytes) &&
                   before(other->data, start + memory.bytes.size()) && (memory.is_written || other->output)) {
            throw InputError(
                "two ranges of one job overlap without being the same, and one is written: pass the "
                "whole range both times, with an offset for the kernel");
        }
    }
    const core::BufferIndex index =
        same ? *same : add_buffer(memory.element, memory.bytes.size(), core::Borrowed{start});
    core::BufferSpec& buffer = buffers[index];
    auto& borrowed = std::get<core::Borrowed>(buffer.contents);
    // Even after an `out`: that step may write only a part, or stand in a loop that makes no pass.
    borrowed.input = borrowed.input || memory.is_read;
    borrowed.output = borrowed.output || memory.is_written;
    buffer.readonly = !borrowed.output;
    if (buffer.type != data_type_of(memory.element)) buffer.type.reset();
    return index;
}

core::BufferIndex JobDraft::buffer_for(const std::shared_ptr<SharedState>& shared) {
    using Data = std::shared_ptr<core::SharedData>;
    std::vector<core::BufferSpec>& buffers = submission.job.buffers;
    const auto same = std::ranges::find_if(buffers, [&](const core::BufferSpec& buffer) {
        const auto* data = std::get_if<Data>(&buffer.contents);
        return data != nullptr && *data == std::get<Data>(shared->buffer.contents);
    });
    if (same != buffers.end()) return core::BufferIndex(same - buffers.begin());
    if (shared->is_result) results_read.push_back(shared);
    buffers.push_back(shared->buffer);
    return buffers.size() - 1;
}

core::Steps JobDraft::take_steps() {
    std::vector<core::Steps> list = std::exchange(steps, {});
    if (list.size() == 1) return std::move(list.front());
    return [list = std::move(list)](core::StepRunner& runner) {
        for (const core::Steps& step : list) step(runner);
    };
}

}  // namespace pdlb::detail
