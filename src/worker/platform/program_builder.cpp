#include "worker/platform/program_builder.hpp"

#include <algorithm>
#include <sstream>

#include "job/source_lines.hpp"
#include "kernel/analysis/alternating_loops.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace pdlb::worker::platform {
namespace {

using StepKind = BuildStep::Kind;

bool takes_binary(const BuildStep& step) {
    return step.kind == StepKind::load_binary || step.kind == StepKind::build_binary;
}

/// Null if the step has no source, or only the driver can know its text: it has headers in memory, or its options have
/// characters that drivers read in different ways, as in -DC='1'. Throws Error.
std::shared_ptr<const ProgramSource> assemble(const BuildStep& step) {
    if (step.is_assembled) {
        ProgramSource source{.name = "<source>"};
        std::istringstream lines(step.options);
        for (std::string option; std::getline(lines, option);) source.options.push_back(option);
        return with_text(source, step.text);
    }
    if (takes_binary(step) || step.kind == StepKind::link || !step.headers.empty()) return nullptr;
    if (step.options.find_first_of("'\\") != std::string::npos) return nullptr;
    return assemble_program(
        {.parts = {{"<source>", step.text, step.folder}}, .options = step.options, .folder = step.folder});
}

/// Makes a step independent of the files that it includes, by the `source` that it has given. False if it cannot be.
bool freeze(BuildStep& step, const ProgramSource* source) {
    if (takes_binary(step) || step.kind == StepKind::link) return true;
    if (source == nullptr || !source->search_folders.empty()) {
        const auto may_read_file = [&](const SourceLine& line) {
            const auto is_named = [&](const auto& header) {
                return line.operand == '"' + header.first + '"' || line.operand == '<' + header.first + '>';
            };
            return line.directive == "include" ? std::ranges::none_of(step.headers, is_named)
                                               : (line.directive + line.operand).find("include") != std::string::npos;
        };
        const auto includes = [&](const std::string& text) {
            return std::ranges::any_of(split_source_lines(text), may_read_file);
        };
        return !includes(step.text) &&
               std::ranges::none_of(step.headers, [&](const auto& header) { return includes(header.second); });
    }
    step = {.kind = step.kind, .text = source->text, .options = join(source->options, "\n"), .is_assembled = true};
    return true;
}

Digest digest_of_step(const BuildStep& step) {
    std::string bytes;
    WireWriter{bytes}(step);
    return digest_of(bytes);
}

/// The step's options, with include folders that do not depend on the worker's own folder.
std::string options_of(const BuildStep& step, const ProgramSource* assembled) {
    std::string options;
    if (assembled != nullptr) {
        options = join(assembled->options, " ");
        for (const std::filesystem::path& folder : assembled->search_folders) options += " -I" + folder.string();
        return options;
    }
    std::istringstream words(step.options);
    for (std::string word; words >> word;) {
        std::string folder = word.starts_with("-I") ? word.substr(2) : "";
        if (word == "-I") words >> folder;
        if (!folder.empty()) {
            const std::size_t quotes = folder.starts_with('"') || folder.starts_with('\'') ? 1 : 0;
            word =
                "-I" + folder.substr(0, quotes) + (step.folder / std::filesystem::path(folder.substr(quotes))).string();
        }
        options += " " + word;
    }
    const bool has_source = step.kind == StepKind::compile_source || step.kind == StepKind::build_source;
    const bool can_name_folder = has_source && step.folder.find(' ') == std::string::npos;
    return can_name_folder ? options + " -I" + step.folder : options;
}

/// Stands in for a step that cannot be assembled. Its macros and includes are left to a preprocessor.
ProgramSource as_written(const BuildStep& step) {
    const std::filesystem::path in_memory = "/pdlb-headers";
    ProgramSource source{.name = "<source>",
                         .text = std::string(without_byte_order_mark(step.text)),
                         .search_folders = {in_memory},
                         .is_transient = true};
    for (const auto& [name, text] : step.headers) source.header_texts[(in_memory / name).string()] = text;
    std::istringstream words(options_of(step, nullptr));
    for (std::string word; words >> word;) {
        if (std::string macro; word == "-D" && words >> macro) word += macro;
        if (word.starts_with("-I")) {
            source.search_folders.emplace_back(word.substr(2));
        } else {
            source.options.push_back(word);
        }
    }
    source.digest = digest_of_step(step);
    return source;
}

constexpr std::string_view advice_for_barriers_in_parts =
    "\nOn PoCL, pdlb can only call a function with a barrier from the part that defines it. If such a function is "
    "missing, make it static and put it in a header.\n";

bool compiles_barriers(const BuildStep& step) {
    return step.kind == StepKind::compile_source && device::may_have_barriers(as_written(step));
}

std::vector<std::string> kernels_in(const cl::Program& program) {
    std::vector<std::string> names;
    std::istringstream list(program.getInfo<CL_PROGRAM_KERNEL_NAMES>());
    for (std::string name; std::getline(list, name, ';');) {
        if (!name.starts_with(kernel::ProgramVariants::prefix)) names.push_back(name);
    }
    return names;
}

}  // namespace

