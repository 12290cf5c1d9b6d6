#include "kernel/tuning/program_variants.hpp"

#include <fmt/core.h>

#include <ranges>

#include "kernel/rewrite/wrapper.hpp"
#include "kernel/tuning/search_space.hpp"
#include "support/log.hpp"

namespace pdlb::kernel {
namespace {

/// A driver inlines the kernel into its wrapper, and then knows of its arguments what the wrapper says.
Wrapper tuning_wrapper(const KernelSignature& kernel, const KernelCode& code, const Constants& constants) {
    Wrapper wrapper{.name = ProgramVariants::name_of(kernel)};
    for (std::size_t position = 0; position < kernel.parameters.size(); ++position) {
        const std::string name = wrapper_name_of(kernel, position);
        std::string declaration = wrapper_declaration_of(kernel, position);
        const Parameter::Kind kind = kernel.parameters[position].kind;
        if (code.restricts && (kind == Parameter::Kind::global || kind == Parameter::Kind::constant))
            declaration.insert(declaration.size() - name.size(), "restrict ");
        wrapper.parameters.push_back(std::move(declaration));
        // A pointer to void converts to the kernel's own type without a warning.
        const char* cast = kind == Parameter::Kind::global  ? "(__global void*)"
                           : kind == Parameter::Kind::local ? "(__local void*)"
                                                            : "";
        wrapper.arguments.push_back(cast + name);
    }
    for (const auto& [position, bits] : code.specializes ? constants : Constants{})
        wrapper.arguments[position] = fmt::format("{}UL", bits);
    return wrapper;
}

/// NVIDIA's compiler keeps few loads under way unless it may use more registers. Even a tuned group of the largest size
/// has room for these. Other drivers do not get that option.
void unroll(const std::vector<std::size_t>& loops, ProgramSource& program) {
    for (const std::size_t offset : std::views::reverse(loops)) program.text.insert(offset, "_Pragma(\"unroll 64\") ");
    program.options.emplace_back("-cl-nv-maxrregcount=200");
}

}  // namespace

ProgramVariants::ProgramVariants(std::shared_ptr<const ProgramSource> source,
                                 std::shared_ptr<const ProgramAnalysis> analysis, MacroValues macros,
                                 const DeviceInfo& device, Home home)
    : source_(std::move(source)),
      analysis_(std::move(analysis)),
      macros_(std::move(macros)),
      home_(std::move(home)),
      first_(source_) {
    for (const KernelAnalysis& kernel : analysis_->kernels) {
        if (is_restricted_at_once(kernel, device))
            first_ = wrap_kernel(*first_, kernel.signature, tuning_wrapper(kernel.signature, {.restricts = true}, {}));
    }
}

std::shared_ptr<const ProgramSource> ProgramVariants::source_of(const KernelSignature& kernel, const KernelCode& code,
                                                                const Constants& constants, Effort effort) const {
    ProgramSource program = without_warnings(*source_);
    if (code.factor > 1) {
        const AnalysisRequest request{source_.get(), macros_, {kernel.name, code.axis, code.factor}};
        Analyzer analyzer(home_);
        const auto answer =
            effort == Effort::any ? analyzer.analyze(std::array{request}).front() : analyzer.load(request.key());
        if (!answer) return nullptr;
        if (!answer->text) {
            PDLB_LOG(debug, "tune", "kernel '{}' cannot be coarsened: {}", kernel.name, answer->error);
            return nullptr;
        }
        program.text = *answer->text;
    }
    if (code.unrolls) unroll(find(kernel.name)->tuning.short_loops, program);
    return wrap_kernel(program, kernel, tuning_wrapper(kernel, code, constants));
}

bool ProgramVariants::is_refused(const KernelSignature& kernel, const KernelCode& code) const {
    if (code.factor == 1) return false;
    const auto answer =
        Analyzer(home_).load(AnalysisRequest{source_.get(), macros_, {kernel.name, code.axis, code.factor}}.key());
    return answer && !answer->text;
}

}  // namespace pdlb::kernel
