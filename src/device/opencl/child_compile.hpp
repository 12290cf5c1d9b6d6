#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "job/device_info.hpp"
#include "job/program.hpp"
#include "support/child_process.hpp"
#include "support/home.hpp"

// PoCL generates code under a lock that every launch needs, and does so again for each work-group. So another process
// compiles what no job waits for, and leaves it in the cache of binaries.

namespace pdlb::device {

/// What PoCL takes for a small program, with its first launch.
constexpr double usual_pocl_compile_s = 0.7;

/// Each is given by `pocl_specialization`.
using Specializations = std::set<std::string>;

/// The variables of a process that compiles for the device.
std::vector<std::string> environment_to_compile_for(const DeviceInfo& device);

/// A `pdlb-worker` that compiles one program. It ends with this object or this process, unless it has been released.
class LastingCompile {
public:
    /// It has the lowest priority, except while it `is_urgent` and has not been released. Throws std::system_error.
    LastingCompile(const DeviceInfo& device, const Home& home, const ProgramSource& source,
                   const Specializations& specializations, bool is_urgent = false);
    LastingCompile(const LastingCompile&) = delete;
    LastingCompile& operator=(const LastingCompile&) = delete;
    ~LastingCompile();

    /// Until it has ended, or has been released.
    void wait() const;
    void release();

private:
    Descriptor socket_;
    std::unique_ptr<ChildProcess> process_;
    bool is_released_ = false;
};

/// What a LastingCompile has compiled, or has tried to.
Specializations precompiled_for(const DeviceInfo& device, const Home& home, const ProgramSource& source);

/// For a compile in this process: waits while another process compiles the same program, unless it is stopped. Hold the
/// answer until the binary is stored.
std::optional<File> take_turn_to_compile(const Home& home, const ProgramSource& source, const std::stop_token& stop);

/// For a process whose compile has outlasted its run: ends it after a minute, or once that part of the cache is
/// deleted.
[[noreturn]] void limit_compile_alone(const std::filesystem::path& in_cache);

/// What the processes of a LastingCompile do with the arguments after their first. They must have no other thread.
/// Throws Error.
void compile_for_parent(std::span<const std::string> arguments, bool is_urgent);

}  // namespace pdlb::device
