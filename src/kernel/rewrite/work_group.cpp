#include "kernel/rewrite/work_group.hpp"

#include <algorithm>

namespace pdlb::kernel {

Extent largest_work_group(const Extent& global, std::size_t max_items) {
    constexpr std::size_t deepest = 64;  // NVIDIA's limit in the third dimension.
    Extent local{.dimensions = global.dimensions};
    std::size_t room = max_items;
    for (std::size_t axis = 0; axis < global.dimensions; ++axis) {
        std::size_t size = axis == 2 ? std::min(room, deepest) : room;
        while (global.sizes.at(axis) % size != 0) --size;
        local.sizes.at(axis) = size;
        room /= size;
    }
    return local;
}

Extent fixed_work_group(const Launch& launch, const KernelSignature& kernel) {
    constexpr std::size_t private_bytes_of_group = std::size_t{512} << 10U;  // A quarter of a small thread's stack.
    if (launch.local.dimensions > 0) return launch.local;
    if (kernel.required_local[0] != 0) return {kernel.required_local, launch.global.dimensions};
    if (!kernel.sees_group) return {};
    const std::size_t items = private_bytes_of_group / std::max<std::size_t>(kernel.private_bytes, 1);
    return largest_work_group(launch.global, std::clamp<std::size_t>(items, 1, 256));
}

}  // namespace pdlb::kernel
