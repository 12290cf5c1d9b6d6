#pragma once

#include <optional>
#include <string>

#include "schedule/sharing/method.hpp"

namespace pdlb::cluster {

/// Beyond those of pdlb-run.
struct ClusterOptions {
    std::string method = "auto";
    schedule::SharingOptions sharing;
    std::vector<schedule::NodeId> first_nodes;  ///< Where jobs are first placed. Empty for all.
    std::optional<std::size_t> block_bytes;     ///< See `group_pictures`.
    unsigned reserve_percent = 5;
    unsigned rank_timeout_s = 60;  ///< Zero for none.
    bool keeps_binding = false;
};

}  // namespace pdlb::cluster
