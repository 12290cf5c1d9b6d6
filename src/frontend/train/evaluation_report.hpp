#pragma once

#include <filesystem>
#include <string>

#include "frontend/train/evaluation.hpp"

namespace pdlb::train {

/// Markdown tables, with the paper's model and ours side by side.
std::string format_evaluation(const Evaluation& evaluation);

/// The files that `save_evaluation` may write.
std::vector<std::filesystem::path> evaluation_files(const std::filesystem::path& folder);
/// Writes the SVG plots of predicted against measured times, and predictions.csv, which holds every figure.
void save_evaluation(const Evaluation& evaluation, const std::filesystem::path& folder);

// The same three for the trials of a test set.
std::string format_test(const Trials& trials);
std::vector<std::filesystem::path> test_files(const std::filesystem::path& folder);
void save_test(const Trials& trials, const std::filesystem::path& folder);

}  // namespace pdlb::train
