#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <thread>

#include "kernel/analysis/analysis_json.hpp"
#include "kernel/coarsen/coarsen_kernel.hpp"
#include "kernel/features/analyze_program.hpp"
#include "kernel/guard/guard_kernel.hpp"
#include "kernel/phases/phase_program.hpp"
#include "pdlb/error.hpp"
#include "support/text.hpp"

namespace {

using namespace pdlb;
using namespace pdlb::kernel;

constexpr int exit_failed = 1;
constexpr int exit_wrong_call = 2;

void print_line(const std::string& line) {
    if (!(std::cout << line << '\n' << std::flush)) throw std::runtime_error("cannot write to the standard output");
}

/// The reader's end of the pipe closes however the parent ends, even while Clang is stuck in a program.
void exit_with_reader() {
    std::thread([] {
        pollfd output{STDOUT_FILENO, 0, 0};
        if (TEMP_FAILURE_RETRY(poll(&output, 1, -1)) > 0) std::_Exit(exit_failed);
    }).detach();
}

void serve_batch() {
    exit_with_reader();
    print_line(batch_greeting());
    const std::string input(std::istreambuf_iterator<char>(std::cin), {});
    for (const auto& [program, macros, rewrite] : batch_from_text(input)) {
        const ProgramAnalysis answer = rewrite.is_in_phases     ? phase_program(program, macros)
                                       : rewrite.kernel.empty() ? analyze_program(program, macros)
                                       : rewrite.factor > 1     ? coarsen_kernel(program, macros, rewrite)
                                                                : guard_kernel(program, macros, rewrite.kernel);
        print_line(analysis_to_json(answer, JsonLayout::one_line));
    }
}

/// One word stays whole, as in `-I "my headers"` or `-DSUM="a + b"`; but drivers take all options as one string, so
/// a lone word with several options in it is split.
std::string build_options(const std::vector<std::string>& words) {
    if (words.size() == 1 && words[0].find(" -") != std::string::npos) return words[0];
    std::string options;
    for (const std::string& word : words) {
        for (const char letter : word) options += {'\\', letter};
        options += ' ';
    }
    return options;
}

void keep_only(const std::string& name, const std::string& program, ProgramAnalysis& analysis) {
    if (const KernelAnalysis* kernel = analysis.find(name)) {
        analysis.kernels = {*kernel};
        return;
    }
    std::vector<std::string> names;
    names.reserve(analysis.kernels.size());
    for (const KernelAnalysis& kernel : analysis.kernels) names.push_back(kernel.signature.name);
    throw pdlb::InputError(
        fmt::format("{} has no kernel '{}': it has {}", program, name, names.empty() ? "none" : join(names)));
}

void describe_files(const std::vector<std::string>& files, const std::optional<std::string>& kernel,
                    const std::vector<std::string>& options) {
    if (files.empty()) throw pdlb::InputError("name an OpenCL C file, as in: pdlb-features k.cl");
    ProgramInputs inputs{.options = build_options(options)};
    for (const std::string& file : files) inputs.parts.push_back(SourceText::from_file({}, file));
    const auto program = assemble_program(inputs);

    ProgramAnalysis analysis = analyze_program(*program);
    if (!analysis.error.empty()) {
        throw std::runtime_error(
            fmt::format("{} does not compile; if it needs -D or -I options, give them after --\n{}", program->name,
                        analysis.error));
    }
    if (kernel) keep_only(*kernel, program->name, analysis);
    analysis.text.reset();
    analysis.header_paths.clear();
    print_line(analysis_to_json(analysis, JsonLayout::indented));
}

}  // namespace

int main(int argc, char** argv) {
    char** const end = argv + argc;
    char** const dashes = std::find(argv, end, std::string_view("--"));
    std::vector<std::string> files;
    std::optional<std::string> kernel;
    bool batch = false;

    CLI::App app("Prints the features, parameters and symbolic counts of OpenCL kernels as JSON.", "pdlb-features");
    app.set_version_flag("--version", "pdlb-features " PDLB_VERSION);
    app.add_option("files", files, "OpenCL C files, joined in this order")->type_name("FILE");
    app.add_option("--kernel", kernel, "Describe only this kernel")->type_name("NAME");
    app.add_flag("--batch", batch, "Serve libpdlb over the standard streams")->group("");
    app.footer(
        "Build options follow --, as in: pdlb-features k.cl -- -DN=64 -I include\n"
        "Exit status: 0 done; 1 the program does not compile; 2 the call is wrong or a file cannot be read.");
    try {
        app.parse(int(dashes - argv), argv);
        if (batch) {
            serve_batch();
        } else {
            describe_files(files, kernel, {dashes == end ? end : dashes + 1, end});
        }
        return 0;
    } catch (const CLI::ExtrasError& error) {
        std::cerr << "pdlb-features: " << error.what() << "\nBuild options go after --; see --help.\n";
        return exit_wrong_call;
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : exit_wrong_call;
    } catch (const std::exception& error) {
        std::cerr << "pdlb-features: " << error.what() << '\n';
        return dynamic_cast<const pdlb::Error*>(&error) != nullptr ? exit_wrong_call : exit_failed;
    }
}
