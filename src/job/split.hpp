#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "job/steps.hpp"

namespace pdlb::inline job {

/// A promise that a job's one launch can be cut along a dimension. The work-items at index i of it write only share i
/// of each buffer that divides, and read only that share and `halo` more on each side. They write no other buffer.
struct Split {
    struct Buffer {
        BufferIndex buffer = 0;
        std::size_t share_bytes = 0;
        std::size_t halo = 0;
    };

    std::optional<std::size_t> dimension;  ///< None for the launch's last.
    std::vector<Buffer> buffers;
    /// Ids of devices that each get a part, whether or not that gains. It is for trying a split out.
    std::vector<std::string> forced_devices;
};

}  // namespace pdlb::inline job
