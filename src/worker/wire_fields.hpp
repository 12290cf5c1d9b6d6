#pragma once

#include "io/jobfile/file_job.hpp"
#include "job/device_info.hpp"
#include "job/outcome.hpp"
#include "runtime/executor.hpp"
#include "worker/wire.hpp"

// How options and jobs' results become bytes, for the messages of a worker, the service and a cluster.

namespace pdlb::worker {

void wire_fields(auto& wire, io::PictureTraits& it) {
    io::ColourProfile profile = it.profile ? *it.profile : io::ColourProfile{};
    wire(it.has_16_bits, profile.icc, profile.png_chunks);
    if (wire.is_reading && profile != io::ColourProfile{})
        it.profile = std::make_shared<io::ColourProfile>(std::move(profile));
}

PDLB_WIRE_FIELDS(io::SpelledNumber, it.number, it.text)
PDLB_WIRE_FIELDS(io::NamedValue, it.name, it.value)
PDLB_WIRE_FIELDS(io::ArrayLayout, it.type, it.shape)
PDLB_WIRE_FIELDS(io::NamedArray, it.name, it.layout, it.bytes)
PDLB_WIRE_FIELDS(io::Product, it.buffer, it.layout, it.cache_key, it.saved_path, it.picture, it.saved_dataset,
                 it.is_complex)
PDLB_WIRE_FIELDS(io::WatchedFile, it.path, it.exists, it.fingerprint)  // Journals store these bytes.
PDLB_WIRE_FIELDS(io::JobRecord, it.cache_key, it.inputs, it.outputs, it.watched, it.complete)
PDLB_WIRE_FIELDS(io::FileResult, it.params, it.values, it.products, it.record)
PDLB_WIRE_FIELDS(DeviceInfo, it.id, it.kind, it.name, it.platform, it.driver, it.compute_units, it.clock_mhz, it.lanes,
                 it.memory_bytes, it.max_buffer_bytes, it.shares_host_memory, it.has_double, it.max_image_width,
                 it.max_image_height, it.pci_address, it.has_exact_floats)
PDLB_WIRE_FIELDS(runtime::ExecutorOptions, it.devices, it.policy, it.seed, it.memory_bytes, it.model, it.learn,
                 it.keep_history, it.paper_model, it.guards, it.tune)
PDLB_WIRE_FIELDS(KernelTime, it.kernel, it.launches, it.seconds, it.changes, it.speedup, it.is_guarded)
PDLB_WIRE_FIELDS(Timing, it.upload_s, it.steps_s, it.download_s, it.deliver_s, it.kernels, it.untimed_kernels,
                 it.first_launch, it.untimed, it.contended, it.batched, it.fused, it.explored, it.coding_s)
PDLB_WIRE_FIELDS(Outcome, it.status, it.error, it.device, it.lane, it.stolen, it.device_lost, it.is_unguardable,
                 it.start_s, it.end_s, it.predicted, it.timing, it.parts, it.command)

}  // namespace pdlb::worker
