#include "compiler/command_line.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "base/text.hpp"
#include "pdlb/error.hpp"

namespace pdlb::core {
namespace {

using Spellings = std::initializer_list<std::string_view>;

bool is_any(std::string_view option, Spellings spellings) {
    return std::ranges::count(spellings, option) > 0;
}

bool starts_with_any(std::string_view option, Spellings starts) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return option.starts_with(start); });
}

bool takes_next_argument(std::string_view option) {
    return is_any(option, {"-o",      "-I",         "-D",        "-U",       "-L",          "-l",
                           "-x",      "-B",         "-T",        "-u",       "-z",          "-e",
                           "-MF",     "-MT",        "-MQ",       "-include", "-imacros",    "-isystem",
                           "-iquote", "-idirafter", "-isysroot", "-Xlinker", "-Xassembler", "-Xpreprocessor",
                           "-Xclang", "--param",    "--sysroot", "-target"});
}

bool is_for_files(std::string_view option) {
    return !starts_with_any(option, {"-o", "-l", "-L", "-Wl,", "-Xlinker", "-M", "-Wp,-M", "-T"}) &&
           !is_any(option, {"-c", "-S", "-u", "-z", "-e", "-s", "-r", "-shared", "-rdynamic", "-pie", "-no-pie"});
}

bool is_obstacle(std::string_view option) {
    return is_any(option, {"-m32", "-mx32", "-fwrapv", "-ftrapv", "-fno-strict-overflow", "-frounding-math",
                           "-fsignaling-nans", "--coverage", "-P", "-fsingle-precision-constant", "-ffreestanding",
                           "-nostdlib", "-static", "-static-pie", "-traditional-cpp"}) ||
           starts_with_any(option, {"-x", "-mfpmath=387", "-fpack-struct", "-fno-builtin", "-fsanitize=", "-fprofile-",
                                    "-fsso-struct", "-fexec-charset"});
}

}  // namespace

CompilerCall::CompilerCall(const std::vector<std::string>& given) {
    bool has_input = false;
    for (auto at = given.begin(); at != given.end(); ++at) {
        const std::string& word = *at;
        const std::string after_sign = word.substr(std::min(word.find('='), word.size() - 1) + 1);
        if (word == "--explain") {
            explains = true;
        } else if (word == "--reorder-sums") {
            rewriting.may_reorder_sums = true;
        } else if (word == "--emit" || word.starts_with("--emit=")) {
            emit_folder = after_sign.empty() ? "." : after_sign;
        } else if (word.starts_with("--cc=")) {
            compiler = after_sign;
        } else if (!word.starts_with('-') || word == "-") {
            if (word.ends_with(".c")) sources.push_back(arguments.size());
            if (word.starts_with('@')) obstacle = word;
            arguments.push_back(word);
            has_input = true;
        } else {
            if (takes_next_argument(word) && at + 1 == given.end())
                throw InputError(fmt::format("'{}' needs a value after it", word));
            const auto end = at + (takes_next_argument(word) ? 2 : 1);
            arguments.insert(arguments.end(), at, end);
            if (is_for_files(word)) options.insert(options.end(), at, end);
            if (word.starts_with("-o")) output = word == "-o" ? *(at + 1) : word.substr(2);
            at = end - 1;
        }
    }

    const auto has = [&](Spellings spellings) {
        return std::ranges::any_of(arguments, [&](const std::string& each) { return is_any(each, spellings); });
    };
    if (has_input && !has({"-E", "-M", "-MM", "-fsyntax-only", "-###"}))
        goal = has({"-S"}) ? Goal::assembly : has({"-c"}) ? Goal::objects : Goal::program;
    if (goal != Goal::other &&
        std::ranges::none_of(options, [](const std::string& option) { return option.starts_with("-O"); })) {
        options.emplace_back("-O3");
        arguments.emplace_back("-O3");
    }
    for (const std::string& option : options) {
        if (is_obstacle(option)) obstacle = option;
        if (option.starts_with("-std=") ||
            is_any(option, {"-ansi", "-funsigned-char", "-fsigned-char", "-fshort-enums", "-fshort-wchar"})) {
            rewriting.language.push_back(option);
        }
    }
    rewriting.may_reorder_sums = rewriting.may_reorder_sums || has({"-ffast-math", "-Ofast", "-fassociative-math"});
    rewriting.may_contract = has({"-ffast-math", "-Ofast", "-ffp-contract=fast", "-ffp-contract=on"});
    rewriting.has_openmp = has({"-fopenmp"});
    rewriting.compiler_options = compiler + " " + join(options, " ");
}

}  // namespace pdlb::core
