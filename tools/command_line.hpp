#pragma once

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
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

/// "512M", "1.5GiB", "2e9". Every unit is a power of 1,024. Throws InputError.
inline std::size_t parse_size(const std::string& text) {
    double number = 0;
    const char* const end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
    std::string unit = CLI::detail::to_lower(CLI::detail::trim_copy(end));
    if (unit.ends_with('b')) unit.pop_back();
    if (unit.size() == 2 && unit.ends_with('i')) unit.pop_back();
    const std::size_t power = unit.size() == 1 ? std::string_view("kmgt").find(unit) + 1 : 0;
    const double bytes = std::ldexp(number, 10 * int(power));
    if ((power == 0 && !unit.empty()) || !(bytes >= 1 && bytes < 0x1p63))
        throw InputError("'" + text + "' is not a size: write it as 512M, 2GiB or a number of bytes");
    return std::size_t(bytes);
}

/// Declares `--memory BYTES`.
inline void add_memory_option(CLI::App& app, std::optional<std::size_t>& bytes) {
    const auto take = [&bytes](const std::string& text) {
        try {
            bytes = parse_size(text);
        } catch (const InputError& error) {
            throw CLI::ValidationError("--memory", printable(error.what()));
        }
    };
    app.add_option_function<std::string>("--memory", take, "The most job data to hold at once, as in 512M or 2GiB")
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
