#pragma once

#include <map>
#include <span>
#include <vector>

#include "frontend/train/booster.hpp"
#include "frontend/train/measurement.hpp"
#include "frontend/train/twins.hpp"
#include "predict/model.hpp"

namespace pdlb::train {

/// A job's predicted seconds, by models that were not fitted to it.
struct Trial {
    const Measurement* job = nullptr;
    double paper_s = 0;
    double ours_s = 0;
    double corrected_s = 0;  ///< Ours, after a history or a calibration; 0 where there was none.
    // Only for a test set.
    double calibrated_s = 0;  ///< Ours, after the set's own probes; 0 if it has none.
    double coarse_s = 0;      ///< Ours, had its kernels not been analysed.
};
using Trials = std::vector<Trial>;

/// Only jobs on borrowed memory are predicted, and a calibration's probes are not.
struct Evaluation {
    /// Five random 80/20 splits of the jobs, whose test parts together cover each job once.
    std::map<Method, Trials> random_splits;
    /// Each group of twins in turn is left out of all fitting. Corrected by three runs at other sizes.
    Trials left_out;
    /// The other machine's jobs, each by a model that has seen neither that machine nor the job's group.
    /// Corrected by the probes measured there.
    Trials other_machine;
    std::size_t groups = 0;
};

/// Predicts through the library's own Predictor. Uses all cores, and gives the same result on any number.
/// Throws InputError if the data has fewer than two groups on a device.
Evaluation evaluate_models(std::span<const Measurement> reference, std::span<const Measurement> other_machine,
                           const Twins& twins);

/// A test set's jobs, by a model that is given. They are corrected by three runs at other sizes. Throws InputError if
/// there are none, or if one is among `training`, which the model was fitted to.
Trials test_model(const predict::Model& model, std::span<const Measurement> test,
                  std::span<const Measurement> training);

}  // namespace pdlb::train
