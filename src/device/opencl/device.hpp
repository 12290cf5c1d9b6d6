#pragma once

#include <cstddef>
#include <memory>

#include "device/opencl/copy_pool.hpp"
#include "device/opencl/discovery.hpp"
#include "device/opencl/tuning_store.hpp"
#include "job/buffer.hpp"
#include "job/program.hpp"
#include "support/home.hpp"

namespace pdlb::device {

class DeviceBuffer;
/// Reads the buffer back from its device.
std::shared_ptr<const Source> as_source(std::shared_ptr<DeviceBuffer> buffer);

/// Called when a driver begins and ends a compile for a launch. The end may come on a thread of the driver's, but
/// before the launch returns.
using CompileListener = std::function<void(bool is_compiling)>;

/// Pauses the jobs' timeouts while it lasts.
class Compiling {
public:
    explicit Compiling(const CompileListener& listener) : listener_(listener) { listener_(true); }
    Compiling(const Compiling&) = delete;
    Compiling& operator=(const Compiling&) = delete;
    ~Compiling() { listener_(false); }

private:
    const CompileListener& listener_;
};

class CompilerPool;
struct DeviceContext;

/// An open device: its context, programs and memory. It must outlive its lanes and buffers. Safe from any thread.
class Device {
public:
    /// Throws Error if the driver cannot open it.
    Device(const FoundDevice& found, const Home& home, CopyPool& copy_pool, TuningStore tunings,
           PageSource staging_pages = {});
    ~Device();

    /// `analyzed` says that the kernels' signatures are known without asking the driver.
    bool has_built(const ProgramSource& program, bool analyzed) const;
    /// Builds ahead of need. A failure is kept for the jobs that use the program, and gives false.
    bool build(const ProgramSource& program, bool analyzed);
    /// Whether `build` is likely to need a compile, which any of the `compilers` can make.
    bool needs_compiler(const ProgramSource& program, bool analyzed) const;
    CompilerPool& compilers() const;
    /// For a program that was not analysed: whether the driver may have given it variables that outlast a launch.
    bool may_have_variables(const ProgramSource& program);
    /// How its compiler defines `names` under `options`. None if the driver does not report it.
    std::optional<MacroValues> macros(const std::vector<std::string>& names, const std::vector<std::string>& options);
    /// Once no job runs: stops compiling variants, and saves what tuning has learned.
    /// True if it has left a compile running in this process, for which a later call can wait.
    bool end_tuning(bool may_leave_compile = false);

    /// Host memory that crosses the link with no staging. It may outlive the device. Throws Error.
    std::shared_ptr<std::byte> allocate_pinned(std::size_t size);
    /// Sends `bytes` across the link and waits for them, so that it can be timed. Throws Error.
    void upload_and_discard(std::span<const std::byte> bytes);

    /// Memory that no job uses, kept for the next.
    std::size_t spare_bytes() const;
    void keep_spares_within(std::size_t bytes);
    /// Running jobs may use spares that are larger than they need, by this much in all.
    void allow_slack(std::size_t bytes);

    /// For those that make OpenCL calls on it.
    DeviceContext& context() const { return *context_; }

private:
    std::unique_ptr<DeviceContext> context_;
};

}  // namespace pdlb::device
