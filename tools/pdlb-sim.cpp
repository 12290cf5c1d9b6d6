#include "command_line.hpp"
#include "replay/replay.hpp"

int main(int argc, char** argv) {
    using namespace pdlb::core;
    constexpr int max_gpus = 8;
    CLI::App app("Replays measured times under pdlb's real policies, on a virtual clock.", "pdlb-sim");
    std::string path;
    ReplayOptions options;
    std::size_t gpus = 0;
    std::vector<double> speeds;
    bool json = false;
    app.add_option("trace", path, "A CSV file with the columns cpu_s and gpu_s, or a run's JSON report")->required();
    app.add_option("--policy", options.policy, "The policy")->capture_default_str();
    app.add_option("--noise", options.noise, "Error of the predictions: the standard deviation of its logarithm")
        ->check(CLI::Range(0.0, 10.0));
    app.add_option("--seed", options.seed, "For the noise, the samples and the shuffles")->capture_default_str();
    app.add_option("--sample", options.sample, "Draw this many jobs at random, with replacement")
        ->check(CLI::Range(1, 1'000'000));
    app.add_option("--pools", options.pools, "Give the mean of this many draws")->check(CLI::Range(1, 100'000));
    auto* count = app.add_option("--gpus", gpus, "Invent a machine with this many copies of the GPU")
                      ->check(CLI::Range(0, max_gpus));
    app.add_option("--gpu-speeds", speeds, "Invent one with a GPU for each of these speeds, as in 1,1,0.5")
        ->delimiter(',')
        ->expected(1, max_gpus)
        ->check(CLI::Range(0.001, 1000.0))
        ->excludes(count);
    app.add_flag("--json", json, "Print JSON");

    return run_command(app, argc, argv, [&] {
        Trace trace = read_trace(path);
        if (*count) speeds.assign(gpus, 1);
        if (*count || !speeds.empty()) trace = with_gpus(trace, speeds);
        fmt::print("{}", (json ? replay_json : replay_text)(replay(trace, options), options));
        return 0;
    });
}
