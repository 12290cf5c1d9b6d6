#include <fmt/core.h>

#include "command_line.hpp"
#include "frontend/train/collect.hpp"
#include "frontend/train/evaluation_report.hpp"
#include "frontend/train/fit.hpp"
#include "frontend/train/plots.hpp"
#include "pdlb/error.hpp"
#include "runtime/calibration.hpp"
#include "runtime/local_executor.hpp"
#include "support/clock.hpp"
#include "support/file_identity.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace {

using namespace pdlb;
using namespace pdlb::train;
using Paths = std::vector<std::filesystem::path>;

struct Call {
    Paths jobs;
    Paths data;
    Paths test;
    std::filesystem::path out;
    std::filesystem::path model;
    std::filesystem::path twins;
    std::filesystem::path other_machine;
    CollectOptions collect;
    bool probes = false;
    double limit = paper_correlation_limit;
    std::string method = "forest";
};

std::vector<Measurement> read_all(const Paths& files) {
    std::vector<Measurement> all;
    for (const std::filesystem::path& file : files) std::ranges::move(read_measurements(file), std::back_inserter(all));
    if (all.empty()) throw pdlb::InputError(files.front().string() + " has no measurements; run `pdlb-train collect`");
    return all;
}

void collect(const Call& call) {
    if (call.jobs.empty() && !call.probes) throw pdlb::InputError("name a job file, or give --probes");
    const SuiteJobs jobs = load_suites(call.jobs, call.probes, call.collect.out);
    const std::size_t failed = collect_measurements(jobs, call.collect);
    fmt::print("{} of {} jobs are measured in {}\n", jobs.size() - failed, jobs.size(), call.collect.out.string());
    if (failed > 0) throw pdlb::Error(fmt::format("{} failed; the same command tries them again", failed));
}

void select(const Call& call) {
    check_outputs({call.out}, call.data);
    const Selection selection = select_features(read_all(call.data), call.limit);
    fmt::print("{:<14}{:<6}{}\n", "feature", "kept", "lowest correlation");
    for (std::size_t index = 0; index < kernel::static_feature_names.size(); ++index) {
        const std::string_view name = kernel::static_feature_names[index];
        const std::vector<double>& row = selection.correlations[index];
        const auto lowest = std::ranges::min_element(row);
        fmt::print("{:<14}{:<6}{:5.2f} with {}\n", name, std::ranges::count(selection.kept, name) > 0 ? "yes" : "no",
                   *lowest, kernel::static_feature_names[std::size_t(lowest - row.begin())]);
    }
    if (!call.out.empty()) write_file_atomically(call.out, draw_heat_map(selection));
}

void fit(const Call& call) {
    check_outputs({call.out}, call.data);
    const std::vector<Measurement> measurements = read_all(call.data);
    const predict::Model model =
        fit_model(on_main_devices(measurements), *std::ranges::find(all_methods, call.method, method_name));
    write_file_atomically(call.out, model.bytes());
    for (const DeviceKind kind : {DeviceKind::cpu, DeviceKind::gpu}) {
        const auto used = on_main_device(measurements, kind);
        fmt::print("{}: {}\n", kind == DeviceKind::cpu ? "CPU" : "GPU",
                   used.empty() ? "no measurements, so as in the embedded model"
                                : fmt::format("{} measurements on {}", used.size(), used.front()->device.name));
    }
    fmt::print("wrote {} ({})\n", call.out.string(), format_bytes(model.bytes().size()));
}

/// Of a model that is fitted to the measurements, or else the one that is named, or else the embedded one.
void evaluate_on_test_set(const Call& call) {
    Paths inputs = call.data;
    inputs.insert(inputs.end(), call.test.begin(), call.test.end());
    inputs.push_back(call.model);
    if (!call.out.empty()) check_outputs(test_files(call.out), inputs);
    const std::vector<Measurement> test = read_all(call.test);
    const std::vector<Measurement> training = call.data.empty() ? std::vector<Measurement>() : read_all(call.data);
    const predict::Model model = !training.empty()     ? fit_model(on_main_devices(training), Method::forest)
                                 : !call.model.empty() ? predict::Model::from_file(call.model)
                                                       : predict::Model::embedded();
    const Trials trials = test_model(model, test, training);
    fmt::print("{}", format_test(trials));
    if (!call.out.empty()) save_test(trials, call.out);
}

void evaluate(const Call& call) {
    if (!call.test.empty()) return evaluate_on_test_set(call);
    if (call.data.empty()) throw pdlb::InputError("name a CSV file that collect wrote, or give --test");
    Paths inputs = call.data;
    inputs.insert(inputs.end(), {call.twins, call.other_machine});
    if (!call.out.empty()) check_outputs(evaluation_files(call.out), inputs);
    const std::vector<Measurement> reference = read_all(call.data);
    const std::vector<Measurement> other =
        call.other_machine.empty() ? std::vector<Measurement>() : read_all({call.other_machine});
    const Evaluation evaluation = evaluate_models(reference, other, call.twins.empty() ? Twins() : Twins(call.twins));
    fmt::print("{}", format_evaluation(evaluation));
    if (!call.out.empty()) save_evaluation(evaluation, call.out);
}

