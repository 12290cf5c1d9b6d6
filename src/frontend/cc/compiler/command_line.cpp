#include "frontend/cc/compiler/command_line.hpp"

#include <fmt/core.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Error.h>

#include <algorithm>
#include <map>

#include "pdlb/error.hpp"

namespace pdlb::cc {
namespace {

using Spellings = std::initializer_list<std::string_view>;
using Role = CompilerCall::Argument::Role;

bool is_any(std::string_view option, Spellings spellings) {
    return std::ranges::count(spellings, option) > 0;
}

bool starts_with_any(std::string_view option, Spellings starts) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return option.starts_with(start); });
}

std::vector<std::string> with_response_files_read(const std::vector<std::string>& given) {
    llvm::BumpPtrAllocator memory;
    llvm::SmallVector<const char*> words;
    for (const std::string& word : given) words.push_back(word.c_str());
    if (llvm::Error error =
            llvm::cl::ExpansionContext(memory, llvm::cl::TokenizeGNUCommandLine).expandResponseFiles(words))
        throw InputError(llvm::toString(std::move(error)));
    return {words.begin(), words.end()};
}

/// GCC's long spellings of the options that matter here, as their short ones.
std::string short_spelling(const std::string& word) {
    static const std::map<std::string, std::string> spellings{{"--output", "-o"},
                                                              {"--language", "-x"},
                                                              {"--compile", "-c"},
                                                              {"--assemble", "-S"},
                                                              {"--preprocess", "-E"},
                                                              {"--dependencies", "-M"},
                                                              {"--static", "-static"},
                                                              {"--user-dependencies", "-MM"},
                                                              {"--shared", "-shared"},
                                                              {"--ansi", "-ansi"},
                                                              {"--write-dependencies", "-MD"},
                                                              {"--write-user-dependencies", "-MMD"},
                                                              {"--save-temps", "-save-temps"}};
    if (word.starts_with("--std=")) return word.substr(1);
    if (word.starts_with("--optimize=")) return "-O" + word.substr(word.find('=') + 1);
    const std::size_t sign = std::min(word.find('='), word.size());
    const auto found = spellings.find(word.substr(0, sign));
    return found != spellings.end() ? found->second + word.substr(std::min(sign + 1, word.size())) : word;
}

bool takes_next_argument(std::string_view option) {
    return is_any(option, {"-o",
                           "-I",
                           "-D",
                           "-U",
                           "-A",
                           "-L",
                           "-l",
                           "-x",
                           "-B",
                           "-T",
                           "-u",
                           "-z",
                           "-e",
                           "-MF",
                           "-MT",
                           "-MQ",
                           "-MJ",
                           "-include",
                           "-imacros",
                           "-isystem",
                           "-iquote",
                           "-idirafter",
                           "-isysroot",
                           "-iprefix",
                           "-iwithprefix",
                           "-iwithprefixbefore",
                           "-imultilib",
                           "-Xlinker",
                           "-Xassembler",
                           "-Xpreprocessor",
                           "-Xclang",
                           "-mllvm",
                           "-target",
                           "-specs",
                           "-wrapper",
                           "-aux-info",
                           "-dumpbase",
                           "-dumpbase-ext",
                           "-dumpdir",
                           "--param",
                           "--sysroot",
                           "--std",
                           "--include",
                           "--imacros",
                           "--include-directory",
                           "--define-macro",
                           "--undefine-macro",
                           "--specs",
                           "--library-directory",
                           "--for-linker",
                           "--entry"});
}

Role role_of(std::string_view option) {
    if (starts_with_any(option, {"-M", "-Wp,-M", "-Wl,--dependency-file=", "-save-temps", "-aux-info", "-fdump-",
                                 "-fstack-usage", "-fcallgraph-info", "-fopt-info", "-dumpbase", "-dumpdir"}))
        return Role::for_side_file;
    const bool is_for_command =
        starts_with_any(option, {"-o", "-x", "-l", "-L", "-Wl,", "-Xlinker", "-T"}) ||
        is_any(option, {"-c", "-S", "-u", "-z", "-e", "-s", "-r", "-v", "-shared", "-rdynamic", "-pie", "-no-pie"});
    return is_for_command ? Role::for_command : Role::for_each_file;
}

/// Each option of a list such as `-Wp,-MD,a.d,-DX` on its own, since their roles may differ.
std::vector<std::string> preprocessor_options(llvm::StringRef list) {
    llvm::SmallVector<llvm::StringRef> parts;
    list.split(parts, ',');
    std::vector<std::string> options;
    for (const llvm::StringRef part : llvm::ArrayRef(parts).drop_front()) {
        const bool is_value =
            !options.empty() && (!part.starts_with("-") ||
                                 is_any(options.back(), {"-Wp,-MD", "-Wp,-MMD", "-Wp,-MF", "-Wp,-MT", "-Wp,-MQ"}));
        if (!is_value) options.emplace_back("-Wp");
        options.back() += "," + part.str();
    }
    return options;
}

