#pragma once

#include "opencl/copy_crew.hpp"
#include "pool/data_store.hpp"
#include "pool/dispatcher.hpp"

namespace pdlb::core {

/// Submits the `count` parts of a job that `Dispatcher::begin_split` has let start, as jobs of their own, and returns.
/// When the last has ended, it delivers and publishes the whole results, and ends the job.
void run_in_parts(const std::shared_ptr<Ticket>& ticket, std::size_t count, Dispatcher& dispatcher, DataStore& store,
                  CopyCrew& crew);

}  // namespace pdlb::core
