#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "worker/wire.hpp"

// What passes between pdlb's OpenCL platform, in a program, and the worker that serves the program.
//
// The program sends calls. The worker answers those that ask for it, in their order, and sends nothing else. It runs
// all of a program's commands as one in-order stream, so the program sends a command only once it has sent those that
// the command waits for. Statuses and names of properties are OpenCL's own.
//
// Any change here needs a new `service::protocol_version`.

namespace pdlb::worker::platform {

constexpr std::uint64_t max_call_bytes = std::uint64_t{1} << 30U;

/// Of a buffer, an image or a program. The client chooses it.
using ObjectId = std::uint64_t;
using Triple = std::array<std::uint64_t, 3>;

/// A buffer or a sub-buffer.
struct Range {
    ObjectId buffer = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
};

/// Where a region starts in a buffer or in the client's memory, and the bytes from one row or slice to the next.
struct Layout {
    std::uint64_t start = 0;
    std::uint64_t row_pitch = 0;
    std::uint64_t slice_pitch = 0;

    /// Just past the last byte of `region`. None if that overflows, or the region is empty.
    std::optional<std::uint64_t> end_of(const Triple& region) const;
    static Layout packed(std::uint64_t start, const Triple& region) {
        return {start, region[0], region[0] * region[1]};
    }
};

/// A region's place on the device. Its width is in pixels if it is in an image, and in bytes if not.
struct Place {
    ObjectId memory = 0;
    Layout layout;    ///< In a buffer.
    Triple origin{};  ///< In an image.
};

struct Transfer {
    bool is_write = false;
    Place place;
    Triple region{};
    Layout host;
    std::string bytes;  ///< A small write's data, in place of `host`.
};

/// Between a buffer and an image, the buffer's rows are packed.
struct Copy {
    Place from;
    Place to;
    Triple region{};
};

struct Fill {
    Place place;
    Triple region{};
    std::string pattern;  ///< For an image, the 16 bytes of a colour.
};

struct Sampler {
    std::uint32_t is_normalized = 0;
    std::uint32_t addressing = 0;
    std::uint32_t filter = 0;

    auto operator<=>(const Sampler&) const = default;
};

struct Value {
    std::string bytes;
};
struct NullPointer {};
struct LocalMemory {
    std::uint64_t bytes = 0;
};
struct Image {
    ObjectId image = 0;
};
using Argument = std::variant<Value, Range, NullPointer, LocalMemory, Image, Sampler>;

struct Launch {
    ObjectId program = 0;
    std::string kernel;
    std::uint32_t dimensions = 1;
    Triple offset{};
    Triple global{1, 1, 1};
    std::optional<Triple> local;
    std::vector<Argument> arguments;
    bool is_answered = false;  ///< The driver may refuse it, and the client waits to hear whether it has.
};

struct Marker {};

/// Commands are numbered from 1, in the order in which they are sent.
struct Command {
    std::variant<Marker, Transfer, Copy, Fill, Launch> work;
    bool is_profiled = false;
};

// The calls below are answered, except Release.

struct CreateBuffer {
    ObjectId id = 0;
    std::uint64_t size = 0;
};

struct CreateImage {
    ObjectId id = 0;
    std::uint64_t access = 0;
    std::uint64_t order = 0;
    std::uint64_t channel_type = 0;
    std::uint64_t type = 0;
    Triple size{};  ///< As a region: an array's length is its last extent.
    std::uint64_t pixel_bytes = 0;
    Range buffer;  ///< That holds its pixels, if any.
};

/// One step in the making of a program.
struct BuildStep {
    enum class Kind : std::uint8_t { build_source, compile_source, load_binary, build_binary, link };

    Kind kind = Kind::build_source;
    std::string text;  ///< The source or the binary.
    std::string options;
    std::string folder;                                        ///< The client's current one.
    std::vector<std::pair<std::string, std::string>> headers;  ///< Each name with its text.
    std::vector<std::uint32_t> inputs;                         ///< Of a link: positions of earlier steps.
    /// The worker has written the macros and the included files into `text`, and put one option on each line.
    bool is_assembled = false;
};

/// The last step makes the program. The answer has the log and, for an executable, the kernels' names.
struct Build {
    ObjectId id = 0;
    std::vector<BuildStep> steps;
};

struct Query {
    enum class Subject : std::uint8_t {
        platform,
        device,
        image_formats,  ///< `name` has the flags, and `index` the type.
        binary,
        build,
        parameters,  ///< Gives a `KernelFacts`.
        kernel,
        work_group,
        argument,
        argument_size,  ///< Whether the driver takes `name` bytes for this argument.
    };

