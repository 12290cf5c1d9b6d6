#include "frontend/init/starter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "frontend/init/build_guess.hpp"
#include "frontend/init/job_text.hpp"
#include "pdlb/error.hpp"
#include "support/text.hpp"

namespace pdlb::init {
namespace {

/// Only plain integers are numbers, so that every other macro reaches the compiler as it is written.
std::string parameter_for(const Macro& macro) {
    const std::string& value = macro.value;
    const bool is_integer = !value.empty() && value.size() < 10 && (value == "0" || value[0] != '0') &&
                            value.find_first_not_of("0123456789") == std::string::npos;
    return fmt::format(R"("{}": {})", macro.name, is_integer ? value : R"({"text": )" + quoted_literal(value) + '}');
}

std::string guess_for(const std::string& reason) {
    return reason.empty() ? "" : "guess: " + reason;
}

/// The keys that every job has. Macros are the file's parameters, so that each has one place to change it.
std::vector<Member> program_keys(const Request& request, const Build& build, const std::filesystem::path& folder) {
    const auto path_text = [&](const std::filesystem::path& path) {
        return quoted_literal(std::filesystem::proximate(path, folder.empty() ? "." : folder).string());
    };
    std::vector<Member> keys{{R"("source": )" + path_text(request.source)}};
    std::vector<Member> folders;
    folders.reserve(build.folders.size());
    for (const IncludeFolder& each : build.folders) folders.push_back({path_text(each.path), guess_for(each.reason)});
    if (!folders.empty()) keys.push_back({R"("include": )" + block_text(folders, "[]")});
    std::vector<std::string> defines;
    defines.reserve(build.macros.size());
    for (const Macro& macro : build.macros) defines.push_back(fmt::format(R"("{0}": "{{{0}}}")", macro.name));
    if (!defines.empty()) keys.push_back({fmt::format(R"("defines": {{{}}})", join(defines))});
    if (build.needs_opencl_3)
        keys.push_back({R"("options": "-cl-std=CL3.0")", "guess: it does not compile as OpenCL C 1.2"});
    return keys;
}

/// Empty if a job can launch it.
std::string why_no_job(const KernelSignature& kernel) {
    for (const Parameter& parameter : kernel.parameters) {
        if (parameter.kind != Parameter::Kind::image || parameter.type_name.ends_with("image2d_t")) continue;
        return fmt::format("kernel '{}' takes an {}, and jobs can pass only image2d_t", kernel.name,
                           parameter.type_name.substr(parameter.type_name.rfind(' ') + 1));
    }
    return "";
}

}  // namespace

std::string starting_job_file(const Request& request, const std::filesystem::path& folder) {
    const Build build = guess_build(request);
    const std::vector<Member> program = program_keys(request, build, folder);
    std::vector<Member> params;
    std::set<std::string> names;
    for (const Macro& macro : build.macros) {
        params.push_back({parameter_for(macro), guess_for(macro.reason)});
        names.insert(macro.name);
    }
    std::vector<Member> jobs;
    std::vector<std::string> left_out;
    for (const kernel::KernelAnalysis& kernel : build.analysis->kernels) {
        if (std::string reason = why_no_job(kernel.signature); !reason.empty()) {
            left_out.push_back(std::move(reason));
        } else {
            jobs.push_back({job_text(kernel, program, names)});
        }
    }
    if (jobs.empty())
        throw InputError(
            fmt::format("{} has no kernel that a job can launch: {}", request.source.string(), join(left_out, "; ")));

    std::string head =
        "// Each kernel runs once, on made-up data. Check each guess against the program that launches it.\n";
    if (!params.empty())
        head +=
            "// Types and shapes suit the macros as they are here. For others, run --init again with -D NAME=VALUE.\n";
    for (const std::string& reason : left_out) head += fmt::format("// Left out: {}.\n", reason);
    std::vector<Member> members{{R"("version": 1)"}};
    if (!params.empty()) members.push_back({R"("params": )" + block_text(params)});
    members.push_back({R"("jobs": )" + block_text(jobs, "[]")});
    return head + block_text(members) + '\n';
}

}  // namespace pdlb::init
