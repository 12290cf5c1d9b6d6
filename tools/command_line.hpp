#pragma once

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <functional>
#include <optional>

#include "pdlb/error.hpp"
#include "support/printable.hpp"

namespace pdlb::cli {

/// Declares `--tune on|off`.
inline void add_tune_option(CLI::App& app, bool& tune, const std::string& help) {
    app.add_option_function<std::string>(
           "--tune", [&tune](const std::string& value) { tune = value == "on"; }, help + " (default: on)")
        ->type_name("on|off")
        ->check([](const std::string& value) {
            return value == "on" || value == "off" ? "" : "'" + printable(value) + "' is neither on nor off";
        });
}

/// Declares `--memory BYTES`.
inline void add_memory_option(CLI::App& app, std::optional<std::size_t>& bytes) {
    app.add_option("--memory", bytes, "The most job data to hold at once, as in 512M or 2GiB")
        ->transform(CLI::AsSizeValue(false).description(""))
        ->type_name("BYTES");
}

/// Parses the arguments, runs `command` and returns the exit status: 2 for a wrong call or input, 1 for other errors.
inline int run_command(CLI::App& app, int argc, char** argv, const std::function<int()>& command) {
    app.set_version_flag("--version", app.get_name() + " " + PDLB_VERSION);
    try {
        app.parse(argc, argv);
        return command();
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : 2;
    } catch (const std::exception& error) {
        fmt::print(stderr, "{}: {}\n", app.get_name(), printable(error.what()));
        return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
    }
}

}  // namespace pdlb::cli
