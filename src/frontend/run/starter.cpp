#include "frontend/run/starter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "kernel/analysis/analysis.hpp"
#include "pdlb/error.hpp"
#include "report/json_text.hpp"
#include "support/embedded_file.hpp"
#include "support/text.hpp"

namespace pdlb::run {

std::span<const EmbeddedFile> schema_files();

namespace {

using ParameterKind = Parameter::Kind;

constexpr std::size_t bytes_of_unknown_type = 4;

/// As JSON, in a place where braces would stand for a parameter.
std::string quoted_literal(std::string_view text) {
    std::string doubled;
    for (const char letter : text) doubled.append(letter == '{' || letter == '}' ? 2 : 1, letter);
    return report::json_text(doubled);
}

bool is_pointer(const Parameter& parameter) {
    return parameter.kind == ParameterKind::global || parameter.kind == ParameterKind::constant;
}

/// Whether an integer's name is one of those that people give to an extent.
bool names_an_extent(const Parameter& parameter) {
    if (!parameter.type || is_floating(parameter.type->scalar) || size_of(parameter.type->scalar) < 2) return false;
    std::string name = parameter.name;
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return char(std::tolower(letter)); });
    constexpr std::array<std::string_view, 12> words{"size",  "count", "len",  "num", "width", "height",
                                                     "depth", "rows",  "cols", "dim", "pitch", "elements"};
    return (name.size() == 1 && std::string_view("mwh").find(name) != std::string_view::npos) ||
           (name.size() <= 3 && (name.starts_with('n') || name.starts_with("ld"))) || name.starts_with("n_") ||
           std::ranges::any_of(words, [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

/// For each term, the power of the extent that it grows with: 2 for `row * n + column`.
std::vector<std::size_t> degrees_of_terms(const kernel::KernelAnalysis& kernel) {
    constexpr double widest_element_bytes = 128;
    std::vector<std::size_t> degrees;
    for (kernel::TermId id = 0; id < kernel.work.terms.size(); ++id) {
        const kernel::TermNode& term = kernel.work.terms[id];
        std::size_t degree = 0;
        for (const kernel::TermId operand : std::span(term.operands).first(kernel::traits_of(term.op).operands)) {
            degree =
                term.op == kernel::TermOp::multiply ? degree + degrees[operand] : std::max(degree, degrees[operand]);
        }
        if (term.op == kernel::TermOp::argument) {
            degree = names_an_extent(kernel.signature.parameters.at(std::size_t(term.number))) ? 1 : 0;
        } else if (term.op == kernel::TermOp::constant) {
            degree = term.number > widest_element_bytes ? 1 : 0;
        } else if (term.op == kernel::TermOp::global_size || term.op == kernel::TermOp::global_id ||
                   term.op == kernel::TermOp::group_id || term.op == kernel::TermOp::counter) {
            degree = 1;
        }
        degrees.push_back(std::min<std::size_t>(degree, 3));
    }
    return degrees;
}

/// Of any address in the loop.
std::size_t highest_degree(const kernel::WorkLoop& loop, const std::vector<std::size_t>& degrees) {
    std::size_t highest = 0;
    for (const kernel::WorkBlock& block : loop.blocks) {
        for (const kernel::MemoryAccess& access : block.accesses) highest = std::max(highest, degrees[access.address]);
    }
    for (const kernel::WorkLoop& inner : loop.loops) highest = std::max(highest, highest_degree(inner, degrees));
    return highest;
}

class JobSketch {
public:
    explicit JobSketch(const kernel::KernelAnalysis& kernel)
        : kernel_(kernel), parameters_(kernel.signature.parameters) {
        for (kernel::TermId id = 0; id < kernel.work.terms.size(); ++id) {
            const kernel::TermNode& term = kernel.work.terms[id];
            const bool is_id = term.op == kernel::TermOp::global_id || term.op == kernel::TermOp::local_id ||
                               term.op == kernel::TermOp::group_id;
            if (is_id) dimensions_ = std::clamp<std::size_t>(std::size_t(term.number) + 1, dimensions_, 3);
        }
        const auto is_taken = [&](const Parameter& other) {
            return other.name == extent_name_ && !(other.kind == ParameterKind::value && names_an_extent(other));
        };
        while (std::ranges::any_of(parameters_, is_taken)) extent_name_ += '_';
        rank_ = std::clamp<std::size_t>(highest_degree(kernel.work.body, degrees_of_terms(kernel)), dimensions_, 3);
    }

    std::string text(const std::string& source) {
        params_.push_back(fmt::format(R"("{}": {})", extent_name_, std::array{1024, 256, 64}.at(rank_ - 1)));
        for (const Parameter& parameter : parameters_) arguments_.push_back(argument_for(parameter));
        std::vector<std::string> lines{fmt::format(R"("name": "{}")", kernel_.signature.name),
                                       R"("source": )" + quoted_literal(source),
                                       fmt::format(R"("params": {{{}}})", join(params_)),
                                       buffers_.empty()
                                           ? R"("buffers": {})"
                                           : "\"buffers\": {\n        " + join(buffers_, ",\n        ") + "\n      }",
                                       fmt::format(R"("kernel": "{}")", kernel_.signature.name),
                                       fmt::format(R"("global": [{}])", join(extents(dimensions_)))};
        if (uses_local_memory()) {
            lines.push_back(fmt::format(R"("local": [{}])", fmt::join(std::vector(dimensions_, group_side()), ", ")));
        }
        lines.push_back(fmt::format(R"("args": [{}])", join(arguments_)));
        return "    {\n      " + join(lines, ",\n      ") + "\n    }";
    }

private:
    std::vector<std::string> extents(std::size_t count) const { return {count, '"' + extent_name_ + '"'}; }
    int group_side() const { return std::array{64, 16, 4}.at(dimensions_ - 1); }
    bool uses_local_memory() const {
        return kernel_.work.local_bytes > 0 ||
               std::ranges::count(parameters_, ParameterKind::local, &Parameter::kind) > 0;
    }

    /// Integers start as zeros, since they may be indices. A struct is its bytes.
    void add_buffer(const Parameter& parameter, std::vector<std::string> shape) {
        if (!parameter.type)
            shape.push_back(std::to_string(parameter.size > 0 ? parameter.size : bytes_of_unknown_type));
        std::string keys = fmt::format(R"("type": "{}", "shape": [{}])",
                                       parameter.type ? parameter.type->name() : "uchar", join(shape));
        if (parameter.type && is_floating(parameter.type->scalar)) {
            keys += fmt::format(R"(, "random": {{"seed": {}}})", buffers_.size() + 1);
        }
        if (parameter.kind == ParameterKind::global && parameter.may_write) {
            keys += fmt::format(R"(, "save": "results/{}-{}.npy")", kernel_.signature.name, parameter.name);
        } else if (is_pointer(parameter)) {
            keys += R"(, "readonly": true)";
        }
        buffers_.push_back(fmt::format(R"("{}": {{{}}})", parameter.name, keys));
    }

    void add_image(const Parameter& parameter) {
        const Scalar channel = parameter.channel_types.empty() ? Scalar::f32 : parameter.channel_types.back();
        const bool is_signed = channel == Scalar::i32;
        const std::string use = parameter.may_write
                                    ? fmt::format(R"("save": "results/{}-{}.{}")", kernel_.signature.name,
                                                  parameter.name, is_signed ? "npy" : "png")
                                    : fmt::format(R"("random": {{"seed": {}}})", buffers_.size() + 1);
        buffers_.push_back(fmt::format(R"("{}": {{"type": "{}", "shape": [{}], {}{}}})", parameter.name,
                                       is_signed ? "char4" : "uchar4", join(extents(2)), use,
                                       channel != Scalar::f32 ? R"(, "image": "integer")" : ""));
    }

    std::string argument_for(const Parameter& parameter) {
        std::string name = '"' + parameter.name + '"';
        if (parameter.kind == ParameterKind::local) {
            return fmt::format(R"({{"local": "{} * {}"}})", std::pow(group_side(), dimensions_),
                               std::max(parameter.size, bytes_of_unknown_type));
        }
        if (parameter.kind == ParameterKind::sampler) return R"({"sampler": "nearest"})";
        if (parameter.kind == ParameterKind::image) {
            add_image(parameter);
        } else if (is_pointer(parameter)) {
            add_buffer(parameter, extents(rank_));
        } else if (!parameter.type) {
            add_buffer(parameter, {});
            return R"({"bytes": )" + name + "}";
        } else if (parameter.name != extent_name_) {
            params_.push_back(name + ": " + (names_an_extent(parameter) ? extents(1)[0] : "1"));
        }
        return name;
    }

    const kernel::KernelAnalysis& kernel_;
    const std::vector<Parameter>& parameters_;
    std::size_t dimensions_ = 1;  // Of the launch.
    std::size_t rank_ = 1;        // Of the buffers.
    std::string extent_name_ = "n";
    std::vector<std::string> params_;
    std::vector<std::string> buffers_;
    std::vector<std::string> arguments_;
};

}  // namespace

std::string starting_job_file(const std::filesystem::path& source, const std::filesystem::path& folder) {
    std::shared_ptr<const ProgramSource> program;
    try {
        program = assemble_program({{SourceText::from_file(std::filesystem::current_path(), source)}});
    } catch (const Error& error) {
        throw InputError(error.what());
    }
    const auto analysis = kernel::Analyzer(Home::from_environment()).analyze(std::array{program.get()}).at(0);
    if (!analysis->error.empty()) {
        throw InputError(fmt::format("cannot read the kernels of {}: {}", source.string(), analysis->error));
    }
    const std::filesystem::path path = std::filesystem::proximate(source, folder.empty() ? "." : folder);
    std::vector<std::string> jobs;
    for (const kernel::KernelAnalysis& kernel : analysis->kernels) {
        const auto is_other_image = [](const Parameter& parameter) {
            return parameter.kind == ParameterKind::image && !parameter.type_name.ends_with("image2d_t");
        };
        if (std::ranges::any_of(kernel.signature.parameters, is_other_image)) continue;
        jobs.push_back(JobSketch(kernel).text(path.string()));
    }
    if (jobs.empty()) {
        throw InputError(source.string() + (analysis->kernels.empty()
                                                ? " has no kernel: mark a function with 'kernel'"
                                                : " has only kernels that take other images than image2d_t"));
    }
    return "{\n  \"version\": 1,\n  \"jobs\": [\n" + join(jobs, ",\n") + "\n  ]\n}\n";
}

std::string_view job_file_schema() {
    return schema_files()[0].contents;
}

}  // namespace pdlb::run
