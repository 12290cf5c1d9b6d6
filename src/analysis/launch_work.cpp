#include "analysis/launch_work.hpp"

namespace pdlb::core {

LaunchWork launch_work(const KernelAnalysis& kernel, const Launch& launch) {
    LaunchWork work;
    work.work_items = launch.global.count();
    work.group_size = launch.local.count();
    work.float_ops = double(kernel.features[StaticFeature::float_ops]);
    work.int_ops = double(kernel.features[StaticFeature::int_ops]);
    work.operations = work.busiest_operations = work.float_ops + work.int_ops;
    work.guessed_share = 1;
    return work;
}

}  // namespace pdlb::core