void calibrate(const Call& call) {
    runtime::LocalExecutor executor({.devices = call.collect.devices, .model = call.model, .tune = false});
    executor.wait_until_open();
    executor.measure_machine();
    for (const DeviceInfo& device : executor.devices()) {
        Stopwatch watch;
        const std::string error =
            runtime::calibrate(device.id, [&](JobSpec probe) { return executor.submit({{std::move(probe)}}).front(); });
        if (!error.empty()) throw pdlb::Error(fmt::format("cannot calibrate {}: {}", device.id, error));
        fmt::print("{} ({}): calibrated in {}\n", device.id, device.name, format_seconds(watch.lap()));
    }
}

void add_devices(CLI::App& command, Call& call) {
    command.add_option("--devices", call.collect.devices, "Ids, cpu or gpu, with commas between; by default all")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("IDS");
}

CLI::Option* add_csv(CLI::App& command, const char* name, auto& files, const char* help) {
    return command.add_option(name, files, help)->check(CLI::ExistingFile.description(""))->type_name("CSV");
}

CLI::App& add_reader(CLI::App& app, Call& call, const std::string& name, const std::string& help) {
    CLI::App& command = *app.add_subcommand(name, help);
    add_csv(command, "measurements", call.data, "CSV files that collect wrote")->required();
    return command;
}

void add_collect(CLI::App& app, Call& call) {
    CLI::App& command = *app.add_subcommand("collect", "Time each job alone on each device; run it on an idle machine");
    command.add_option("jobs", call.jobs, "Job files")->type_name("FILE");
    command.add_option("-o,--out", call.collect.out, "Add to this CSV file what it does not hold yet")
        ->required()
        ->type_name("CSV");
    add_devices(command, call);
    command.add_flag("--probes", call.probes, "Time a calibration's probes too");
    command.add_option("--budget", call.collect.limits.budget_s, "Repeat a job, up to five times, until this is spent")
        ->check(CLI::Range(0.0, 1e6).description(""))
        ->capture_default_str()
        ->type_name("SECONDS");
    command.add_option("--timeout", call.collect.limits.timeout_s, "Give up a job that runs longer")
        ->check(CLI::Range(1e-3, 1e6).description(""))
        ->capture_default_str()
        ->type_name("SECONDS");
    command.add_option("--compilers", call.collect.compilers, "First compile the programs in this many processes")
        ->check(CLI::Range(0, 256).description(""))
        ->type_name("N");
    command.callback([&] { collect(call); });
}

void add_commands(CLI::App& app, Call& call) {
    add_collect(app, call);

    CLI::App& refreshing = *app.add_subcommand("refresh", "Recompute the features of measured jobs, with no device");
    add_csv(refreshing, "measurements", call.out, "A CSV file that collect wrote")->required();
    refreshing.add_option("jobs", call.jobs, "The job files that it was collected from")->type_name("FILE");
    refreshing.callback([&] { refresh_features(call.out, load_suites(call.jobs, true, call.out)); });

    CLI::App& selecting = add_reader(app, call, "select", "Select static features by Pearson correlation");
    selecting.add_option("--limit", call.limit, "Keep a feature whose correlation with another is this or less")
        ->check(CLI::Range(-1.0, 1.0).description(""))
        ->capture_default_str()
        ->type_name("R");
    selecting.add_option("-o,--out", call.out, "Draw the heat map into this file")->type_name("SVG");
    selecting.callback([&] { select(call); });

    CLI::App& fitting = add_reader(app, call, "fit", "Fit a model, for pdlb-run --model");
    fitting.add_option("-o,--out", call.out, "The model file")->required()->type_name("FILE");
    fitting.add_option("--method", call.method, "Linear regression, gradient boosting or a random forest")
        ->check(CLI::IsMember({"linear", "boosting", "forest"}))
        ->capture_default_str()
        ->type_name("NAME");
    fitting.callback([&] { fit(call); });

    CLI::App& evaluating = add_reader(app, call, "evaluate", "Compare the paper's model and ours on unseen jobs");
    CLI::Option* training = evaluating.get_option("measurements")->required(false);
    CLI::Option* test =
        add_csv(evaluating, "--test", call.test, "Score on these jobs alone, which no fit sees; may be repeated")
            ->allow_extra_args(false);
    evaluating.add_option("--model", call.model, "The model to score, if not the embedded one")
        ->needs(test)
        ->excludes(training)
        ->type_name("FILE");
    add_csv(evaluating, "--twins", call.twins, "Groups of programs to leave out together")->excludes(test);
    add_csv(evaluating, "--other-machine", call.other_machine, "Measurements, with --probes, from another machine")
        ->excludes(test);
    evaluating.add_option("-o,--out", call.out, "Write the plots and predictions.csv into this folder")
        ->type_name("DIR");
    evaluating.callback([&] { evaluate(call); });

    CLI::App& calibrating =
        *app.add_subcommand("calibrate", "Scale the model to this machine's devices, in a few seconds");
    add_devices(calibrating, call);
    calibrating.add_option("--model", call.model, "The model to scale, if not the embedded one")->type_name("FILE");
    calibrating.callback([&] { calibrate(call); });
}

}  // namespace

int main(int argc, char** argv) {
    Call call;
    CLI::App app("Measures jobs, and fits and judges the model that predicts their times.", "pdlb-train");
    app.footer("Exit status: 0 done; 1 a job or a write failed; 2 the call or a file is wrong.");
    app.require_subcommand(1);
    add_commands(app, call);
    return cli::run_command(app, argc, argv, [] { return 0; });  // Parsing calls the subcommand.
}
