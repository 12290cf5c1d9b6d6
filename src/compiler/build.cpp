#include "compiler/build.hpp"

#include <fmt/core.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/printable.hpp"
#include "pdlb/error.hpp"
#include "polyhedral/nest.hpp"

namespace pdlb::core {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t max_preprocessed_bytes = std::uint64_t{1} << 30U;

class WorkFolder {
public:
    WorkFolder() {
        llvm::SmallString<128> made;
        if (const std::error_code error = llvm::sys::fs::createUniqueDirectory("pdlb-cc", made)) {
            throw Error(
                fmt::format("cannot make a temporary folder: {}; name another place in TMPDIR", error.message()));
        }
        path_ = made.str().str();
    }
    WorkFolder(const WorkFolder&) = delete;
    WorkFolder& operator=(const WorkFolder&) = delete;
    ~WorkFolder() {
        std::error_code ignored;
        fs::remove_all(path_, ignored);
    }

    std::string file(std::size_t number, std::string_view extension) const {
        return path_ / fmt::format("{}{}", number, extension);
    }

private:
    fs::path path_;
};

int run_compiler(const CompilerCall& call, const Names& arguments, const Names& more, bool is_quiet = false) {
    const llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName(call.compiler);
    std::vector<llvm::StringRef> words{call.compiler};
    words.insert(words.end(), arguments.begin(), arguments.end());
    words.insert(words.end(), more.begin(), more.end());
    const std::optional<llvm::StringRef> errors = is_quiet ? std::optional<llvm::StringRef>("") : std::nullopt;
    std::string problem = "it was not found";
    const int status = program ? llvm::sys::ExecuteAndWait(*program, words, std::nullopt,
                                                           {std::nullopt, std::nullopt, errors}, 0, 0, &problem)
                               : -1;
    if (status < 0)
        throw Error(fmt::format(
            "cannot run the C compiler '{}': {}; install gcc, or name another with --cc=", call.compiler, problem));
    return status;
}

/// A program with no nest for the pool does not come to need the library.
Names library_options() {
    const fs::path programs = fs::canonical("/proc/self/exe").parent_path();
    for (const char* relative : {"../lib", PDLB_INSTALLED_LIBRARIES}) {
        const fs::path library = (programs / relative / PDLB_LIBRARY_FILE).lexically_normal();
        if (!fs::exists(library)) continue;
        return {
            "-Wl,--push-state,--as-needed", "-Xlinker", library, "-Wl,--pop-state", "-Xlinker", "-rpath", "-Xlinker",
            library.parent_path()};
    }
    throw Error(
        fmt::format("{} is not in the lib folder beside {}: install pdlb again", PDLB_LIBRARY_FILE, programs.string()));
}

/// Leaves the rewritten program in `path`. False if the file is to be compiled as it is.
bool translate(const CompilerCall& call, const std::string& source, const std::string& path) {
    Rewritten rewritten;
    try {
        if (!call.obstacle.empty()) throw Unfit(fmt::format("a kernel cannot follow '{}'", call.obstacle));
        if (run_compiler(call, call.options, {"-E", source, "-o", path}, true) != 0) return false;
        rewritten = rewrite(read_file(path, max_preprocessed_bytes), call.rewriting);
    } catch (const Unfit& unfit) {
        rewritten.explanation = printable(fmt::format("{}: left alone: {}", source, unfit.what())) + "\n";
    }
    if (call.explains) fmt::print("{}", rewritten.explanation);
    std::fflush(stdout);
    if (rewritten.program.empty()) return false;
    write_file_atomically(path, rewritten.program);
    if (call.emit_folder) {
        const std::string stem = *call.emit_folder / fs::path(source).stem();
        write_file_atomically(stem + ".pdlb.cl", rewritten.kernels);
        write_file_atomically(stem + ".pdlb.h", rewritten.host);
        write_file_atomically(stem + ".pdlb.i", rewritten.program);
    }
    return true;
}

}  // namespace

int build(const CompilerCall& call) {
    using enum CompilerCall::Goal;
    if (call.goal == other) return run_compiler(call, call.arguments, {});
    const WorkFolder folder;
    std::vector<std::size_t> translated;
    for (const std::size_t source : call.sources) {
        if (translate(call, call.arguments[source], folder.file(source, ".i"))) translated.push_back(source);
    }
    // What is inserted moves the original loops, and one that comes to cross a cache line can take half as long again.
    Names options{"-falign-loops=64"};
    options.insert(options.end(), call.options.begin(), call.options.end());
    const auto compile = [&](std::size_t source, const std::string& output) {
        return run_compiler(call, options,
                            {"-w", call.goal == assembly ? "-S" : "-c", folder.file(source, ".i"), "-o", output});
    };

    if (call.goal != program) {
        int status = run_compiler(call, call.arguments, {});  // For its messages and its lists of dependencies.
        for (const std::size_t source : translated) {
            const fs::path usual =
                fs::path(call.arguments[source]).filename().replace_extension(call.goal == assembly ? ".s" : ".o");
            if (status == 0) status = compile(source, call.output.empty() ? usual.string() : call.output);
        }
        return status;
    }
    Names arguments = call.arguments;
    for (const std::size_t source : translated) {
        arguments[source] = folder.file(source, ".o");
        int status = run_compiler(call, call.options, {"-c", call.arguments[source], "-o", arguments[source]});
        if (status == 0) status = compile(source, arguments[source]);
        if (status != 0) return status;
    }
    const bool can_load_library = !call.obstacle.starts_with("-static") && call.obstacle != "-m32" &&
                                  call.obstacle != "-mx32" && std::ranges::count(arguments, "-r") == 0;
    return run_compiler(call, arguments, can_load_library ? library_options() : Names{});
}

}  // namespace pdlb::core
