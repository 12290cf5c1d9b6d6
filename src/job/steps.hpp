#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "job/data_type.hpp"

namespace pdlb::inline job {

/// A position in `JobSpec::buffers`.
using BufferIndex = std::size_t;

struct BufferArgument {
    BufferIndex buffer = 0;
    /// The type that the caller gives it here, which overrides the buffer's own type and layout. A job may give the
    /// same memory as several types.
    std::optional<DataType> type = std::nullopt;
    const StructLayout* layout = nullptr;

    bool operator==(const BufferArgument&) const = default;
};

/// A scalar, or a vector's components. One number given for a vector fills it.
struct NumberArgument {
    std::vector<Number> values;
    std::optional<DataType> type;  ///< None: the kernel's signature says.
    bool converts = false;         ///< `type` counts only where the signature cannot say.

    /// Unlike numbers, arguments differ by the sign of a zero.
    bool operator==(const NumberArgument& other) const;
};

/// A struct by value.
struct BytesArgument {
    std::vector<std::byte> bytes;
    const StructLayout* layout = nullptr;  ///< Null if it is not known.

    bool operator==(const BytesArgument&) const = default;
};

struct LocalArgument {
    std::size_t bytes = 0;
    const StructLayout* layout = nullptr;  ///< Of its elements, if they are structs of a known layout.

    bool operator==(const LocalArgument&) const = default;
};

struct SamplerArgument {
    enum class Address { none, clamp_to_edge, clamp, repeat, mirrored_repeat };

    bool normalized = false;  ///< Coordinates run from 0 to 1, and not in pixels.
    Address address = Address::clamp_to_edge;
    bool linear = false;

    bool operator==(const SamplerArgument&) const = default;
};

/// A null pointer to global or constant memory.
struct NullArgument {
    bool operator==(const NullArgument&) const = default;
};

using Argument =
    std::variant<BufferArgument, NumberArgument, BytesArgument, LocalArgument, SamplerArgument, NullArgument>;

/// Extents in one to three dimensions, fastest first, as OpenCL has them. No dimensions means "not given".
struct Extent {
    std::array<std::size_t, 3> sizes{1, 1, 1};
    std::size_t dimensions = 0;

    /// Real-valued, since three extents can overflow any integer.
    double count() const { return double(sizes[0]) * double(sizes[1]) * double(sizes[2]); }
    bool operator==(const Extent&) const = default;
};

struct Launch {
    std::string kernel;
    Extent global;  ///< A zero in it skips the launch.
    Extent local;
    Extent offset;  ///< Only its first `dimensions` sizes count.
    std::vector<Argument> arguments;

    bool has_offset() const {
        return std::ranges::any_of(std::span(offset.sizes).first(offset.dimensions),
                                   [](std::size_t start) { return start != 0; });
    }
    bool operator==(const Launch&) const = default;
};

/// The cl_context, cl_device_id, cl_command_queue and each buffer's cl_mem, untyped to keep OpenCL's headers out.
struct NativeHandles {
    void* context = nullptr;
    void* device = nullptr;
    void* queue = nullptr;
    std::vector<void*> buffers;
};

/// What a job's steps can ask for. A device executes the requests in order; the tracer only records them.
/// Offsets and sizes are in bytes. A request that is wrong throws, which fails the job.
class StepRunner {
public:
    virtual ~StepRunner() = default;

    virtual void launch(const Launch& launch) = 0;
    virtual void fill(BufferIndex buffer, std::size_t offset, std::size_t size, std::span<const std::byte> pattern) = 0;
    virtual void copy(BufferIndex from, std::size_t from_offset, BufferIndex to, std::size_t to_offset,
                      std::size_t size) = 0;
    /// Exchanges the contents of two buffers of one size.
    virtual void swap(BufferIndex first, BufferIndex second) = 0;
    /// Waits for the steps so far. While tracing, `out` is left unchanged.
    virtual void read(BufferIndex buffer, std::size_t offset, std::span<std::byte> out) = 0;
    virtual void write(BufferIndex buffer, std::size_t offset, std::span<const std::byte> in) = 0;
    /// Waits for the steps so far, then runs the user's own code. It is not called while tracing.
    virtual void call(const std::function<void(const NativeHandles&)>& code) = 0;

    /// True when nothing runs and no data exists. Steps then give their best guess at what will happen: a loop that
    /// depends on data makes `guessed_passes` passes at most, and a step that needs a value from data is left out.
    virtual bool is_tracing() const = 0;
    /// Whether kernels may change the caller's memory itself, and not a copy that goes back after the last step.
    virtual bool works_in_place() const { return false; }
    /// Whether a buffer is the memory at `address` itself, so that nothing is written there but what kernels store.
    virtual bool lies_at(BufferIndex /*buffer*/, const std::byte* /*address*/) const { return false; }
};

constexpr std::size_t guessed_passes = 8;

struct FillStep {
    BufferIndex buffer = 0;
    std::size_t offset = 0;
    std::size_t size = 0;
    std::vector<std::byte> pattern;
};

struct CopyStep {
    BufferIndex from = 0;
    std::size_t from_offset = 0;
    BufferIndex to = 0;
    std::size_t to_offset = 0;
    std::size_t size = 0;
};

struct SwapStep {
    BufferIndex first = 0;
    BufferIndex second = 0;
};

/// Code that decides on its steps as it goes, such as a loop on the data. It stays in the process that made it. It is
/// called once for tracing, and again for each attempt on a device, so it keeps no state between calls.
using HostStep = std::function<void(StepRunner&)>;

using Step = std::variant<Launch, FillStep, CopyStep, SwapStep, HostStep>;
using Steps = std::vector<Step>;

void run_step(const Step& step, StepRunner& runner);
void run_steps(const Steps& steps, StepRunner& runner);

}  // namespace pdlb::inline job
