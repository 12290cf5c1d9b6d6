#pragma once

#include "frontend/init/launch_space.hpp"
#include "frontend/init/reach.hpp"

namespace pdlb::init {

struct LaunchGuess {
    LaunchChoice choice;
    Reach reach;
    /// For each parameter, those that it needs with the chosen `n` and with twice that, which shows how it must grow.
    std::vector<std::pair<double, double>> elements;
    bool has_open_loop = false;  ///< The analysis cannot tell when some loop ends.
};

/// Starts from the likeliest launch, and changes one number at a time while that makes it less likely to stray, to do
/// nothing, or to be too large for a first run.
LaunchGuess guess_launch(const LaunchSpace& space);

/// Of one of the things that a pointer points to. It is a byte if that is unknown.
std::size_t element_bytes(const Parameter& parameter);
/// Where the analysis has no bound, there is at least an element for each work-item. For an image, this is its side.
double elements_needed(const Parameter& parameter, const BufferReach& reach, const LaunchChoice& choice);

}  // namespace pdlb::init
