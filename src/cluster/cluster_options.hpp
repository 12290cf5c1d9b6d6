#pragma once

#include <optional>
#include <string>

#include "sharing/method.hpp"

namespace pdlb::core {

/// Beyond those of pdlb-run.
struct ClusterOptions {
    std::string method = "auto";
    SharingOptions sharing;
    std::vector<NodeId> first_nodes;         ///< Where jobs are dealt. Empty for all.
    std::optional<std::size_t> block_bytes;  ///< See `group_pictures`.
    unsigned reserve_percent = 5;
    bool keeps_binding = false;
};

}  // namespace pdlb::core
