#include "run_main.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdio>

#include "command_line.hpp"
#include "frontend/init/starter.hpp"
#include "frontend/run/schema.hpp"
#include "io/formats/value.hpp"
#include "support/files.hpp"

namespace pdlb::run {
namespace {

/// So that a wrong value is reported with its option.
std::function<void(const std::string&)> checked(const std::string& flag, std::function<void(const std::string&)> take) {
    return [flag, take = std::move(take)](const std::string& text) {
        try {
            take(text);
        } catch (const InputError& error) {
            throw CLI::ValidationError(flag, printable(error.what()));
        }
    };
}

std::pair<std::string, std::string> parse_setting(const std::string& text) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos) throw CLI::ValidationError("--set", "'" + text + "' needs a value, as in n=1024");
    return {text.substr(0, equals), text.substr(equals + 1)};
}

std::string check_seconds(const std::string& text) {
    return io::parse_number(text).value_or(0) > 0 ? "" : "'" + text + "' is not a number of seconds above zero";
}

void declare_reports(CLI::App& app, std::vector<report::ReportRequest>& reports) {
    const auto declare = [&](const char* flag, const char* help, report::ReportFormat format) {
        const auto add = [&reports, format](const std::vector<std::string>& paths) {
            for (const std::string& path : paths) {
                const bool is_csv =
                    format == report::write_json_report && CLI::detail::to_lower(path).ends_with(".csv");
                reports.push_back({path, is_csv ? report::write_csv_report : format});
            }
        };
        app.add_option_function<std::vector<std::string>>(flag, add, help)->type_name("FILE")->allow_extra_args(false);
    };
    declare("--report", "Write every job's result and times, as JSON or, to a .csv file, as a table",
            report::write_json_report);
    declare("--html", "Write a page with the timeline, the predictions and the failures", report::write_html_report);
    declare("--trace", "Write the timeline as trace events, which Perfetto opens", report::write_trace_events);
}

void declare_options(CLI::App& app, RunOptions& options, bool takes_stdin) {
    runtime::ExecutorOptions& pool = options.worker.executor;
    app.add_option(
           "jobs", options.job_file,
           takes_stdin ? "The job file, or - to run jobs from stdin, one on each line, as they arrive" : "The job file")
        ->type_name("FILE.json");
    app.add_option("--devices", pool.devices, "Use only these: cpu, gpu or ids, as in cpu0,gpu0")
        ->type_name("LIST")
        ->delimiter(',')
        ->allow_extra_args(false);
    app.add_option("--policy", pool.policy, "How jobs are shared among devices (default: auto)")->type_name("NAME");
    app.add_option_function<std::vector<std::string>>(
           "--set",
           [&](const std::vector<std::string>& texts) {
               for (const std::string& text : texts) options.reading.settings.push_back(parse_setting(text));
           },
           "Set a parameter in every job that has it; may be repeated")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
    app.add_option("--out", options.reading.out, "Where results and the journal go (default: the job file's folder)")
        ->type_name("DIR");
    declare_reports(app, options.reports);
    app.add_flag("--dry-run", options.worker.session.dry_run,
                 "Show each job's predicted times and the plan, and run nothing");
    app.add_flag("--resume", options.resume, "Run only the jobs that are not done, or that have changed");
    app.add_option("--timeout", options.worker.timeout_s, "Stop any job that runs longer, unless it has its own")
        ->type_name("SECONDS")
        ->check(check_seconds);
    app.add_option("--build-timeout", options.worker.build_timeout_s,
                   "Stop a compiler that takes longer over one program (default: 300)")
        ->type_name("SECONDS")
        ->check(check_seconds);
    cli::add_memory_option(app, pool.memory_bytes);
    cli::add_tune_option(app, pool.tune, "Tune kernels, which changes no result; off runs them as they are written");
    app.add_flag("--fail-fast", options.worker.session.fail_fast, "Start no more jobs once one has failed");
    app.add_option("--model", pool.model, "Predict with this model, from pdlb-train")
        ->type_name("FILE")
        ->check(CLI::Validator(CLI::ExistingFile).description(""));
    app.add_flag("-q,--quiet", options.quiet, "Show no progress and no summary");
}

