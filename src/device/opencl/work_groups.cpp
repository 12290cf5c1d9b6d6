#include "device/opencl/work_groups.hpp"

#include <pthread.h>

namespace pdlb::device {

Extent choose_cpu_work_group(const Extent& global, unsigned compute_units, std::size_t max_items) {
    constexpr double groups_for_each_unit = 2;
    constexpr double items_worth_a_compile = 4e6;
    constexpr std::size_t least_vectorised = 8;

    const std::size_t width = global.sizes[0];
    const auto leaves_no_unit_idle = [&](std::size_t size) {
        return size <= max_items && global.count() / double(size) >= groups_for_each_unit * compute_units;
    };
    Extent local{.dimensions = global.dimensions};
    for (const std::size_t size : {4, 16, 64, 256}) {
        if (width % size == 0 && leaves_no_unit_idle(size)) local.sizes[0] = size;
    }
    if (local.sizes[0] < least_vectorised && global.count() >= items_worth_a_compile) {
        for (std::size_t size = least_vectorised; size <= 1024; ++size) {
            if (width % size == 0 && leaves_no_unit_idle(size)) local.sizes[0] = size;
        }
    }
    return local;
}

Extent choose_cpu_work_group(const Extent& global, const KernelSignature& kernel, unsigned compute_units,
                             std::size_t max_items) {
    const std::size_t items_on_stack = thread_stack_bytes() / 4 / std::max<std::size_t>(kernel.private_bytes, 1);
    return choose_cpu_work_group(global, compute_units, std::min(max_items, items_on_stack));
}

std::size_t thread_stack_bytes() {
    static const std::size_t bytes = [] {
        std::size_t size = std::size_t{2} << 20U;
        pthread_attr_t defaults;
        if (pthread_getattr_default_np(&defaults) == 0) {
            pthread_attr_getstacksize(&defaults, &size);
            pthread_attr_destroy(&defaults);
        }
        return size;
    }();
    return bytes;
}

}  // namespace pdlb::device
