#pragma once

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/jobfile/expression.hpp"
#include "io/jobfile/file_command.hpp"
#include "io/jobfile/text_template.hpp"

namespace pdlb::io {

/// A job's `command`, and the keys that go with it.
struct CommandDefinition {
    std::vector<TextTemplate> words;
    std::optional<TextTemplate> folder;
    std::vector<std::pair<std::string, TextTemplate>> variables;  ///< Sorted by name.
    std::optional<TextTemplate> in;
    std::optional<TextTemplate> out;
    std::optional<TextTemplate> err;
    std::vector<TextTemplate> inputs;
    std::vector<TextTemplate> outputs;
    Expression retries;
    Route route = Route::shared;
};

/// None for a job of kernels. Refuses a job that has keys of both kinds.
std::optional<CommandDefinition> read_command(const JsonValue& job, Names& names);

/// Fills in the parameters. Throws PlacedError.
FileCommand make_command(const Instance& instance, const CommandFolders& folders);

}  // namespace pdlb::io
