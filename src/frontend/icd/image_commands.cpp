// The commands on images.

#include "frontend/icd/transfers.hpp"

namespace pdlb::icd {
namespace {

calls::Place place_in_image(const _cl_mem& image, const std::size_t* given_origin, const calls::Triple& region) {
    const calls::Triple origin = triple_at(given_origin);
    for (std::size_t axis = 0; axis < 3; ++axis) {
        const std::uint64_t extent = image.image->size.at(axis);
        require(region.at(axis) > 0 && region.at(axis) <= extent && origin.at(axis) <= extent - region.at(axis));
    }
    return {.memory = image.id, .origin = origin};
}

template <bool is_write, class Pointer>
void transfer_image(cl_command_queue handle, cl_mem memory, cl_bool blocks, const std::size_t* origin,
                    const std::size_t* sizes, std::size_t row_pitch, std::size_t slice_pitch, Pointer host,
                    cl_uint count, const cl_event* events, cl_event* made) {
    _cl_command_queue& queue = _cl_command_queue::at(handle);
    _cl_mem& image = memory_for(queue, memory, true);
    require(host != nullptr);
    const calls::Triple region = triple_at(sizes);
    const calls::Place place = place_in_image(image, origin, region);
    const calls::Triple bytes{region[0] * image.image->pixel_bytes, region[1], region[2]};
    enqueue_transfer(queue, is_write ? CL_COMMAND_WRITE_IMAGE : CL_COMMAND_READ_IMAGE, image,
                     {is_write, place, region, host_layout_of(image.type, bytes, host, row_pitch, slice_pitch)}, blocks,
                     {count, events, made});
}

void copy_image(cl_command_queue handle, cl_mem source, cl_mem target, const std::size_t* from_origin,
                const std::size_t* to_origin, const std::size_t* sizes, cl_uint count, const cl_event* events,
                cl_event* made) {
    _cl_command_queue& queue = _cl_command_queue::at(handle);
    _cl_mem& from = memory_for(queue, source, true);
    _cl_mem& to = memory_for(queue, target, true);
    require(value_info(from.image->format) == value_info(to.image->format), CL_IMAGE_FORMAT_MISMATCH);
    const calls::Triple region = triple_at(sizes);
    const calls::Copy copy{place_in_image(from, from_origin, region), place_in_image(to, to_origin, region), region};
    const auto meets = [&](std::size_t axis) {
        const auto [low, high] = std::minmax(copy.from.origin.at(axis), copy.to.origin.at(axis));
        return high - low < region.at(axis);
    };
    require(source != target || !(meets(0) && meets(1) && meets(2)), CL_MEM_COPY_OVERLAP);
    enqueue(queue, {CL_COMMAND_COPY_IMAGE, copy, {{from.shared_from_this()}, {to.shared_from_this(), true}}},
            {count, events, made});
}

void copy_with_buffer(cl_command_queue handle, bool is_to_image, cl_mem given_image, const std::size_t* origin,
                      const std::size_t* sizes, cl_mem given_buffer, std::size_t offset, const Waits& waits) {
    _cl_command_queue& queue = _cl_command_queue::at(handle);
    _cl_mem& image = memory_for(queue, given_image, true);
    _cl_mem& buffer = memory_for(queue, given_buffer, false);
    require(image.parent.get() != &buffer, CL_INVALID_MEM_OBJECT);
    const calls::Triple region = triple_at(sizes);
    calls::Copy copy{place_in_image(image, origin, region), {}, region};
    copy.to = place_in_buffer(buffer, offset, region[0] * region[1] * region[2] * image.image->pixel_bytes);
    if (is_to_image) std::swap(copy.from, copy.to);
    enqueue(queue,
            {cl_command_type(is_to_image ? CL_COMMAND_COPY_BUFFER_TO_IMAGE : CL_COMMAND_COPY_IMAGE_TO_BUFFER),
             copy,
             {{image.shared_from_this(), is_to_image}, {buffer.shared_from_this(), !is_to_image}}},
            waits);
}

void copy_to_buffer(cl_command_queue queue, cl_mem image, cl_mem buffer, const std::size_t* origin,
                    const std::size_t* sizes, std::size_t offset, cl_uint count, const cl_event* events,
                    cl_event* made) {
    copy_with_buffer(queue, false, image, origin, sizes, buffer, offset, {count, events, made});
}

void copy_from_buffer(cl_command_queue queue, cl_mem buffer, cl_mem image, std::size_t offset,
                      const std::size_t* origin, const std::size_t* sizes, cl_uint count, const cl_event* events,
                      cl_event* made) {
    copy_with_buffer(queue, true, image, origin, sizes, buffer, offset, {count, events, made});
}

void fill_image(cl_command_queue handle, cl_mem memory, const void* colour, const std::size_t* origin,
                const std::size_t* sizes, cl_uint count, const cl_event* events, cl_event* made) {
    _cl_command_queue& queue = _cl_command_queue::at(handle);
    _cl_mem& image = memory_for(queue, memory, true);
    require(colour != nullptr);
    const calls::Triple region = triple_at(sizes);
    const bool is_depth = image.image->format.image_channel_order == CL_DEPTH;
    std::string pattern(static_cast<const char*>(colour), is_depth ? sizeof(cl_float) : sizeof(cl_float4));
    pattern.resize(sizeof(cl_float4));
    enqueue(queue,
            {CL_COMMAND_FILL_IMAGE,
             calls::Fill{place_in_image(image, origin, region), region, pattern},
             {{image.shared_from_this(), true}}},
            {count, events, made});
}

void* map_image(cl_command_queue handle, cl_mem memory, cl_bool blocks, cl_map_flags flags, const std::size_t* origin,
                const std::size_t* sizes, std::size_t* row_pitch, std::size_t* slice_pitch, cl_uint count,
                const cl_event* events, cl_event* made) {
    _cl_command_queue& queue = _cl_command_queue::at(handle);
    _cl_mem& image = memory_for(queue, memory, true);
    require(row_pitch != nullptr && (slice_pitch != nullptr || slice_pitch_of(image) == 0));
    const calls::Triple region = triple_at(sizes);
    const calls::Place place = place_in_image(image, origin, region);
    calls::Layout host = image.image->host;
    host.start = origin[0] * image.image->pixel_bytes + origin[1] * host.row_pitch + origin[2] * host.slice_pitch;
    *row_pitch = host.row_pitch;
    if (slice_pitch != nullptr) *slice_pitch = slice_pitch_of(image);
    return enqueue_map(queue, image, {false, place, region, host}, blocks, flags, {count, events, made});
}

}  // namespace

void add_image_command_functions(cl_icd_dispatch& table) {
    table.clEnqueueReadImage = entry<transfer_image<false, void*>>;
    table.clEnqueueWriteImage = entry<transfer_image<true, const void*>>;
    table.clEnqueueCopyImage = entry<copy_image>;
    table.clEnqueueCopyImageToBuffer = entry<copy_to_buffer>;
    table.clEnqueueCopyBufferToImage = entry<copy_from_buffer>;
    table.clEnqueueFillImage = entry<fill_image>;
    table.clEnqueueMapImage = entry<map_image>;
}

}  // namespace pdlb::icd
