#include "worker/protocol.hpp"

#include <mutex>
#include <set>

#include "job/struct_layout.hpp"
#include "worker/wire_fields.hpp"

namespace pdlb::worker {
namespace {

/// Jobs refer to layouts by plain pointers, so each is kept for as long as the process lives.
const StructLayout* intern(StructLayout layout) {
    static std::mutex mutex;
    static std::set<StructLayout> layouts;
    const std::lock_guard lock(mutex);
    return &*layouts.insert(std::move(layout)).first;
}

}  // namespace

PDLB_WIRE_FIELDS(StructLayout::Member, it.name, it.offset, it.scalar, it.count)
PDLB_WIRE_FIELDS(StructLayout, it.size, it.members)

void wire_fields(auto& wire, const StructLayout*& it) {
    std::optional<StructLayout> layout = it != nullptr ? std::optional(*it) : std::nullopt;
    wire(layout);
    if (wire.is_reading && layout) it = intern(std::move(*layout));
}

void wire_fields(auto& wire, HeaderTexts& it) {
    std::vector<std::pair<std::string, std::string>> texts(it.begin(), it.end());
    wire(texts);
    if (wire.is_reading) it = {texts.begin(), texts.end()};
}

template <class Value>
void wire_fields(auto& wire, Cached<Value>& it) {
    wire(it.key, it.value);
}

PDLB_WIRE_FIELDS(BufferArgument, it.buffer, it.type, it.layout)
PDLB_WIRE_FIELDS(NumberArgument, it.values, it.type, it.converts)
PDLB_WIRE_FIELDS(BytesArgument, it.bytes, it.layout)
PDLB_WIRE_FIELDS(LocalArgument, it.bytes, it.layout)
PDLB_WIRE_FIELDS(Launch, it.kernel, it.global, it.local, it.offset, it.arguments)
PDLB_WIRE_FIELDS(FillStep, it.buffer, it.offset, it.size, it.pattern)
PDLB_WIRE_FIELDS(Filled, it.pattern)
PDLB_WIRE_FIELDS(Split, it.dimension, it.buffers, it.forced_devices)
PDLB_WIRE_FIELDS(BufferSpec, it.name, it.type, it.bytes, it.readonly, it.image, it.layout)
PDLB_WIRE_FIELDS(ProgramSource, it.name, it.text, it.options, it.digest, it.lasting_digest, it.search_folders,
                 it.is_transient, it.header_texts)
PDLB_WIRE_FIELDS(io::JobFile, it.path, it.options.settings, it.options.out)
PDLB_WIRE_FIELDS(io::Document, it.name, it.path, it.text, it.stream_line)
PDLB_WIRE_FIELDS(io::InputFile, it.path, it.stamp)
PDLB_WIRE_FIELDS(io::JobEntry, it.name, it.offset, it.bindings, it.from, it.published, it.device, it.error)

PDLB_WIRE_FIELDS(Hello, it.version, it.release)
PDLB_WIRE_FIELDS(BadBuild, it.program, it.device, it.reason)
PDLB_WIRE_FIELDS(Setup, it.client, it.executor, it.session, it.bad_builds, it.reason, it.only_lists, it.shares_devices)
PDLB_WIRE_FIELDS(BufferRequest, it.spec, it.contents, it.publish)
PDLB_WIRE_FIELDS(StepJobRequest, it.name, it.device, it.program, it.buffers, it.split, it.commands, it.is_interactive,
                 it.tune, it.is_in_bounds, it.error)
PDLB_WIRE_FIELDS(FileJobRequest, it.file, it.documents, it.entry, it.makers, it.program, it.inputs)
PDLB_WIRE_FIELDS(JobRequest, it.job, it.body, it.device, it.needs, it.feeds_history, it.wants_kernel_times,
                 it.is_timed_by_owner, it.timed_run, it.timeout_s, it.forgotten)
PDLB_WIRE_FIELDS(JobBatch, it.jobs, it.has_more)
PDLB_WIRE_FIELDS(Commands, it.job, it.commands, it.is_last, it.error)
PDLB_WIRE_FIELDS(DataRelease, it.contents, it.products)
PDLB_WIRE_FIELDS(WriteQuestion, it.program, it.kernel, it.position)
PDLB_WIRE_FIELDS(JobRecall, it.jobs)

PDLB_WIRE_FIELDS(WorkerRefusal, it.reason, it.is_input_error)
PDLB_WIRE_FIELDS(WorkerReady, it.devices)
PDLB_WIRE_FIELDS(WorkerWarning, it.text)
PDLB_WIRE_FIELDS(JobEnd, it.job, it.outcome, it.file, it.staged)
PDLB_WIRE_FIELDS(RecallAnswer, it.jobs)
PDLB_WIRE_FIELDS(JobEstimates, it.seconds)

void encode_message(const ClientMessage& message, std::string& bytes) {
    WireWriter{bytes}(message);
}

void decode_message(std::string_view bytes, ClientMessage& message) {
    WireReader{bytes}(message);
}

void encode_message(const WorkerMessage& message, std::string& bytes) {
    WireWriter{bytes}(message);
}

void decode_message(std::string_view bytes, WorkerMessage& message) {
    WireReader{bytes}(message);
}

}  // namespace pdlb::worker
