#pragma once

#include "device/opencl/copy_pool.hpp"
#include "runtime/data_store.hpp"
#include "runtime/dispatcher.hpp"

namespace pdlb::runtime {

struct PartTiming {
    std::size_t device = 0;
    Timing timing;
};

/// A split job's `kernels` and `explored`, from its parts in the order in which they ended. Launches and seconds are
/// summed. The changes and the speedup are those of the last part on `device`, since each device is tuned separately.
/// The times take the name `kernel`, in place of that of the wrapper which the parts launch.
Timing merge_kernel_times(const std::string& kernel, std::span<const PartTiming> parts, std::size_t device);

/// Submits the `count` parts of a job that `Dispatcher::begin_split` has let start, as jobs of their own, and returns.
/// When the last has ended, it delivers and publishes the whole results, and ends the job.
void run_in_parts(const std::shared_ptr<LocalJob>& job, std::size_t count, Dispatcher& dispatcher, DataStore& store,
                  device::CopyPool& copy_pool);

}  // namespace pdlb::runtime
