// The commands on buffers, and maps of any kind.

#include "frontend/icd/transfers.hpp"

#include <bit>

namespace pdlb::icd {
namespace {

using Size = std::size_t;

void check_host_access(const _cl_mem& memory, bool reads, bool writes) {
    const cl_mem_flags forbidding =
        CL_MEM_HOST_NO_ACCESS | (reads ? CL_MEM_HOST_WRITE_ONLY : 0) | (writes ? CL_MEM_HOST_READ_ONLY : 0);
    require((memory.flags & forbidding) == 0, CL_INVALID_OPERATION);
}

/// Of a rectangle that starts at `origin` in memory that begins at `base`.
calls::Layout layout_of(std::uint64_t base, const Size* origin, const calls::Triple& region, Size row_pitch,
                        Size slice_pitch) {
    calls::Layout layout = host_layout_of(CL_MEM_OBJECT_BUFFER, region, nullptr, row_pitch, slice_pitch);
    require(layout.slice_pitch / layout.row_pitch >= region[1] && layout.slice_pitch % layout.row_pitch == 0);
    const auto [x, y, z] = triple_at(origin);
    const auto past_origin = calls::Layout{base, layout.row_pitch, layout.slice_pitch}.end_of({x + 1, y + 1, z + 1});
    require(past_origin.has_value());
    layout.start = *past_origin - 1;
    return layout;
}

calls::Place rectangle_in(const _cl_mem& buffer, const Size* origin, const calls::Triple& region, Size row_pitch,
                          Size slice_pitch) {
    const calls::Layout layout = layout_of(buffer.offset, origin, region, row_pitch, slice_pitch);
    require(layout.end_of(region).value_or(UINT64_MAX) <= buffer.offset + buffer.size);
    return {buffer.id, layout};
}

template <bool is_write, class Pointer>
void transfer_buffer(cl_command_queue handle, cl_mem memory, cl_bool blocks, Size offset, Size size, Pointer host,
                     cl_uint count, const cl_event* events, cl_event* made) {
    _cl_command_queue& queue = _cl_command_queue::at(handle);
    _cl_mem& buffer = memory_for(queue, memory, false);
    require(host != nullptr);
    enqueue_transfer(
        queue, is_write ? CL_COMMAND_WRITE_BUFFER : CL_COMMAND_READ_BUFFER, buffer,
        {is_write, place_in_buffer(buffer, offset, size), {size, 1, 1}, {reinterpret_cast<std::uintptr_t>(host)}},
        blocks, {count, events, made});
}

template <bool is_write, class Pointer>
void transfer_rectangle(cl_command_queue handle, cl_mem memory, cl_bool blocks, const Size* origin,
                        const Size* host_origin, const Size* sizes, Size row_pitch, Size slice_pitch,
                        Size host_row_pitch, Size host_slice_pitch, Pointer host, cl_uint count, const cl_event* events,
                        cl_event* made) {
    _cl_command_queue& queue = _cl_command_queue::at(handle);
    _cl_mem& buffer = memory_for(queue, memory, false);
    require(host != nullptr);
    const calls::Triple region = triple_at(sizes);
    enqueue_transfer(
        queue, is_write ? CL_COMMAND_WRITE_BUFFER_RECT : CL_COMMAND_READ_BUFFER_RECT, buffer,
        {is_write, rectangle_in(buffer, origin, region, row_pitch, slice_pitch), region,
         layout_of(reinterpret_cast<std::uintptr_t>(host), host_origin, region, host_row_pitch, host_slice_pitch)},
        blocks, {count, events, made});
}

/// The rows of each come in rising order, so the two lists are merged.
bool overlap(const calls::Layout& one, const calls::Layout& other, const calls::Triple& region) {
    const auto start_of = [&](const calls::Layout& layout, std::uint64_t row) {
        return layout.start + row / region[1] * layout.slice_pitch + row % region[1] * layout.row_pitch;
    };
    for (std::uint64_t first = 0, second = 0; std::max(first, second) < region[1] * region[2];) {
        const auto [low, high] = std::minmax({start_of(one, first), start_of(other, second)});
        if (high - low < region[0]) return true;
        ++(low == start_of(one, first) ? first : second);
    }
    return false;
}

void enqueue_copy(_cl_command_queue& queue, cl_command_type type, _cl_mem& from, _cl_mem& to, const calls::Copy& copy,
                  const Waits& waits) {
    require(from.id != to.id || !overlap(copy.from.layout, copy.to.layout, copy.region), CL_MEM_COPY_OVERLAP);
    enqueue(queue, {type, copy, {{from.shared_from_this()}, {to.shared_from_this(), true}}}, waits);
}

void copy_buffer(cl_command_queue handle, cl_mem source, cl_mem target, Size from_offset, Size to_offset, Size size,
                 cl_uint count, const cl_event* events, cl_event* made) {
    _cl_command_queue& queue = _cl_command_queue::at(handle);
    _cl_mem& from = memory_for(queue, source, false);
    _cl_mem& to = memory_for(queue, target, false);
    require(size > 0);
    enqueue_copy(queue, CL_COMMAND_COPY_BUFFER, from, to,
                 {place_in_buffer(from, from_offset, size), place_in_buffer(to, to_offset, size), {size, 1, 1}},
                 {count, events, made});
}

void copy_rectangle(cl_command_queue handle, cl_mem source, cl_mem target, const Size* from_origin,
                    const Size* to_origin, const Size* sizes, Size from_row_pitch, Size from_slice_pitch,
                    Size to_row_pitch, Size to_slice_pitch, cl_uint count, const cl_event* events, cl_event* made) {
    _cl_command_queue& queue = _cl_command_queue::at(handle);
    _cl_mem& from = memory_for(queue, source, false);
    _cl_mem& to = memory_for(queue, target, false);
    const calls::Triple region = triple_at(sizes);
    const calls::Copy copy{rectangle_in(from, from_origin, region, from_row_pitch, from_slice_pitch),
                           rectangle_in(to, to_origin, region, to_row_pitch, to_slice_pitch), region};
    const auto &one = copy.from.layout, &other = copy.to.layout;
    require(source != target || one.row_pitch == other.row_pitch || one.slice_pitch == other.slice_pitch);
    enqueue_copy(queue, CL_COMMAND_COPY_BUFFER_RECT, from, to, copy, {count, events, made});
}

void fill_buffer(cl_command_queue handle, cl_mem memory, const void* pattern, Size pattern_size, Size offset, Size size,
                 cl_uint count, const cl_event* events, cl_event* made) {
    constexpr Size longest_pattern = 128;
    _cl_command_queue& queue = _cl_command_queue::at(handle);
    _cl_mem& buffer = memory_for(queue, memory, false);
    require(pattern != nullptr && std::has_single_bit(pattern_size) && pattern_size <= longest_pattern);
    require(offset % pattern_size == 0 && size % pattern_size == 0);
    Order order{
        CL_COMMAND_FILL_BUFFER,
        calls::Fill{
            place_in_buffer(buffer, offset, size), {size, 1, 1}, {static_cast<const char*>(pattern), pattern_size}},
        {{buffer.shared_from_this(), true}}};
    if (size == 0) order.work = calls::Marker{};
    enqueue(queue, std::move(order), {count, events, made});
}

void* map_buffer(cl_command_queue handle, cl_mem memory, cl_bool blocks, cl_map_flags flags, Size offset, Size size,
                 cl_uint count, const cl_event* events, cl_event* made) {
    _cl_command_queue& queue = _cl_command_queue::at(handle);
    _cl_mem& buffer = memory_for(queue, memory, false);
    require(size > 0);
    return enqueue_map(queue, buffer, {false, place_in_buffer(buffer, offset, size), {size, 1, 1}, {offset}}, blocks,
                       flags, {count, events, made});
}

void unmap(cl_command_queue handle, cl_mem given, void* pointer, cl_uint count, const cl_event* events,
           cl_event* made) {
    _cl_command_queue& queue = _cl_command_queue::at(handle);
    _cl_mem& memory = _cl_mem::at(given);
    const auto find = [&] { return std::ranges::find(memory.mappings, pointer, &Mapping::pointer); };
    require(find() != memory.mappings.end());
    Mapping mapping = *find();
    Order order{CL_COMMAND_UNMAP_MEM_OBJECT, calls::Marker{}, {{memory.shared_from_this(), mapping.is_written}}};
    mapping.transfer.is_write = true;
    if (mapping.is_written && !is_coherent(memory)) order.work = mapping.transfer;
    enqueue(queue, std::move(order), {count, events, made});
    if (find() != memory.mappings.end()) memory.mappings.erase(find());
}

void migrate(cl_command_queue handle, cl_uint object_count, const cl_mem* objects, cl_mem_migration_flags flags,
             cl_uint count, const cl_event* events, cl_event* made) {
    _cl_command_queue& queue = _cl_command_queue::at(handle);
    require(object_count > 0 && objects != nullptr);
    require((flags & ~cl_mem_migration_flags{CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED}) ==
            0);
    Order order{CL_COMMAND_MIGRATE_MEM_OBJECTS};
    for (cl_mem object : std::span(objects, object_count))
        order.uses.push_back({_cl_mem::at(object).shared_from_this()});
    enqueue(queue, std::move(order), {count, events, made});
}

}  // namespace

_cl_mem& memory_for(const _cl_command_queue& queue, cl_mem handle, bool is_image) {
    _cl_mem& memory = _cl_mem::at(handle);
    require(memory.image.has_value() == is_image, CL_INVALID_MEM_OBJECT);
    require(memory.context == queue.context, CL_INVALID_CONTEXT);
    return memory;
}

calls::Place place_in_buffer(const _cl_mem& buffer, std::size_t offset, std::size_t size) {
    require(offset <= buffer.size && size <= buffer.size - offset);
    return {buffer.id, {buffer.offset + offset}};
}

calls::Triple triple_at(const std::size_t* numbers) {
    require(numbers != nullptr);
    return {numbers[0], numbers[1], numbers[2]};
}

void enqueue_transfer(_cl_command_queue& queue, cl_command_type type, _cl_mem& memory, calls::Transfer transfer,
                      cl_bool blocks, const Waits& waits) {
    check_host_access(memory, !transfer.is_write, transfer.is_write);
    Order order{type, calls::Marker{}, {{memory.shared_from_this(), transfer.is_write}}, blocks != CL_FALSE};
    if (transfer.region[0] > 0) order.work = std::move(transfer);
    enqueue(queue, std::move(order), waits);
}

void* enqueue_map(_cl_command_queue& queue, _cl_mem& memory, calls::Transfer transfer, cl_bool blocks,
                  cl_map_flags flags, const Waits& waits) {
    const bool invalidates = (flags & CL_MAP_WRITE_INVALIDATE_REGION) != 0;
    require(invalidates ? flags == CL_MAP_WRITE_INVALIDATE_REGION
                        : (flags & ~cl_map_flags{CL_MAP_READ | CL_MAP_WRITE}) == 0);
    check_host_access(memory, (flags & CL_MAP_READ) != 0, invalidates || (flags & CL_MAP_WRITE) != 0);
    std::byte* const pointer = memory.map_base() + transfer.host.start;
    transfer.host.start = reinterpret_cast<std::uintptr_t>(pointer);
    Order order{cl_command_type(memory.image ? CL_COMMAND_MAP_IMAGE : CL_COMMAND_MAP_BUFFER),
                calls::Marker{},
                {{memory.shared_from_this()}},
                blocks != CL_FALSE};
    if (!invalidates && !is_coherent(memory)) order.work = transfer;
    enqueue(queue, std::move(order), waits);
    memory.mappings.push_back({pointer, std::move(transfer), flags != CL_MAP_READ});
    return pointer;
}

void add_transfer_functions(cl_icd_dispatch& table) {
    table.clEnqueueReadBuffer = entry<transfer_buffer<false, void*>>;
    table.clEnqueueWriteBuffer = entry<transfer_buffer<true, const void*>>;
    table.clEnqueueReadBufferRect = entry<transfer_rectangle<false, void*>>;
    table.clEnqueueWriteBufferRect = entry<transfer_rectangle<true, const void*>>;
    table.clEnqueueCopyBuffer = entry<copy_buffer>;
    table.clEnqueueCopyBufferRect = entry<copy_rectangle>;
    table.clEnqueueFillBuffer = entry<fill_buffer>;
    table.clEnqueueMapBuffer = entry<map_buffer>;
    table.clEnqueueUnmapMemObject = entry<unmap>;
    table.clEnqueueMigrateMemObjects = entry<migrate>;
}

}  // namespace pdlb::icd