void declare_own_options(CLI::App& app, const RunProgram& program) {
    for (const auto& [flag, value_name, help, take] : program.own_options) {
        if (value_name.empty()) {
            app.add_flag_callback(flag, std::bind_front(take, ""), help);
        } else {
            app.add_option_function<std::string>(flag, checked(flag, take), help)->type_name(value_name);
        }
    }
}

CLI::Option* declare_init(CLI::App& app, init::Request& request) {
    CLI::Option* option =
        app.add_option("--init", request.source, "Write a starting job file for these kernels, to FILE.json or stdout")
            ->type_name("FILE.cl");
    app.add_option("-D", request.defines, "With --init: define a macro, so that it is not guessed; may be repeated")
        ->type_name("NAME[=VALUE]")
        ->allow_extra_args(false)
        ->needs(option);
    app.add_option("-I", request.include_folders, "With --init: look for headers here; may be repeated")
        ->type_name("DIR")
        ->allow_extra_args(false)
        ->needs(option);
    return option;
}

/// To stdout, unless `path` names a file, which must be new.
void write_starting_job_file(const std::string& command, const init::Request& request,
                             const std::filesystem::path& path) {
    const bool prints = path.empty() || path == "-";
    if (!prints && std::filesystem::exists(path)) {
        throw InputError(path.string() + " exists already: name a new file, or none to print the jobs");
    }
    const std::string text = init::starting_job_file(request, path.parent_path());
    prints ? fmt::print("{}", text) : write_file_atomically(path, text);
    fmt::print(stderr, "{}: {}. Check the lines that are marked as guesses.\n", command,
               prints ? "keep this as a file in this folder, such as jobs.json" : "wrote " + printable(path.string()));
}

}  // namespace

int run_main(const RunProgram& program, int argc, char** argv) {
    CLI::App app(program.description, program.name);
    app.footer(
        "Exit status: 0 every job is done; 1 some job failed; 2 the call or the job file is wrong, and nothing ran;\n"
        "128+N stopped by signal N.");
    RunOptions options{{argv, argv + argc}};
    init::Request kernels;
    const auto* list_devices =
        app.add_flag("--list-devices")->description("Show the machine's OpenCL devices and their ids");
    const auto* starts = declare_init(app, kernels);
    const auto* schema = app.add_flag("--schema")->description("Print the job file's JSON Schema, for an editor");
    std::filesystem::path commands;
    const auto* lists_commands = app.add_option("--commands", commands,
                                                std::string("Run each line of this file as a shell command") +
                                                    (program.takes_stdin ? "; - is stdin" : ""))
                                     ->type_name("FILE");
    declare_options(app, options, program.takes_stdin);
    declare_own_options(app, program);
    return cli::run_command(app, argc, argv, [&] {
        if (*list_devices) return program.list_devices(std::move(options));
        if (*starts) {
            write_starting_job_file(program.name, kernels, options.job_file);
        } else if (*schema) {
            fmt::print("{}", job_file_schema());
        } else if (*lists_commands) {
            if (!options.job_file.empty()) throw InputError("name either a job file or --commands FILE, not both");
            if (commands.extension() == ".json")
                throw InputError(
                    fmt::format("{} is named like a job file: run it without --commands", commands.string()));
            options.job_file = commands;
            options.lists_commands = true;
            return program.run(std::move(options));
        } else if (options.job_file.empty()) {
            throw InputError(fmt::format("name a job file, as in '{} jobs.json'; --help has more", program.name));
        } else if (options.job_file.extension() == ".cl") {
            throw InputError(
                fmt::format("{} holds kernels, not jobs: --init writes a job file for it", options.job_file.string()));
        } else {
            return program.run(std::move(options));
        }
        return 0;
    });
}

}  // namespace pdlb::run
