#include "device/opencl/program_cache.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "device/opencl/discovery.hpp"
#include "device/opencl/driver_guards.hpp"
#include "kernel/analysis/alternating_loops.hpp"
#include "kernel/analysis/analysis_json.hpp"
#include "support/clock.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace pdlb::device {
namespace {

constexpr std::size_t max_programs_in_memory = 512;
constexpr std::size_t max_compiler_text = 16000;

/// Puts a volatile load into each loop, which keeps it from being vectorised. A pragma would clash with a loop's own.
constexpr std::string_view scalar_loops_preamble = R"(#if __clang_major__ < 16
#pragma clang diagnostic ignored "-Wdangling-else"
#pragma clang diagnostic ignored "-Wmacro-redefined"
#pragma clang diagnostic ignored "-Wpass-failed"
#define for(...) for(__VA_ARGS__) if ((void)(volatile char){0}, 0) {} else
#define while(...) while((void)(volatile char){0}, (__VA_ARGS__))
#define goto if ((void)(volatile char){0}, 0) {} else goto
#endif
#line 1
)";

/// Intel's CPU runtime assumes that a barrier changes no `restrict` buffer.
constexpr std::string_view unrestricted_preamble = R"(#pragma clang diagnostic ignored "-Wkeyword-macro"
#pragma clang diagnostic ignored "-Wmacro-redefined"
#define restrict
#define __restrict
#define __restrict__
#line 1
)";

}  // namespace

bool BuiltProgram::note_launch(const std::string& kernel, const Variant& variant) {
    const std::lock_guard lock(launched_mutex_);
    return launched_.emplace(kernel, variant).second;
}

ProgramCache::ProgramCache(cl::Context context, cl::Device device, const DeviceInfo& info, const Home& home,
                           MacroQuery query_macros)
    : context_(std::move(context)),
      device_(std::move(device)),
      info_(info),
      home_(home),
      query_macros_(std::move(query_macros)),
      binaries_(home, "binaries-1"),
      unsaved_builds_(home, "unsaved-builds-1") {}

std::shared_ptr<BuiltProgram> ProgramCache::entry_for(const ProgramSource& source, bool argument_info) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<BuiltProgram>& slot = programs_[{source.digest, argument_info}];
    if (!slot) slot = std::make_shared<BuiltProgram>();
    slot->last_use_ = ++uses_;
    if (programs_.size() > max_programs_in_memory) {
        programs_.erase(
            std::ranges::min_element(programs_, {}, [](const auto& kept) { return kept.second->last_use_; }));
    }
    return slot;
}

bool ProgramCache::has(const ProgramSource& source, bool argument_info) {
    return entry_for(source, argument_info)->is_settled_;
}

bool ProgramCache::needs_compiler(const ProgramSource& source, bool argument_info) {
    return !argument_info && !source.is_transient && !binaries_.contains(binary_key(source)) && !has(source, false);
}

std::shared_ptr<BuiltProgram> ProgramCache::get(const ProgramSource& source, bool argument_info, Saving saving) {
    std::shared_ptr<BuiltProgram> entry = entry_for(source, argument_info);
    const std::lock_guard lock(entry->building_);
    if (!entry->is_settled_) {
        const ChildStatusesKept for_the_linker;
        Stopwatch watch;
        try {
            entry->program = load_or_build(source, argument_info, saving);
            PDLB_LOG(debug, "build", "{} is ready for {} after {}", source.name, info_.id, format_seconds(watch.lap()));
        } catch (const Refusal& refusal) {
            entry->error_ = refusal.what();
            PDLB_LOG(debug, "build", "{}: {}", info_.id, entry->error_);
        }
        entry->is_settled_ = true;
    }
    if (!entry->error_.empty()) throw Refusal(entry->error_);
    return entry;
}

Digest ProgramCache::binary_key(const ProgramSource& source) const {
    // What a CPU's driver compiles for a text depends on how pdlb rewrites it.
    return Hasher()
        .add(kernel::analysis_revision)
        .add(source.digest)
        .add(info_.platform)
        .add(info_.name)
        .add(info_.driver)
        .add(options_for(source))
        .digest();
}

/// A build from PoCL's own cache takes about as long as compiling a kernel or two for the binary.
bool ProgramCache::pays_to_save(const cl::Program& program, const Digest& key, Saving saving) const {
    constexpr std::size_t kernels_per_build = 2;
    if (saving == Saving::at_once || info_.platform != pocl_platform) return true;
    const std::string builds = unsaved_builds_.load(key).value_or("") + '.';
    const bool is_too_soon = saving == Saving::when_built_again && builds.size() == 1;
    if (!is_too_soon && program.getInfo<CL_PROGRAM_NUM_KERNELS>() <= builds.size() * kernels_per_build) return true;
    unsaved_builds_.store(key, builds);
    return false;
}

