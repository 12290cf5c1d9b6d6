#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pdlb::cc {

/// A C compiler's command line, with response files read, and pdlb-cc's own options taken out.
struct CompilerCall {
    /// Throws InputError.
    explicit CompilerCall(const std::vector<std::string>& given);

    enum class Goal { program, objects, assembly, other };

    /// An input, or an option with its value.
    struct Argument {
        enum class Role {
            c_source,
            other_input,
            for_each_file,  ///< An option that says how to compile.
            for_side_file,  ///< One that asks for a further file, such as a list of dependencies.
            for_command,    ///< One for the linker, or about the inputs or the output.
        };

        std::vector<std::string> words;
        Role role = Role::for_command;
        std::string language = "none";  ///< Of an input: the -x that applies to it.
    };

    /// The whole command, for the host's compiler.
    std::vector<std::string> words() const;
    /// The options that say how to compile each file.
    std::vector<std::string> options() const;
    /// The last option that starts in one of these ways. Empty if none does.
    std::string last_of(std::initializer_list<std::string_view> starts) const;
    bool has(std::initializer_list<std::string_view> spellings) const;
    /// An option under which kernels would not compute what the loops do. Empty if there is none.
    std::string obstacle() const;

    std::string compiler = "cc";
    std::vector<Argument> arguments;
    Goal goal = Goal::other;
    std::string output;
    bool may_reorder_sums = false;
    std::optional<double> analysis_seconds;  ///< For each file.
    bool explains = false;
    std::optional<std::filesystem::path> emit_folder;

private:
    bool take_own_option(const std::string& word);
};

}  // namespace pdlb::cc
