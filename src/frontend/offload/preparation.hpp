#pragma once

// Predicts a nest's times and builds its kernels in `pdlb-worker --prepare-nest`, while the program runs its own loops.
// That process takes only idle cores, is no child of the program, and outlives it, so that its work is never lost.

#include "frontend/offload/nest_sketch.hpp"
#include "support/files.hpp"

namespace pdlb::offload {

struct PreparationRequest {
    std::string nest;  ///< Its key.
    NestSketch sketch;
    double slowest_s = 0;   ///< A target that is predicted to take longer is not built.
    bool is_paced = false;  ///< Its launches may be cut into slices.
    bool may_hold = false;  ///< Its calls could leave their arrays on the GPU.
    bool follows = false;   ///< It is built for the GPU in any case, so that other nests' arrays can stay there.
};

/// The right to prepare one nest, which one process of the machine has at a time.
class PreparationLock {
public:
    /// Throws Error if the cache cannot be written.
    PreparationLock(const SharedProfile& profile, const std::string& nest);

    /// False if another process has it.
    bool is_held() const { return is_held_; }
    /// Starts the process, which keeps the lock until it ends. Throws std::system_error.
    void hand_over(const PreparationRequest& request, const OffloadSettings& settings) const;

private:
    const SharedProfile& profile_;
    File file_;
    bool is_held_;
};

/// What that process does. It must have no other thread. Throws Error.
void prepare_nest();

}  // namespace pdlb::offload
