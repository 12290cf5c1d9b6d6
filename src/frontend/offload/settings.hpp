#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "frontend/offload/target.hpp"

namespace pdlb::offload {

/// What the environment asks of a program from pdlb-cc.
struct OffloadSettings {
    /// Throws Error, with the place and the fix.
    static OffloadSettings from_environment();
    /// Whether PDLB_OFFLOAD may ask for even the smallest nests. It reads no file and never throws.
    static bool may_be_forced() noexcept;

    bool is_off = false;
    bool is_forced = false;        ///< Nests go to the pool wherever that is safe, quicker or not.
    std::optional<Target> wanted;  ///< If forced, and where it can be had.
    bool wants_worker = false;     ///< If forced: in a worker process, even where no service runs.
    std::vector<std::string> devices;
    std::optional<std::size_t> memory_bytes;
    std::string load;  ///< "live", a file's path, or empty.
};

}  // namespace pdlb::offload