    Subject subject = Subject::platform;
    std::uint64_t name = 0;
    std::uint32_t index = 0;
    ObjectId program = 0;
    std::string kernel;
};

/// Answered with the progress once all commands have ended, or at once if it only polls.
struct Wait {
    bool only_polls = false;
};

/// The program has called a function that only its device's own driver has.
struct Unsupported {
    std::string function;
};

struct Release {
    ObjectId id = 0;
};

using Call = std::variant<Command, CreateBuffer, CreateImage, Build, Query, Wait, Unsupported, Release>;

struct ParameterFacts {
    enum class Kind : std::uint8_t { unknown, value, pointer, local, image, sampler };

    Kind kind = Kind::unknown;
    std::uint64_t size = 0;  ///< Of a value. Zero if it is not known.
    bool may_write = true;
};

struct KernelFacts {
    std::vector<ParameterFacts> parameters;
    Triple required_local{};
    std::uint64_t max_group_items = 0;  ///< That the driver promises to take.
    std::uint64_t local_bytes = 0;      ///< Without the arguments'.
};

/// The machine's monotonic clock, as a program's profiling shows it.
inline std::uint64_t now_ns() {
    return std::uint64_t(std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
}

/// By that clock.
struct CommandTime {
    std::uint64_t command = 0;
    std::uint64_t start = 0;
    std::uint64_t end = 0;
};

struct Answer {
    std::int32_t status = 0;
    std::string bytes;
    std::uint32_t binary_type = 0;
    std::vector<BuildStep> steps;  ///< Of a compile: they give the same result after its headers have changed.
    std::vector<std::string> kernels;
    KernelFacts facts;

    // The progress.
    std::uint64_t ended = 0;  ///< The commands up to this one.
    std::vector<CommandTime> times;
    std::string printed;
    /// Unless it is empty, work has been lost, and the session is over. It may answer any call, or none.
    std::string failure;
};

PDLB_WIRE_FIELDS(Transfer, it.is_write, it.place, it.region, it.host, it.bytes)
PDLB_WIRE_FIELDS(Fill, it.place, it.region, it.pattern)
PDLB_WIRE_FIELDS(Value, it.bytes)
PDLB_WIRE_FIELDS(Launch, it.program, it.kernel, it.dimensions, it.offset, it.global, it.local, it.arguments,
                 it.is_answered)
PDLB_WIRE_FIELDS(Command, it.work, it.is_profiled)
PDLB_WIRE_FIELDS(BuildStep, it.kind, it.text, it.options, it.folder, it.headers, it.inputs, it.is_assembled)
PDLB_WIRE_FIELDS(Build, it.id, it.steps)
PDLB_WIRE_FIELDS(Query, it.subject, it.name, it.index, it.program, it.kernel)
PDLB_WIRE_FIELDS(Wait, it.only_polls)
PDLB_WIRE_FIELDS(Unsupported, it.function)
PDLB_WIRE_FIELDS(ParameterFacts, it.kind, it.size, it.may_write)
PDLB_WIRE_FIELDS(KernelFacts, it.parameters, it.required_local, it.max_group_items, it.local_bytes)
PDLB_WIRE_FIELDS(Answer, it.status, it.bytes, it.binary_type, it.steps, it.kernels, it.facts, it.ended, it.times,
                 it.printed, it.failure)

void encode_message(const Call& call, std::string& bytes);
/// Throws Error unless the call is sound in itself. Whether it suits the objects that it names is for the session.
void decode_message(std::string_view bytes, Call& call);
void encode_message(const Answer& answer, std::string& bytes);
void decode_message(std::string_view bytes, Answer& answer);

}  // namespace pdlb::worker::platform
