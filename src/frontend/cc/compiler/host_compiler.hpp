#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/cc/compiler/command_line.hpp"
#include "frontend/cc/compiler/rewrite.hpp"

namespace pdlb::cc {

/// Runs the C compiler that a call names, and owns the temporary files of that call. Its methods throw Error.
class HostCompiler {
public:
    explicit HostCompiler(const CompilerCall& given) : call(given) {}
    HostCompiler(const HostCompiler&) = delete;
    HostCompiler& operator=(const HostCompiler&) = delete;
    ~HostCompiler();

    enum class Shown { all, messages, output, nothing };
    /// Returns the exit status. Only the user's own command lists dependencies where the environment asks for that.
    int run(const std::vector<std::string>& words, Shown shown = Shown::all, bool is_users = false);
    /// Saves the standard input, which each later run then reads from its start.
    void keep_input();
    /// A name that no other temporary file has.
    std::string temporary(std::string_view extension);
    /// How it reads C and computes, by its predefined macros. Throws Unfit if kernels cannot do the same.
    const RewriteOptions& rewrite_options();

    const CompilerCall& call;

private:
    std::filesystem::path folder_;  // Made when it is first needed.
    std::size_t files_ = 0;
    std::optional<std::string> input_;
    std::optional<RewriteOptions> rewriting_;
};

/// The words of both, in order.
std::vector<std::string> followed_by(std::vector<std::string> first, const std::vector<std::string>& second);

}  // namespace pdlb::cc
