#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "job/command.hpp"

namespace pdlb::io {

/// What a command's words say of the files that it runs. It sees through wrappers such as `env`, and into the text of
/// `sh -c`, where it follows `cd`. It expands nothing: a word with `$` or a wildcard names no file.
struct CommandWords {
    struct Program {
        std::string name;
        bool is_script = false;  ///< An interpreter reads it, so it is not looked for on the PATH.
        bool is_first = true;    ///< False after the first command of a shell's line, which may have made it.
    };

    /// A file that a shell opens for one of its commands. Devices are left out.
    struct Redirection {
        enum class Mode : std::uint8_t { read, write, append };

        Mode mode;
        std::filesystem::path path;
    };

    explicit CommandWords(const std::vector<std::string>& words);

    /// Whether an argument, taken from `folder`, names this file. It must exist.
    bool has_as_argument(const std::filesystem::path& file, const std::filesystem::path& folder) const;

    std::vector<Program> programs;
    std::vector<std::string> arguments;  ///< Those that may be paths, also from `--option=path`.
    std::vector<Redirection> redirections;
    bool is_compound = false;  ///< A shell runs several commands for it, so one may make or remove another's input.
};

/// The words of a shell's line that has no syntax but spaces. Empty for any other line.
std::vector<std::string> plain_words_of(std::string_view line);

/// Finds programs as a command's start does. For one thread at a time.
class ProgramFinder {
public:
    /// An absolute path, or none for a bare name that is not on the PATH. Each name is searched for until it is found.
    std::string find(const CommandWords::Program& program, const CommandSpec& command);

private:
    std::unordered_map<std::string, std::string> found_;
};

}  // namespace pdlb::io
