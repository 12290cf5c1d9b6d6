#include "device/opencl/fused_launch.hpp"

#include <bit>

#include "kernel/rewrite/work_group.hpp"

namespace pdlb::device {
namespace {

/// What the wrapper is given for the buffer at `position`.
const cl::Buffer& passed_for(const FusedLaunch::Member& member, std::size_t position) {
    const DeviceBuffer& buffer = *member.buffers[std::get<BufferArgument>(member.launch->arguments[position]).buffer];
    return member.fusion->has_offset(position) ? buffer.allocation() : buffer.handle();
}

}  // namespace

bool FusedLaunch::add(const Member& member) {
    const Member& first = members_.front();
    const Launch& one = *first.launch;
    const Launch& other = *member.launch;
    if (member.fusion != first.fusion || one.global != other.global || one.local != other.local ||
        one.offset != other.offset)
        return false;
    for (std::size_t position = 0; position < one.arguments.size(); ++position) {
        const Argument& argument = one.arguments[position];
        if (std::holds_alternative<BufferArgument>(argument) &&
            passed_for(first, position)() != passed_for(member, position)())
            return false;
        const auto* local = std::get_if<LocalArgument>(&argument);
        if (local != nullptr && local->bytes != std::get<LocalArgument>(other.arguments[position]).bytes) return false;
    }
    members_.push_back(member);
    return true;
}

void FusedLaunch::enqueue(const LaneKernel& own, LaneKernel& wrapper, LaneArena& arena,
                          TransferQueue& transfers) const {
    const Member& first = members_.front();
    const kernel::Fusion& fusion = *first.fusion;
    std::vector<std::byte> rows(members_.size() * fusion.row_bytes());
    for (std::span rest(rows); const Member& member : members_) {
        const auto offset_of = [&](BufferIndex buffer) { return member.buffers[buffer]->offset_in_allocation(); };
        fusion.write_row(*member.launch, offset_of, rest);
        rest = rest.subspan(fusion.row_bytes());
    }
    const std::shared_ptr<DeviceBuffer> table = arena.take(std::bit_ceil(rows.size()), true);
    if (!table) throw Refusal("the lane has no room for a table of arguments");
    transfers.upload(MemorySource(rows), rows.size(), *table);

    Launch each = *first.launch;
    each.local = own.work_group_for(each);
    // The driver must not choose, since it might put several jobs into one work-group.
    if (each.local.dimensions == 0) each.local = kernel::largest_work_group(each.global);
    std::vector<const cl::Buffer*> passed;
    for (std::size_t position = 0; position < each.arguments.size(); ++position) {
        auto* argument = std::get_if<BufferArgument>(&each.arguments[position]);
        if (argument == nullptr) continue;
        argument->buffer = passed.size();
        passed.push_back(&passed_for(first, position));
    }
    // A kernel may not read a sub-buffer while it writes to the buffer that this is a part of.
    passed.push_back(&table->allocation());
    const auto buffer_at = [&](BufferIndex buffer) -> const cl::Buffer& { return *passed[buffer]; };
    const Launch fused = fusion.launch_of(each, members_.size(), passed.size() - 1, table->offset_in_allocation());
    wrapper.enqueue(transfers.queue(), fused, buffer_at, nullptr);
}

}  // namespace pdlb::device
