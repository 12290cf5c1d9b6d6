#include "command_line.hpp"
#include "compare/comparison_report.hpp"
#include "support/file_identity.hpp"
#include "support/files.hpp"

int main(int argc, char** argv) {
    using namespace pdlb;
    using namespace pdlb::bench;
    CLI::App app("Runs one pool under pdlb's policies and its peers, side by side, and checks the results.",
                 "pdlb-bench");
    ComparisonOptions options;
    std::string json;
    std::string svg;
    app.add_option("--pool", options.pool, "large, small, tiny or a job file")->capture_default_str();
    app.add_option("--contenders", options.contenders,
                   "Policies, plain-loop, paper, starpu (default: all); unguarded is auto with no guards")
        ->delimiter(',');
    app.add_option("--repeats", options.repeats, "Timed runs of each, after one to warm up")
        ->check(CLI::Range(1, 1000))
        ->capture_default_str();
    app.add_option("--slow", options.slow_s, "Seconds; a contender that takes longer is timed only once")
        ->capture_default_str();
    app.add_option("--model", options.executor.model, "A model from pdlb-train, for the policies");
    app.add_flag("!--no-history", options.executor.keep_history, "Start each run with no history");
    cli::add_tune_option(app, options.executor.tune, "Tune kernels under the policies; the peers are never tuned");
    app.add_flag("!--no-floor", options.measures_floor, "Don't measure the floor set by the link and the kernels");
    app.add_option("--json", json, "Write the figures, and when each job of the median runs ran");
    app.add_option("--svg", svg, "Draw the comparison");

    return cli::run_command(app, argc, argv, [&] {
        check_outputs({json, svg}, {options.executor.model});
        for (const std::string& path : {json, svg}) {
            if (!path.empty()) options.outputs.emplace_back(path);
        }
        const Comparison comparison = compare(options);
        fmt::print("{}", comparison_table(comparison));
        if (!json.empty()) write_file_atomically(json, comparison_json(comparison));
        if (!svg.empty()) write_file_atomically(svg, comparison_svg(comparison));
        return 0;
    });
}
