#pragma once

#include "job/device_info.hpp"
#include "job/outcome.hpp"
#include "jobfile/file_job.hpp"
#include "worker/wire.hpp"

// How jobs' results become bytes, for a worker's messages and a cluster's.

namespace pdlb::core {

void wire_fields(auto& wire, PictureTraits& it) {
    ColourProfile profile = it.profile ? *it.profile : ColourProfile{};
    wire(it.has_16_bits, profile.icc, profile.png_chunks);
    if (wire.is_reading && profile != ColourProfile{}) it.profile = std::make_shared<ColourProfile>(std::move(profile));
}

PDLB_WIRE_FIELDS(SpelledNumber, it.number, it.text)
PDLB_WIRE_FIELDS(NamedValue, it.name, it.value)
PDLB_WIRE_FIELDS(ArrayLayout, it.type, it.shape)
PDLB_WIRE_FIELDS(NamedArray, it.name, it.layout, it.bytes)
PDLB_WIRE_FIELDS(Product, it.buffer, it.layout, it.recipe, it.saved_path, it.picture)
PDLB_WIRE_FIELDS(WatchedFile, it.path, it.exists, it.fingerprint)  // Journals store these bytes.
PDLB_WIRE_FIELDS(JobRecord, it.recipe, it.inputs, it.outputs, it.watched, it.complete)
PDLB_WIRE_FIELDS(FileResult, it.params, it.values, it.products, it.record)
PDLB_WIRE_FIELDS(DeviceInfo, it.id, it.kind, it.name, it.platform, it.driver, it.compute_units, it.clock_mhz, it.lanes,
                 it.memory_bytes, it.max_buffer_bytes, it.shares_host_memory, it.has_double, it.max_image_width,
                 it.max_image_height, it.pci_address)
PDLB_WIRE_FIELDS(KernelTime, it.kernel, it.launches, it.seconds)
PDLB_WIRE_FIELDS(Timing, it.upload_s, it.steps_s, it.download_s, it.deliver_s, it.kernels, it.first_launch, it.untimed,
                 it.contended, it.batched, it.merged, it.coding_s)
PDLB_WIRE_FIELDS(Outcome, it.status, it.error, it.device, it.lane, it.stolen, it.device_lost, it.start_s, it.end_s,
                 it.predicted, it.timing, it.parts)

}  // namespace pdlb::core
