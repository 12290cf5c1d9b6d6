#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "device/opencl/cl.hpp"
#include "device/opencl/compiler_pool.hpp"
#include "device/opencl/pocl_barriers.hpp"
#include "job/device_info.hpp"
#include "job/program.hpp"
#include "job/steps.hpp"
#include "support/home.hpp"

namespace pdlb::device {

class BuiltProgram {
public:
    cl::Program program;

    /// Everything that may make a driver recompile a kernel: sizes, and whether there is an offset.
    using Variant = std::array<std::size_t, 5>;
    /// True the first time that `kernel` is launched as this variant.
    bool note_launch(const std::string& kernel, const Variant& variant);

private:
    friend class ProgramCache;
    std::mutex building_;
    std::string error_;  // The compiler's text, if it failed.
    std::atomic<bool> is_settled_ = false;
    std::uint64_t last_use_ = 0;

    std::mutex launched_mutex_;
    std::set<std::pair<std::string, Variant>> launched_;
};

/// One device's programs: from memory, else from a saved binary, else built. Safe from any thread.
class ProgramCache {
public:
    /// When a binary is saved. To give one, PoCL compiles every kernel of the program, even those that never run.
    enum class Saving : std::uint8_t {
        at_once,
        when_it_pays,
        when_built_again,  ///< Likewise, but not at its first build.
    };

    ProgramCache(cl::Context context, cl::Device device, const DeviceInfo& info, const Home& home,
                 MacroQuery query_macros);

    /// Waits if another thread is building it. Throws Refusal, with the compiler's text, if it does not build.
    /// With `argument_info` the driver can describe the kernels' parameters, which saved binaries don't allow.
    std::shared_ptr<BuiltProgram> get(const ProgramSource& source, bool argument_info, Saving saving = Saving::at_once);
    /// Compiles it, and replaces any binary on the disk. An error is left for `get` to report.
    void store_anew(const ProgramSource& source) const;
    /// Whether `get` would answer at once.
    bool has(const ProgramSource& source, bool argument_info);
    /// Whether `get` would need no compiler, as the program's binary is on the disk.
    bool is_stored(const ProgramSource& source) const { return binaries_.load(binary_key(source)).has_value(); }
    /// Whether `get` is likely to compile it in a way that a compile server can.
    bool needs_compiler(const ProgramSource& source, bool argument_info);
    /// Its text, changed so as to avoid this driver's faults. Throws Refusal if that cannot be done.
    std::string mended_text(const ProgramSource& source) const;
    CompilerPool& compilers() { return compilers_; }

private:
    Digest binary_key(const ProgramSource& source) const;
    std::shared_ptr<BuiltProgram> entry_for(const ProgramSource& source, bool argument_info);
    cl::Program load_or_build(const ProgramSource& source, bool argument_info, Saving saving);
    std::optional<cl::Program> load(const std::optional<std::string>& binary, const std::string& options) const;
    void save(const cl::Program& program, const Digest& key) const;
    bool pays_to_save(const cl::Program& program, const Digest& key, Saving saving) const;
    cl::Program build(const ProgramSource& source, const std::string& text, const std::string& options) const;
    std::string text_for(const ProgramSource& source) const;
    std::string options_for(const ProgramSource& source) const;

    cl::Context context_;
    cl::Device device_;
    const DeviceInfo& info_;
    const Home home_;
    const MacroQuery query_macros_;
    DiskCache binaries_;
    mutable std::atomic<bool> may_save_ = true;  // False once barriers were left as they are, which must not last.
    DiskCache unsaved_builds_;                   // A byte for each build of a program whose binary was not saved.
    CompilerPool compilers_;
    std::mutex mutex_;
    std::map<std::pair<Digest, bool>, std::shared_ptr<BuiltProgram>> programs_;
    std::uint64_t uses_ = 0;
};

}  // namespace pdlb::device
