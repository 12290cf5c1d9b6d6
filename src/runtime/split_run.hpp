#pragma once

#include "device/opencl/copy_pool.hpp"
#include "runtime/data_store.hpp"
#include "runtime/dispatcher.hpp"

namespace pdlb::runtime {

/// Submits the `count` parts of a job that `Dispatcher::begin_split` has let start, as jobs of their own, and returns.
/// When the last has ended, it delivers and publishes the whole results, and ends the job.
void run_in_parts(const std::shared_ptr<LocalJob>& job, std::size_t count, Dispatcher& dispatcher, DataStore& store,
                  device::CopyPool& copy_pool);

}  // namespace pdlb::runtime
