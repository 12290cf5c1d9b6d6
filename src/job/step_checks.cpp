#include "job/step_checks.hpp"

#include <fmt/core.h>

#include "job/profile.hpp"
#include "pdlb/error.hpp"

namespace pdlb::inline job {

void StepChecks::count_step() {
    if (++steps_ <= max_steps_in_job) return;
    throw InputError(fmt::format("the job has more than the limit of {} launches and other steps: split it into jobs",
                                 max_steps_in_job));
}

bool StepChecks::launch(const Launch& launch) {
    count_step();
    const auto wrong = [&](const std::string& what) {
        return InputError(fmt::format("kernel '{}': {}", launch.kernel, what));
    };
    if (!job_.program) throw wrong("the job has no program to take it from");
    const std::size_t dimensions = launch.global.dimensions;
    if (dimensions < 1 || dimensions > 3) throw wrong("the global size needs one to three extents");
    for (const auto& [name, extent] : {std::pair{"local size", &launch.local}, std::pair{"offset", &launch.offset}}) {
        if (extent->dimensions == 0 || extent->dimensions == dimensions) continue;
        throw wrong(fmt::format("the global size has {} extents and the {} has {}: give both as many", dimensions, name,
                                extent->dimensions));
    }
    if (launch.global.count() == 0) return false;
    for (std::size_t axis = 0; axis < launch.local.dimensions; ++axis) {
        const std::size_t global = launch.global.sizes.at(axis);
        const std::size_t local = launch.local.sizes.at(axis);
        if (local == 0) throw wrong("the local size has a zero in it: give 1 or more, or leave it out");
        if (global % local == 0) continue;
        throw wrong(
            fmt::format("the local size {1} does not divide the global size {0}: use roundup({0}, {1}) as the "
                        "global size and test the index in the kernel, or leave the local size out",
                        global, local));
    }
    return true;
}

void StepChecks::read(BufferIndex buffer, std::size_t offset, std::size_t size) {
    count_step();
    const BufferSpec& spec = job_.buffers.at(buffer);
    if (offset <= spec.bytes && size <= spec.bytes - offset) return;
    const std::size_t unit = spec.type ? spec.type->size() : 1;
    throw InputError(fmt::format("a step takes {} elements from position {} of buffer '{}', which has only {}",
                                 size / unit, offset / unit, spec.name, spec.bytes / unit));
}

void StepChecks::write(BufferIndex buffer, std::size_t offset, std::size_t size) {
    read(buffer, offset, size);
    const BufferSpec& spec = job_.buffers[buffer];
    if (spec.readonly) throw InputError(fmt::format("a step changes buffer '{}', which is read-only", spec.name));
}

void StepChecks::copy(BufferIndex from, std::size_t from_offset, BufferIndex to, std::size_t to_offset,
                      std::size_t size) {
    read(from, from_offset, size);
    write(to, to_offset, size);
    if (from == to && from_offset < to_offset + size && to_offset < from_offset + size) {
        throw InputError(fmt::format("a step copies part of buffer '{}' onto itself: copy through a second buffer",
                                     job_.buffers[from].name));
    }
}

void StepChecks::swap(BufferIndex first, BufferIndex second) {
    const BufferSpec& one = job_.buffers.at(first);
    const BufferSpec& other = job_.buffers.at(second);
    if (one.bytes != other.bytes || one.type != other.type) {
        throw InputError(fmt::format("buffers '{}' and '{}' cannot be swapped: give them the same type and size",
                                     one.name, other.name));
    }
    write(first, 0, one.bytes);
    write(second, 0, other.bytes);
}

}  // namespace pdlb::inline job