bool is_obstacle(std::string_view option) {
    return is_any(option, {"-fwrapv",
                           "-ftrapv",
                           "-fno-strict-overflow",
                           "-frounding-math",
                           "-fsignaling-nans",
                           "--coverage",
                           "-coverage",
                           "-p",
                           "-pg",
                           "-P",
                           "-fsingle-precision-constant",
                           "-ffreestanding",
                           "-nostdlib",
                           "-static",
                           "-static-pie",
                           "-traditional-cpp",
                           "-fdirectives-only",
                           "-fpreprocessed",
                           "-mms-bitfields",
                           "-fsplit-stack",
                           "-fopenacc"}) ||
           starts_with_any(
               option, {"-fpack-struct", "-fno-builtin", "-fsanitize=", "-fprofile-", "-fsso-struct", "-fexec-charset",
                        "-fwide-exec-charset", "-finstrument-functions", "-mlong-double", "-mpc", "-fplan9"});
}

/// The compiler precompiles a header, and links nothing for it.
bool is_linked(const CompilerCall::Argument& argument) {
    const std::string& word = argument.words.front();
    if (argument.role != Role::c_source && argument.role != Role::other_input) return word.starts_with("-l");
    return argument.language == "none" ? !word.ends_with(".h") && !word.ends_with(".hpp")
                                       : !argument.language.ends_with("-header");
}

}  // namespace

bool CompilerCall::take_own_option(const std::string& word) {
    const std::string after_sign = word.substr(std::min(word.find('='), word.size() - 1) + 1);
    if (word == "--explain") {
        explains = true;
    } else if (word == "--reorder-sums") {
        may_reorder_sums = true;
    } else if (word == "--emit" || word.starts_with("--emit=")) {
        emit_folder = after_sign.empty() ? "." : after_sign;
    } else if (word.starts_with("--analysis-seconds")) {
        double seconds = 0;
        if (llvm::StringRef(after_sign).getAsDouble(seconds) || !(seconds >= 0))
            throw InputError(fmt::format("'{}' needs a number of seconds, as in --analysis-seconds=60", word));
        analysis_seconds = seconds;
    } else if (word.starts_with("--cc=")) {
        compiler = after_sign;
    } else {
        return false;
    }
    return true;
}

CompilerCall::CompilerCall(const std::vector<std::string>& given) {
    const std::vector<std::string> all = with_response_files_read(given);
    std::string language = "none";
    for (auto at = all.begin(); at != all.end(); ++at) {
        if (take_own_option(*at)) continue;
        const std::string word = short_spelling(*at);
        if (!word.starts_with('-') || word == "-") {
            const bool is_c = language == "c" || (language == "none" && word.ends_with(".c"));
            arguments.push_back({{word}, is_c ? Role::c_source : Role::other_input, language});
            continue;
        }
        if (word.starts_with("-Wp,")) {
            for (const std::string& each : preprocessor_options(word)) arguments.push_back({{each}, role_of(each)});
            continue;
        }
        Argument& option = arguments.emplace_back(Argument{{word}, role_of(word)});
        if (takes_next_argument(word)) {
            if (++at == all.end()) throw InputError(fmt::format("'{}' needs a value after it", word));
            option.words.push_back(*at);
        }
        if (word == "--std") option.words = {"-std=" + *at};
        if (word.starts_with("-o")) output = word == "-o" ? *at : word.substr(2);
        if (word.starts_with("-x")) language = word == "-x" ? *at : word.substr(2);
    }

    const bool only_asks = has({"-E", "-M", "-MM", "-fsyntax-only", "-###", "--version", "--help", "-dumpversion",
                                "-dumpfullversion", "-dumpmachine", "-dumpspecs"}) ||
                           !last_of({"-print-", "--print-", "--help="}).empty();
    if (only_asks || std::ranges::none_of(arguments, is_linked)) return;
    goal = has({"-S"}) ? Goal::assembly : has({"-c"}) ? Goal::objects : Goal::program;
    if (last_of({"-O"}).empty()) arguments.push_back({{"-O3"}, Role::for_each_file});
}

std::vector<std::string> CompilerCall::words() const {
    std::vector<std::string> all;
    for (const Argument& each : arguments) all.insert(all.end(), each.words.begin(), each.words.end());
    return all;
}

std::vector<std::string> CompilerCall::options() const {
    std::vector<std::string> all;
    for (const Argument& each : arguments) {
        if (each.role == Role::for_each_file) all.insert(all.end(), each.words.begin(), each.words.end());
    }
    return all;
}

std::string CompilerCall::last_of(Spellings starts) const {
    std::string last;
    for (const Argument& each : arguments) {
        if (starts_with_any(each.words.front(), starts)) last = each.words.front();
    }
    return last;
}

bool CompilerCall::has(Spellings spellings) const {
    return std::ranges::any_of(arguments, [&](const Argument& each) { return is_any(each.words.front(), spellings); });
}

std::string CompilerCall::obstacle() const {
    const auto found =
        std::ranges::find_if(arguments, [](const Argument& each) { return is_obstacle(each.words.front()); });
    return found != arguments.end() ? found->words.front() : "";
}

}  // namespace pdlb::cc
