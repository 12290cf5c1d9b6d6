#pragma once

#include <filesystem>
#include <string>

#include "train/evaluation.hpp"

namespace pdlb::core {

/// Markdown tables, with the paper's model and ours side by side.
std::string format_evaluation(const Evaluation& evaluation);

/// Writes the SVG plots of predicted against measured times, and predictions.csv, which holds every figure.
void save_evaluation(const Evaluation& evaluation, const std::filesystem::path& folder);

}  // namespace pdlb::core
