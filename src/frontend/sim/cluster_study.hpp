#pragma once

#include "frontend/sim/cluster_simulator.hpp"

namespace pdlb::sim {

/// One scenario under several methods and loads.
struct StudyPlan {
    Scenario scenario;
    std::vector<std::string> methods{"auto"};  ///< "all" stands for every one.
    std::vector<double> loads;                 ///< Empty for a pool.
    std::size_t repeats = 1;                   ///< With consecutive seeds. Results are their means.
};

struct StudyRow {
    std::string method;
    double load = 0;
    ScenarioResult result;
};

/// By method, then by load. Throws InputError for an unknown method, before anything is simulated.
std::vector<StudyRow> study_cluster(const StudyPlan& plan);

std::string study_text(const StudyPlan& plan, const std::vector<StudyRow>& rows);
std::string study_json(const StudyPlan& plan, const std::vector<StudyRow>& rows);
/// Response time against load, with a line for each method. The plan must have two different loads.
std::string study_svg(const StudyPlan& plan, const std::vector<StudyRow>& rows);

}  // namespace pdlb::sim
