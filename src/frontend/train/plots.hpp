#pragma once

#include <string>
#include <vector>

#include "frontend/train/selection.hpp"
#include "frontend/train/statistics.hpp"

namespace pdlb::train {

struct ScatterPanel {
    std::string title;  ///< Plain words: it is not escaped.
    std::vector<Comparison> seconds;
};

/// An SVG plot of predicted against measured times, on logarithmic axes that all panels share.
std::string draw_scatter(const std::vector<ScatterPanel>& panels, std::size_t columns);
/// An SVG plot of the correlations, with the kept features in bold.
std::string draw_heat_map(const Selection& selection);

}  // namespace pdlb::train
