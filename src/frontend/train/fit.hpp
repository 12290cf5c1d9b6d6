#pragma once

#include <span>

#include "frontend/train/booster.hpp"
#include "frontend/train/measurement.hpp"
#include "predict/model.hpp"

namespace pdlb::train {

/// Fits the rates, the kernels' regressor and the paper's to one CPU's measurements and one GPU's. A kind of device
/// that has none keeps its part of the embedded model.
predict::Model fit_model(std::span<const Measurement* const> measurements, Method method);

/// The measurements of the main CPU, and then of the main GPU.
std::vector<const Measurement*> on_main_devices(std::span<const Measurement> measurements);

}  // namespace pdlb::train
