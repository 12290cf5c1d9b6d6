#include "device/opencl/pocl_barriers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "device/opencl/cl.hpp"
#include "job/source_lines.hpp"
#include "kernel/analysis/analysis.hpp"
#include "kernel/analysis/synchronizing_names.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace pdlb::device {
namespace {

bool names_barrier(std::string_view code) {
    for (auto word = code.begin(); word != code.end();) {
        const auto end = std::find_if_not(word, code.end(), is_in_word);
        if (kernel::is_synchronizing_name({word, end})) return true;
        word = std::find_if(end, code.end(), is_in_word);
    }
    return false;
}

}  // namespace

bool may_have_barriers(const ProgramSource& source) {
    if (source.name == macro_probe_name) return false;
    const auto may_have_one = [&](const SourceLine& line) {
        // Pasted tokens may spell the name of a collective function.
        const bool pastes = line.code.find("##") != std::string::npos && line.code.find("_group_") != std::string::npos;
        return (line.directive == "include" && !source.search_folders.empty()) || pastes || names_barrier(line.code);
    };
    return std::ranges::any_of(source.options, names_barrier) ||
           std::ranges::any_of(split_source_lines(source.text), may_have_one);
}

std::optional<std::string> with_safe_barriers(const ProgramSource& source, const Home& home, const MacroQuery& query) {
    if (!may_have_barriers(source)) return std::nullopt;
    kernel::Analyzer analyzer(home);
    // Every guarded kernel tests these, so they are not worth a query.
    const bool skips_pixels = std::ranges::count(source.options, "-DPDLB_SKIPS_STRAY_PIXELS") > 0;
    const MacroValues known{{"__clang__", "1"},
                            {"PDLB_SKIPS_STRAY_PIXELS", skips_pixels ? std::optional("1") : std::nullopt}};
    kernel::AnalysisRequest request{&source, known, {.is_in_phases = true}};
    auto answer = analyzer.analyze(std::array{request}).front();
    while (!answer->unknown_macros.empty()) {
        request.macros.merge(query(answer->unknown_macros, source.options));
        answer = analyzer.analyze(std::array{request}).front();
    }
    if (answer->lacks_analyzer) throw NoAnalyzer();
    if (!answer->error.empty()) {
        throw Refusal(fmt::format(
            "PoCL may miscompile the barriers of {}, and pdlb cannot rewrite them: {}\nChange that, or use another "
            "driver, such as Intel's CPU runtime",
            source.name, answer->error));
    }
    PDLB_LOG(debug, "rewrite", "{} {}", source.name,
             answer->text ? "is rewritten for its barriers" : "needs no change for barriers");
    return answer->text;
}

}  // namespace pdlb::device