ProgramBuilder::ProgramBuilder(SharedDevice& device, bool tunes)
    : device_(device), tunes_(tunes), sources_of_binaries_(device.home(), "sources-of-binaries-1") {}

std::shared_ptr<const ProgramSource> ProgramBuilder::source_of_binary(const std::string& binary) const {
    const std::optional<std::string> stored = sources_of_binaries_.load(digest_of(binary));
    if (!stored) return nullptr;
    ProgramSource source{.name = "<source>"};
    WireReader{*stored}(source.text, source.options);
    return with_text(source, source.text);
}

bool ProgramBuilder::has_foreign_binary(const Build& call) const {
    return std::ranges::any_of(call.steps, [&](const BuildStep& step) {
        return takes_binary(step) && (call.steps.size() > 1 || !source_of_binary(step.text));
    });
}

std::string ProgramBuilder::binary_of(const ClientProgram& program) const {
    const cl::Program written = program.known ? device_.build(*program.known->source)->program : program.handle;
    const std::vector<unsigned char> bytes = written.getInfo<CL_PROGRAM_BINARIES>().at(0);
    std::string binary(bytes.begin(), bytes.end());
    if (!program.known) return binary;
    const ProgramSource& source = program.assembled->is_transient ? *program.known->source : *program.assembled;
    std::string stored;
    WireWriter{stored}(source.text, source.options);
    sources_of_binaries_.store(digest_of(binary), stored);
    return binary;
}

cl::Program ProgramBuilder::described(const ClientProgram& program) const {
    return program.known ? device_.context().programs.get(*program.known->source, true)->program : program.handle;
}

/// False if nothing is proven of it, or the driver refuses it.
bool ProgramBuilder::build_proven(ClientProgram& program, const std::shared_ptr<const ProgramSource>& assembled) {
    const std::shared_ptr<const runtime::DeviceProgram> known = device_.know(assembled);
    for (const auto& [path, changed_ns] : known->analysis->header_paths) program.headers.push_back(path);
    // A program from the cache would share its variables with other sessions.
    if (!known->is_proven() || known->analysis->has_variables) return false;
    for (const auto& source : {tunes_ && known->variants ? known->variants->first() : known->source, known->source}) {
        try {
            program.built = device_.build(*source);
        } catch (const device::Refusal&) {
            continue;
        }
        program.handle = program.built->program;
        program.known = known;
        program.assembled = assembled;
        program.source = source;
        program.may_print = source->text.find("printf") != std::string::npos;
        return true;
    }
    return false;
}

/// A program that cannot be rewritten may just have a mistake, which the driver should be the one to report.
cl::Program ProgramBuilder::make_unproven(const BuildStep& step, const ProgramSource* source,
                                          const std::vector<cl::Program>& earlier, Answer& answer) const {
    if (takes_binary(step) || step.kind == StepKind::link) return make_plainly(step, nullptr, "", earlier, answer);
    const ProgramSource written = kernel::with_loops_marked(source != nullptr ? *source : as_written(step));
    try {
        return make_plainly(step, source, device_.context().programs.mended_text(written), earlier, answer);
    } catch (const device::Refusal& refusal) {
        cl::Program program = make_plainly(step, source, written.text, earlier, answer);
        if (answer.status != CL_SUCCESS) return program;
        answer.status = step.kind == StepKind::compile_source ? CL_COMPILE_PROGRAM_FAILURE : CL_BUILD_PROGRAM_FAILURE;
        answer.bytes = refusal.what();
        return {};
    }
}

