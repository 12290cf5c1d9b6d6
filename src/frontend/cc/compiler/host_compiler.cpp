#include "frontend/cc/compiler/host_compiler.hpp"

#include <fmt/core.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/raw_ostream.h>
#include <unistd.h>

#include "frontend/cc/polyhedral/nest.hpp"
#include "pdlb/error.hpp"
#include "support/files.hpp"

namespace pdlb::cc {

Names followed_by(Names first, const Names& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

HostCompiler::~HostCompiler() {
    std::error_code ignored;
    if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
}

std::string HostCompiler::temporary(std::string_view extension) {
    if (folder_.empty()) {
        llvm::SmallString<128> made;
        if (const std::error_code error = llvm::sys::fs::createUniqueDirectory("pdlb-cc", made)) {
            throw Error(
                fmt::format("cannot make a temporary folder: {}; name another place in TMPDIR", error.message()));
        }
        folder_ = made.str().str();
    }
    return folder_ / fmt::format("{}{}", ++files_, extension);
}

void HostCompiler::keep_input() {
    if (input_) return;
    const auto text = llvm::MemoryBuffer::getSTDIN();
    if (!text) throw Error("cannot read the standard input: " + text.getError().message());
    input_ = temporary(".input");
    write_file_atomically(*input_, (*text)->getBuffer());
}

int HostCompiler::run(const Names& words, Shown shown, bool is_users) {
    std::vector<llvm::StringRef> environment;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const llvm::StringRef name = llvm::StringRef(*entry).split('=').first;
        if (is_users || (name != "DEPENDENCIES_OUTPUT" && name != "SUNPRO_DEPENDENCIES"))
            environment.emplace_back(*entry);
    }
    const llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName(call.compiler);
    std::vector<llvm::StringRef> command{call.compiler};
    command.insert(command.end(), words.begin(), words.end());
    std::string response;
    if (!llvm::sys::commandLineFitsWithinSystemLimits(call.compiler, command)) {
        response = "@" + temporary(".rsp");
        std::string text;
        llvm::raw_string_ostream lines(text);
        for (const std::string& word : words) llvm::sys::printArg(lines << '\n', word, /*Quote=*/true);
        write_file_atomically(response.substr(1), text);
        command = {call.compiler, response};
    }
    using Stream = std::optional<llvm::StringRef>;  // An empty name discards it.
    const auto stream = [&](Shown kind) { return shown == Shown::all || shown == kind ? Stream() : Stream(""); };
    const std::array streams{input_ ? Stream(*input_) : Stream(), stream(Shown::output), stream(Shown::messages)};
    std::string problem = "it was not found";
    const int status =
        program ? llvm::sys::ExecuteAndWait(*program, command, llvm::ArrayRef(environment), streams, 0, 0, &problem)
                : -1;
    if (status < 0)
        throw Error(fmt::format(
            "cannot run the C compiler '{}': {}; install gcc, or name another with --cc=", call.compiler, problem));
    return status;
}

const RewriteOptions& HostCompiler::rewrite_options() {
    if (rewriting_) return *rewriting_;
    if (!call.obstacle().empty()) throw Unfit(fmt::format("a kernel cannot follow '{}'", call.obstacle()));
    const std::string path = temporary(".macros");
    if (run(followed_by(call.options(), {"-w", "-dM", "-E", "-xc", "/dev/null", "-o", path}), Shown::output) != 0)
        throw Unfit("the C compiler does not list its macros");
    const std::string macros = read_file(path, std::uint64_t{1} << 30U);
    const auto defines = [&](std::string_view start) {
        return macros.find(fmt::format("#define {}", start)) != std::string::npos;
    };
    if (!defines("__LP64__ ")) throw Unfit("it is not compiled for a 64-bit processor");
    if (defines("__FLT_EVAL_METHOD__ 2") || defines("__FLT_EVAL_METHOD__ 1\n") || defines("__FLT_EVAL_METHOD__ -1"))
        throw Unfit("the C compiler keeps more bits than a float or a double has, as under -mfpmath=387");

    RewriteOptions options{{defines("__CHAR_UNSIGNED__ ") ? "-funsigned-char" : "-fsigned-char"}, call.compiler};
    // A reproducible build's objects must not depend on the folders that these options name.
    for (const std::string& option : call.options()) {
        const std::size_t start = option.find('=') + 1;
        const std::size_t end = option.rfind('=');
        const bool maps_files = option.starts_with("-ffile-prefix-map=") || option.starts_with("-fmacro-prefix-map=");
        if (maps_files && end >= start)
            options.prefix_maps.emplace_back(option.substr(start, end - start), option.substr(end + 1));
        if (!maps_files && !option.starts_with("-fdebug-prefix-map=")) options.compiler_options += " " + option;
    }
    const std::string standard = call.last_of({"-std=", "-ansi"});
    for (const std::string& option : {standard, call.last_of({"-fshort-enums", "-fno-short-enums"}),
                                      call.last_of({"-fshort-wchar", "-fno-short-wchar"})}) {
        if (!option.empty()) options.language.push_back(option);
    }
    options.is_for_shared_library = defines("__PIC__ ") && !defines("__PIE__ ");
    options.can_link_thread_locals = !call.has({"-femulated-tls", "-ftls-model=local-exec"});
    // Unasked, GCC fuses only in its own dialects of C, and Clang in all.
    const std::string contraction = call.last_of({"-ffp-contract="});
    options.allows_fusing =
        contraction.empty() ? defines("__clang__ ") || !defines("__STRICT_ANSI__ ") : !contraction.ends_with("=off");
    const bool can_fuse =
        defines("__FP_FAST_FMA") || defines("__FMA__ ") || defines("__FMA4__ ") || defines("__ARM_FEATURE_FMA ");
    const bool is_fast = defines("__FAST_MATH__ ");
    const bool may_reorder = call.may_reorder_sums || is_fast || defines("__ASSOCIATIVE_MATH__ ") ||
                             call.last_of({"-fassociative-math", "-fno-associative-math"}) == "-fassociative-math";
    if (!may_reorder &&
        (defines("__RECIPROCAL_MATH__ ") || defines("__NO_SIGNED_ZEROS__ ") || defines("__FINITE_MATH_ONLY__ 1")))
        throw Unfit("a kernel cannot follow only a part of -ffast-math; give all of it");
    options.arithmetic = {.is_fast = is_fast,
                          .may_reorder_sums = may_reorder,
                          .sets_errno = !defines("__NO_MATH_ERRNO__ "),
                          .may_fuse = options.allows_fusing && can_fuse,
                          .is_optimized = defines("__OPTIMIZE__ ") && call.last_of({"-O"}) != "-Og"};
    options.arithmetic.has_openmp = defines("_OPENMP ");
    options.has_only_simd = !options.arithmetic.has_openmp && call.has({"-fopenmp-simd"});
    return rewriting_.emplace(std::move(options));
}

}  // namespace pdlb::cc
