#pragma once

#include "frontend/cluster/cluster_options.hpp"
#include "frontend/run/run_options.hpp"

namespace pdlb::cluster {

/// One rank's part in all that pdlb-cluster does with a job file. Takes over the process's signals, and returns the
/// exit status, which is the same on all ranks. Rank 0 tells the user of whatever is wrong with the call.
int run_on_cluster(run::RunOptions options, const ClusterOptions& cluster);
/// Rank 0 prints each rank's share of its host.
int list_cluster_devices(const run::RunOptions& options, const ClusterOptions& cluster);

}  // namespace pdlb::cluster