/// As the program's own driver would.
cl::Program ProgramBuilder::make_plainly(const BuildStep& step, const ProgramSource* source, const std::string& text,
                                         const std::vector<cl::Program>& earlier, Answer& answer) const {
    const cl::Context& context = device_.context().context;
    cl_device_id device = device_.context().device();
    const std::string options = options_of(step, source);
    const std::string described = options + " -cl-kernel-arg-info";
    cl::Program program;
    if (step.kind == StepKind::link) {
        std::vector<cl_program> inputs;
        inputs.reserve(step.inputs.size());
        for (const std::uint32_t input : step.inputs) inputs.push_back(earlier.at(input)());
        program = cl::Program(clLinkProgram(context(), 1, &device, options.c_str(), cl_uint(inputs.size()),
                                            inputs.data(), nullptr, nullptr, &answer.status),
                              false);
    } else if (takes_binary(step)) {
        program = cl::Program(context, {device_.context().device}, {{step.text.begin(), step.text.end()}});
        if (step.kind == StepKind::load_binary) return program;
        answer.status = clBuildProgram(program(), 1, &device, options.c_str(), nullptr, nullptr);
    } else if (step.kind == StepKind::build_source) {
        program = cl::Program(context, text);
        answer.status = clBuildProgram(program(), 1, &device, described.c_str(), nullptr, nullptr);
    } else {
        std::vector<cl::Program> owners;
        std::vector<cl_program> headers;
        std::vector<const char*> names;
        for (const auto& [name, contents] : step.headers) {
            headers.push_back(owners.emplace_back(context, contents)());
            names.push_back(name.c_str());
        }
        program = cl::Program(context, text);
        answer.status = clCompileProgram(program(), 1, &device, described.c_str(), cl_uint(headers.size()),
                                         headers.empty() ? nullptr : headers.data(),
                                         names.empty() ? nullptr : names.data(), nullptr, nullptr);
    }
    return program;
}

std::shared_ptr<ClientProgram> ProgramBuilder::build(const Build& call, Answer& answer) {
    auto program = std::make_shared<ClientProgram>(ClientProgram{call});
    std::vector<cl::Program> made;
    for (BuildStep& step : program->call.steps) {
        const bool is_input = made.size() + 1 < call.steps.size();
        if (const auto known = is_input ? compiled_.find(digest_of_step(step)) : compiled_.end();
            known != compiled_.end()) {
            made.push_back(known->second);
            continue;
        }
        std::shared_ptr<const ProgramSource> source;
        try {
            source = takes_binary(step) && call.steps.size() == 1 ? source_of_binary(step.text) : assemble(step);
        } catch (const Error& error) {
            answer.status = CL_INVALID_BUILD_OPTIONS;
            answer.bytes = error.what();
            return nullptr;
        }
        if (source) program->headers.insert(program->headers.end(), source->headers.begin(), source->headers.end());
        const bool is_whole = source && call.steps.size() == 1 && step.kind != StepKind::compile_source;
        const bool is_proven = is_whole && build_proven(*program, source);
        if (!is_proven) program->handle = made.emplace_back(make_unproven(step, source.get(), made, answer));
        if (answer.status != CL_SUCCESS) break;
        if (!freeze(step, is_proven && source->is_transient ? program->known->source.get() : source.get()))
            program->reads_files = true;
        if (step.kind != StepKind::compile_source) continue;
        compiled_[digest_of_step(step)] = made.back();
        if (!is_input) answer.steps = {step};
    }
    const cl::Device& device = device_.context().device;
    const cl::Program& handle = program->handle;
    const bool is_built = call.steps.back().kind != StepKind::load_binary;
    if (is_built && handle() != nullptr) answer.bytes = handle.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device);
    if (answer.status == CL_LINK_PROGRAM_FAILURE && device_.context().info.platform == pocl_platform &&
        std::ranges::any_of(call.steps, compiles_barriers))
        answer.bytes += advice_for_barriers_in_parts;
    if (handle() == nullptr) return nullptr;
    if (answer.status != CL_SUCCESS) return nullptr;
    answer.binary_type =
        program->known ? CL_PROGRAM_BINARY_TYPE_EXECUTABLE : handle.getBuildInfo<CL_PROGRAM_BINARY_TYPE>(device);
    if (is_built && answer.binary_type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE) answer.kernels = kernels_in(handle);
    return program;
}

}  // namespace pdlb::worker::platform
