#pragma once

#include "supervise/messages.hpp"
#include "supervise/wire.hpp"

// How the parts of messages become bytes.

namespace pdlb::core {

template <class Wire>
void wire_fields(Wire& wire, SpelledNumber& it) {
    wire(it.number, it.text);
}

template <class Wire>
void wire_fields(Wire& wire, PictureTraits& it) {
    ColourProfile profile = it.profile ? *it.profile : ColourProfile{};
    wire(it.has_16_bits, profile.icc, profile.png_chunks);
    if (std::is_same_v<Wire, WireReader> && profile != ColourProfile{}) {
        it.profile = std::make_shared<ColourProfile>(std::move(profile));
    }
}

template <class Wire>
void wire_fields(Wire& wire, NamedValue& it) {
    wire(it.name, it.value);
}

template <class Wire>
void wire_fields(Wire& wire, ArrayLayout& it) {
    wire(it.type, it.shape);
}

template <class Wire>
void wire_fields(Wire& wire, NamedArray& it) {
    wire(it.name, it.layout, it.bytes);
}

template <class Wire>
void wire_fields(Wire& wire, Product& it) {
    wire(it.buffer, it.layout, it.recipe, it.saved_path, it.picture);
}

template <class Wire>
void wire_fields(Wire& wire, DeviceInfo& it) {
    wire(it.id, it.kind, it.name, it.platform, it.driver, it.compute_units, it.clock_mhz, it.lanes, it.memory_bytes,
         it.max_buffer_bytes, it.shares_host_memory, it.has_double, it.max_image_width, it.max_image_height,
         it.pci_address);
}

template <class Wire>
void wire_fields(Wire& wire, KernelTime& it) {
    wire(it.kernel, it.launches, it.seconds);
}

template <class Wire>
void wire_fields(Wire& wire, Timing& it) {
    wire(it.upload_s, it.steps_s, it.download_s, it.deliver_s, it.kernels, it.first_launch, it.contended, it.batched,
         it.coding_s);
}

template <class Wire>
void wire_fields(Wire& wire, Outcome& it) {
    wire(it.status, it.error, it.device, it.lane, it.stolen, it.device_lost, it.start_s, it.end_s, it.predicted,
         it.timing, it.parts);
}

template <class Wire>
void wire_fields(Wire& wire, JobEntry& it) {
    wire(it.name, it.offset, it.bindings, it.needs, it.from, it.published, it.device, it.timeout_s, it.error);
}

template <class Wire>
void wire_fields(Wire& wire, PoolOptions& it) {
    wire(it.devices, it.policy, it.memory_bytes, it.model, it.dry_run, it.fail_fast);
}

template <class Wire>
void wire_fields(Wire& wire, BadBuild& it) {
    wire(it.program, it.device, it.reason);
}

template <class Wire>
void wire_fields(Wire& wire, JobOrder::File& it) {
    wire(it.path, it.name, it.text, it.stream_line);
}

template <class Wire>
void wire_fields(Wire& wire, WorkerSetup& it) {
    wire(it.pool, it.job_file, it.settings, it.out, it.bad_builds, it.is_restart, it.only_lists, it.shares_devices);
}

template <class Wire>
void wire_fields(Wire& wire, JobOrder& it) {
    wire(it.job, it.entry, it.device, it.saved, it.documents);
}

template <class Wire>
void wire_fields(Wire& wire, JobBatch& it) {
    wire(it.orders, it.ended, it.released);
}

template <class Wire>
void wire_fields(Wire& wire, WorkerReady& it) {
    wire(it.devices);
}

template <class Wire>
void wire_fields(Wire& wire, WorkerRefusal& it) {
    wire(it.reason);
}

template <class Wire>
void wire_fields(Wire& wire, WorkerWarning& it) {
    wire(it.text);
}

template <class Wire>
void wire_fields(Wire& wire, JobRecord& it) {
    wire(it.recipe, it.inputs, it.outputs, it.watched, it.complete);
}

template <class Wire>
void wire_fields(Wire& wire, JobEnd& it) {
    wire(it.job, it.outcome, it.params, it.values, it.products, it.record);
}

template <class Wire>
void wire_fields(Wire& wire, JobRecall& it) {
    wire(it.groups);
}

template <class Wire>
void wire_fields(Wire& wire, RecallAnswer& it) {
    wire(it.groups);
}

template <class Wire>
void wire_fields(Wire& wire, JobEstimates& it) {
    wire(it.seconds);
}

}  // namespace pdlb::core
