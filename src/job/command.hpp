#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace pdlb::inline job {

/// How a command's OpenCL calls reach its device, from the quickest way to the most general.
enum class Route : std::uint8_t {
    shared,          ///< Through pdlb's platform, to a worker that serves other commands too.
    private_worker,  ///< Likewise, to a worker that no other command has used or will use.
    direct,          ///< To the device's own driver.
};

/// By Route, as users write and read them.
constexpr std::array<std::string_view, 3> route_names{"shared", "private", "direct"};

/// A program to run as a job. Its paths are absolute.
struct CommandSpec {
    std::vector<std::string> words;  ///< The program and its arguments. A bare name is looked for on the PATH.
    std::filesystem::path folder;
    std::vector<std::pair<std::string, std::string>> variables;  ///< Added to the environment.
    std::filesystem::path in;                                    ///< Empty for no input.
    std::filesystem::path out;                                   ///< Empty to capture it.
    std::filesystem::path err;                                   ///< Likewise. It may be the same file as `out`.
    std::vector<std::filesystem::path> outputs;                  ///< Their folders are made before it starts.
    unsigned retries = 0;
    Route route = Route::shared;  ///< The quickest that it may take.
};

/// How a command that has started ended.
struct CommandEnd {
    int exit_code = 0;  ///< 128 + N if signal N ended it.
    Route route = Route::direct;
};

}  // namespace pdlb::inline job