cl::Program ProgramCache::load_or_build(const ProgramSource& source, bool argument_info, Saving saving) {
    const std::string options = options_for(source);
    if (argument_info) return build(source, text_for(source), options + " -cl-kernel-arg-info");
    if (source.is_transient) return build(source, text_for(source), options);

    const Digest key = binary_key(source);
    if (std::optional<cl::Program> program = load(binaries_.load(key), options)) {
        PDLB_LOG(debug, "build", "{} is loaded from the cache for {}", source.name, info_.id);
        return *program;
    }
    const std::string text = text_for(source);
    std::optional<CompilerPool::Turn> turn;
    if (saving == Saving::at_once && turn.emplace(compilers_).server() != nullptr) {
        const std::optional<std::string> binary = turn->server()->compile(text, options);
        turn.reset();
        if (std::optional<cl::Program> program = load(binary, options)) {
            PDLB_LOG(debug, "build", "{} has been compiled for {} by a compile server", source.name, info_.id);
            if (may_save_) binaries_.store(key, *binary);
            return *program;
        }
    }
    cl::Program program = build(source, text, options);
    if (pays_to_save(program, key, saving)) save(program, key);
    return program;
}

std::optional<cl::Program> ProgramCache::load(const std::optional<std::string>& binary,
                                              const std::string& options) const {
    if (!binary) return std::nullopt;
    try {
        cl::Program program(context_, {device_}, cl::Program::Binaries{{binary->begin(), binary->end()}});
        program.build({device_}, options.c_str());
        return program;
    } catch (const cl::Error&) {
        return std::nullopt;  // The driver no longer takes what it once gave.
    }
}

void ProgramCache::save(const cl::Program& program, const Digest& key) const {
    if (!may_save_) return;
    const std::vector<unsigned char> binary = program.getInfo<CL_PROGRAM_BINARIES>().at(0);
    if (!binary.empty()) binaries_.store(key, std::string(binary.begin(), binary.end()));
}

void ProgramCache::store_anew(const ProgramSource& source) const {
    try {
        save(build(source, text_for(source), options_for(source)), binary_key(source));
    } catch (const std::exception& error) {
        PDLB_LOG(debug, "build", "{}: {}", info_.id, error.what());
    }
}

cl::Program ProgramCache::build(const ProgramSource& source, const std::string& text,
                                const std::string& options) const {
    PDLB_LOG(debug, "build", "compiling {} for {}, with options '{}'", source.name, info_.id, options);
    cl::Program program(context_, text);
    try {
        program.build({device_}, options.c_str());
    } catch (const cl::Error& error) {
        std::string log = program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_).substr(0, max_compiler_text);
        log.erase(log.find_last_not_of(" \n") + 1);
        throw Refusal(fmt::format("{} does not compile:\n{}", source.name, log.empty() ? describe(error) : log));
    }
    return program;
}

std::string ProgramCache::mended_text(const ProgramSource& source) const {
    // A CPU that stands in for a GPU has the same compiler.
    const bool is_cpu = (device_.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0;
    std::string text = source.text;
    if (info_.platform != pocl_platform) {
        if (is_cpu && text.find("restrict") != std::string::npos && may_have_barriers(source))
            text.insert(0, unrestricted_preamble);
        return text;
    }
    try {
        if (is_cpu) text = with_safe_barriers(source, home_, query_macros_).value_or(source.text);
    } catch (const NoAnalyzer&) {
        may_save_ = false;
    }
    if (text.find(kernel::alternating_loops_mark) != std::string::npos) text.insert(0, scalar_loops_preamble);
    return text;
}

std::string ProgramCache::text_for(const ProgramSource& source) const {
    // A driver's own cache may not look at the files that a text includes.
    const std::string unique =
        source.search_folders.empty() ? "" : fmt::format("\ntypedef int pdlb_{};\n", source.digest.hex());
    try {
        return mended_text(source) + unique;
    } catch (const Refusal&) {
        // It may just have a mistake, which the driver should be the one to report.
        build(source, source.text + unique, options_for(source));
        throw;
    }
}

/// Drivers reject each other's options, so NVIDIA's go to NVIDIA alone.
std::string ProgramCache::options_for(const ProgramSource& source) const {
    std::string options;
    for (const std::string& option : source.options) {
        const bool is_nvidias = option.starts_with("-cl-nv-") || option.starts_with("-nv-");
        if (!is_nvidias || info_.is_nvidia()) options += " " + option;
    }
    for (const auto& folder : source.search_folders) options += " -I" + folder.string();
    // PoCL prints the number of warnings on stderr, and nothing shows their text. Wide vectors cause some on most CPUs.
    if (info_.is_pocl_cpu() && std::ranges::count(source.options, "-Werror") == 0) options += " -w";
    // Its own cache may hold what another process compiled with those barriers.
    if (adds_loop_barriers(info_)) options += " -DPDLB_NO_LOOP_BARRIERS";
    return options;
}

}  // namespace pdlb::device
