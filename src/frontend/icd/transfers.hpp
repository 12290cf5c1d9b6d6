#pragma once

#include "frontend/icd/ordering.hpp"

// What the commands on buffers share with those on images.

namespace pdlb::icd {

/// Throws unless it is a buffer, or an image, of the queue's context.
_cl_mem& memory_for(const _cl_command_queue& queue, cl_mem handle, bool is_image);
/// Throws unless these bytes are within the buffer.
calls::Place place_in_buffer(const _cl_mem& buffer, std::size_t offset, std::size_t size);
calls::Triple triple_at(const std::size_t* numbers);

void enqueue_transfer(_cl_command_queue& queue, cl_command_type type, _cl_mem& memory, calls::Transfer transfer,
                      cl_bool blocks, const Waits& waits);
/// `transfer.host` counts from the start of the object. Gives the mapped region's address.
void* enqueue_map(_cl_command_queue& queue, _cl_mem& memory, calls::Transfer transfer, cl_bool blocks,
                  cl_map_flags flags, const Waits& waits);

}  // namespace pdlb::icd
