#include "frontend/cc/compiler/build.hpp"

#include <fmt/core.h>

#include <map>

#include "frontend/cc/compiler/host_compiler.hpp"
#include "frontend/cc/compiler/linking.hpp"
#include "frontend/cc/polyhedral/nest.hpp"
#include "frontend/cc/polyhedral/time_limit.hpp"
#include "support/clock.hpp"
#include "support/files.hpp"
#include "support/printable.hpp"

namespace pdlb::cc {
namespace {

namespace fs = std::filesystem;
using Input = CompilerCall::Argument;
using Goal = CompilerCall::Goal;
using Shown = HostCompiler::Shown;
/// By source, the file that holds its rewritten program.
using Translations = std::map<const Input*, std::string>;

constexpr std::uint64_t max_preprocessed_bytes = std::uint64_t{1} << 30U;

// A file may take four times the host compiler's time, plus a second. That compiler takes up to half of the former,
// and starting Clang a part of the latter.
constexpr double least_analysis_s = 0.85;
constexpr double analysis_per_compile = 1.5;

bool is_pipe(const std::string& source) {
    std::error_code absent;
    return source != "-" && fs::is_other(source, absent);
}

Rewritten rewrite_source(HostCompiler& compiler, const std::string& source, double deadline) {
    if (is_pipe(source)) throw Unfit("it is a pipe or a device, which can be read only once");
    const RewriteOptions& options = compiler.rewrite_options();
    const std::string path = compiler.temporary(".i");
    // Under -g3 the macros' definitions would stay in the text, and Clang would expand them a second time.
    const Names words = followed_by(compiler.call.options(), {"-g0", "-E", "-xc", source, "-o", path});
    return compiler.run(words, Shown::output) == 0 ? rewrite(read_file(path, max_preprocessed_bytes), options, deadline)
                                                   : Rewritten{};
}

/// The file that holds the rewritten program. None if the source is to be compiled as it is.
std::optional<std::string> translate(HostCompiler& compiler, const std::string& source, double deadline) {
    const CompilerCall& call = compiler.call;
    Rewritten rewritten;
    try {
        rewritten = rewrite_source(compiler, source, deadline);
    } catch (const Unfit& unfit) {
        rewritten.explanation = printable(fmt::format("{}: left alone: {}", source, unfit.what())) + "\n";
    }
    if (call.explains) fmt::print("{}", rewritten.explanation);
    std::fflush(stdout);
    if (rewritten.program.empty()) return std::nullopt;
    if (call.emit_folder) {
        const std::string stem = *call.emit_folder / fs::path(source).stem();
        write_file_atomically(stem + ".pdlb.cl", rewritten.kernels);
        write_file_atomically(stem + ".pdlb.h", rewritten.host);
        write_file_atomically(stem + ".pdlb.i", rewritten.program);
    }
    std::string path = compiler.temporary(".i");
    write_file_atomically(path, rewritten.program);
    return path;
}

int compile_rewritten(HostCompiler& compiler, const std::string& path, const std::string& output) {
    // What is inserted moves the original loops, and one that comes to cross a cache line can take 50% longer.
    Names words = followed_by({"-falign-loops=64"}, compiler.call.options());
    if (compiler.call.goal == Goal::program && compiler.call.has({"-gsplit-dwarf"}))
        words.emplace_back("-gno-split-dwarf");  // Its file would be a temporary one.
    // The preprocessor has converted the text already.
    if (!compiler.call.last_of({"-finput-charset="}).empty()) words.emplace_back("-finput-charset=UTF-8");
    words = followed_by(words, {"-w", compiler.call.goal == Goal::assembly ? "-S" : "-c", path, "-o", output});
    // It is run again to show why it failed.
    return compiler.run(words, Shown::output) == 0 ? 0 : compiler.run(words);
}

int replace_objects(HostCompiler& compiler, const Translations& translations) {
    const CompilerCall& call = compiler.call;
    for (const auto& [source, path] : translations) {
        const fs::path usual =
            fs::path(source->words.front()).filename().replace_extension(call.goal == Goal::assembly ? ".s" : ".o");
        if (const int status = compile_rewritten(compiler, path, call.output.empty() ? usual.string() : call.output))
            return status;
    }
    return 0;
}

int replace_program(HostCompiler& compiler, const Translations& translations, const Names& library) {
    Names words;
    for (const Input& argument : compiler.call.arguments) {
        const auto translation = translations.find(&argument);
        if (translation == translations.end()) {
            if (argument.role != Input::Role::for_side_file) words = followed_by(std::move(words), argument.words);
            continue;
        }
        const std::string object = compiler.temporary(".o");
        if (const int status = compile_rewritten(compiler, translation->second, object)) return status;
        words = followed_by(std::move(words), {"-x", "none", object, "-x", argument.language});
    }
    words = followed_by(std::move(words), library);
    const auto link = [&](const Names& more) {
        const Names all = followed_by(words, more);
        return compiler.run(all, Shown::nothing) == 0 ? 0 : compiler.run(all);
    };
    if (const int status = translations.empty() ? 0 : link({})) return status;
    const Names separating = separating_options(compiler);
    return separating.empty() ? 0 : link(separating);
}

}  // namespace

// The command first runs as it was given, so its messages, its lists of dependencies and its other side files are
// exactly the compiler's own. Only the objects or the program are then made again.
int build(const CompilerCall& call) {
    HostCompiler compiler(call);
    if (call.goal == Goal::other) return compiler.run(call.words(), Shown::all, /*is_users=*/true);
    std::vector<const Input*> sources;
    for (const Input& argument : call.arguments) {
        const bool is_input = argument.role == Input::Role::other_input || argument.role == Input::Role::c_source;
        if (is_input && argument.words.front() == "-") compiler.keep_input();
        if (argument.role == Input::Role::c_source) sources.push_back(&argument);
    }
    const Names library = call.goal == Goal::program ? library_options(compiler) : Names{};
    const bool prints_later = call.goal != Goal::program && (call.output == "-" || call.output == "/dev/stdout") &&
                              sources.size() == 1 && !is_pipe(sources.front()->words.front());
    const Names words = followed_by(call.words(), library);
    Stopwatch watch;
    if (const int status = compiler.run(words, prints_later ? Shown::messages : Shown::all, /*is_users=*/true))
        return status;
    const double seconds_for_each = call.analysis_seconds.value_or(
        least_analysis_s + analysis_per_compile * watch.lap() / double(std::max<std::size_t>(sources.size(), 1)));

    Translations translations;
    double deadline = processor_time();
    for (const Input* source : sources) {
        deadline += seconds_for_each;
        if (const std::optional<std::string> path = translate(compiler, source->words.front(), deadline))
            translations[source] = *path;
    }
    if (prints_later && translations.empty()) return compiler.run(words, Shown::output, /*is_users=*/true);
    return call.goal == Goal::program ? replace_program(compiler, translations, library)
                                      : replace_objects(compiler, translations);
}

}  // namespace pdlb::cc
