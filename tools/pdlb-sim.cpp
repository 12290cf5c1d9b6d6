#include <numeric>

#include "command_line.hpp"
#include "frontend/sim/cluster_study.hpp"
#include "frontend/sim/replay.hpp"
#include "job/outcome.hpp"
#include "support/file_identity.hpp"
#include "support/files.hpp"

namespace {

using namespace pdlb;
using namespace pdlb::sim;

/// As CLI::Range, which lets "nan" through.
CLI::Validator between(double least, double most) {
    const auto check = [=](const std::string& text) {
        const double number = std::strtod(text.c_str(), nullptr);
        return number >= least && number <= most ? "" : fmt::format("'{}' is not from {} to {}", text, least, most);
    };
    return {check, ""};
}

/// Returns --nodes, which the others need.
CLI::Option* declare_cluster(CLI::App& app, StudyPlan& plan, std::string& svg) {
    Scenario& scenario = plan.scenario;
    auto* nodes = app.add_option("--nodes", scenario.nodes, "Simulate a cluster of this many nodes")
                      ->check(between(1, 4096))
                      ->group("Clusters");
    const auto add = [&](const char* flag, auto& value, const char* help) {
        return app.add_option(flag, value, help)->capture_default_str()->needs(nodes)->group("Clusters");
    };
    add("--sharing", plan.methods, "The methods, as in auto,none; or all")->delimiter(',')->allow_extra_args(false);
    add("--load", plan.loads, "Jobs arrive over time, at these parts of the cluster's capacity; otherwise all at once")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->default_str("")
        ->check(between(0.01, 2));
    add("--jobs", scenario.jobs, "How many jobs")->check(between(1, 1e7));
    add("--job-time", scenario.job_s, "Their mean seconds, unless a trace has their times")->check(between(1e-6, 1e6));
    add("--spread", scenario.spread, "The fastest node's speed over the slowest's")->check(between(1, 1000));
    add("--sources", scenario.sources, "Jobs arrive at only this many nodes")->default_str("")->check(between(1, 4096));
    add("--delay", scenario.delay_s, "A message's seconds on the way")->check(between(0, 1000));
    add("--message-cost", scenario.message_cost_s, "The seconds that it takes from each end")->check(between(0, 1000));
    add("--move-cost", scenario.move_cost_s, "And that a moved job takes from its new node")->check(between(0, 1000));
    add("--threshold", scenario.threshold, "The queue length between receivers and senders")->check(between(1, 1e6));
    add("--poll-limit", scenario.poll_limit, "The most nodes that a search tries")->check(between(1, 1000));
    add("--battery", scenario.battery_s, "Give nodes batteries that last about this many seconds")
        ->default_str("")
        ->check(between(1e-3, 1e9));
    app.add_option_function<double>(
           "--battery-reserve", [&](double percent) { scenario.reserve = percent / 100; },
           "The percentage at which a node hands its queue back (default: 5)")
        ->check(between(0, 100))
        ->needs(nodes)
        ->group("Clusters");
    add("--svg", svg, "Plot response time against load in this file");
    return nodes;
}

/// Each job's time if all the trace's devices shared it.
void take_times(const Trace& trace, Scenario& scenario) {
    for (const schedule::Task& task : trace.tasks)
        scenario.times_s.push_back(Outcome{.predicted = task.estimates}.pooled_s());
    scenario.job_s = std::reduce(scenario.times_s.begin(), scenario.times_s.end()) / double(trace.tasks.size());
    if (scenario.job_s < 1e-6)
        throw pdlb::InputError("the trace's jobs take no time: give times of a microsecond or more");
}

void report_on_cluster(const StudyPlan& plan, const std::string& svg, bool json) {
    if (!svg.empty() && std::set(plan.loads.begin(), plan.loads.end()).size() < 2) {
        throw pdlb::InputError("--svg plots response time against load: give several, as in --load 0.5,0.7,0.9");
    }
    const std::vector<StudyRow> rows = study_cluster(plan);
    fmt::print("{}", (json ? study_json : study_text)(plan, rows));
    if (!svg.empty()) write_file_atomically(svg, study_svg(plan, rows));
}

}  // namespace

int main(int argc, char** argv) {
    constexpr int max_gpus = 8;
    CLI::App app("Runs pdlb's real policies on a virtual clock: for one machine's measured times, or for a cluster.",
                 "pdlb-sim");
    std::string path;
    ReplayOptions options;
    std::size_t gpus = 0;
    std::vector<double> speeds;
    bool json = false;
    StudyPlan plan;
    std::string svg;
    app.add_option("trace", path, "A CSV file with the columns cpu_s and gpu_s, or a run's JSON report");
    auto* policy = app.add_option("--policy", options.policy, "The policy")->capture_default_str();
    app.add_option("--noise", options.noise, "Error of the predictions: the standard deviation of its logarithm")
        ->check(between(0, 10));
    app.add_option("--seed", options.seed, "For all that is random")->capture_default_str();
    auto* sample = app.add_option("--sample", options.sample, "Draw this many jobs at random, with replacement")
                       ->check(CLI::Range(1, 1'000'000));
    app.add_option("--pools", options.pools, "Give the mean of this many draws")->check(CLI::Range(1, 100'000));
    auto* count = app.add_option("--gpus", gpus, "Invent a machine with this many copies of the GPU")
                      ->check(CLI::Range(0, max_gpus));
    app.add_option("--gpu-speeds", speeds, "Invent one with a GPU for each of these speeds, as in 1,1,0.5")
        ->delimiter(',')
        ->expected(1, max_gpus)
        ->check(between(0.001, 1000))
        ->excludes(count);
    app.add_flag("--json", json, "Print JSON");
    const auto* nodes = declare_cluster(app, plan, svg)->excludes(policy, sample);

    return cli::run_command(app, argc, argv, [&] {
        if (path.empty() && !*nodes)
            throw pdlb::InputError("name a trace, or give --nodes for a cluster; --help has more");
        check_outputs({svg}, {path});
        std::optional<Trace> trace;
        if (!path.empty()) trace = read_trace(path);
        if (*count) speeds.assign(gpus, 1);
        if (trace && (*count || !speeds.empty())) trace = with_gpus(*trace, speeds);
        if (!*nodes) {
            fmt::print("{}", (json ? replay_json : replay_text)(replay(*trace, options), options));
            return 0;
        }
        if (trace) take_times(*trace, plan.scenario);
        plan.scenario.noise = options.noise;
        plan.scenario.seed = options.seed;
        plan.repeats = options.pools;
        report_on_cluster(plan, svg, json);
        return 0;
    });
}
