#include "device/opencl/job_guards.hpp"

#include <algorithm>

#include "device/opencl/stray_messages.hpp"

namespace pdlb::device {
namespace {

/// The ulong that describes a pointer's object to a guarded kernel.
std::uint64_t packed_size_and_tag(const Argument& argument, const JobSpec& job) {
    using namespace kernel::object_tag;
    if (const auto* memory = std::get_if<LocalArgument>(&argument)) return memory->bytes;
    const auto* buffer = std::get_if<BufferArgument>(&argument);
    if (buffer == nullptr) return 0;
    const BufferSpec& spec = job.buffers[buffer->buffer];
    const std::uint64_t number = buffer->buffer < most_buffers ? buffer->buffer + 1 : 0;
    const std::uint64_t tag =
        number << buffer_shift | (spec.bytes_before > 0 ? cut_before : 0) | (spec.bytes_after > 0 ? cut_after : 0);
    return tag << size_bits | spec.bytes;
}

}  // namespace

const KernelVariants::Guarded* JobGuards::prepare(const std::shared_ptr<KernelVariants>& kernel,
                                                  std::span<const Launch> launches) {
    try {
        const KernelVariants::Guarded* guarded = kernel->guarded_for(launches, job_);
        if (guarded != nullptr && !has_guarded(kernel)) reports_.push_back({kernel, guarded->code});
        return guarded;
    } catch (const kernel::Unguardable& reason) {
        if (attempt_.requires_guards) throw;
        warn(describe_unguarded(kernel->signature().name, reason.what()));
    }
    is_unguarded_ = true;
    return nullptr;
}

void JobGuards::load() {
    for (Report& report : reports_) {
        if (!report.buffer) report.buffer = zeroed_(kernel::stray_records_bytes + report.code.sink_bytes);
    }
}

std::optional<JobGuards::GuardedLaunch> JobGuards::guard(const std::shared_ptr<KernelVariants>& kernel,
                                                         const Launch& launch) {
    const KernelVariants::Guarded* guarded = prepare(kernel, {&launch, 1});
    if (guarded == nullptr) return std::nullopt;
    load();
    Launch extended = launch;
    extended.local = kernel->written().work_group_for(launch);
    for (std::size_t position = 0; position < launch.arguments.size(); ++position) {
        if (kernel->signature().parameters[position].is_pointer())
            extended.arguments.emplace_back(
                NumberArgument{{Number(packed_size_and_tag(launch.arguments[position], job_))}});
    }
    extended.arguments.emplace_back(BufferArgument{job_.buffers.size()});
    return {{*guarded->kernel, std::move(extended),
             std::ranges::find(reports_, kernel, &Report::kernel)->buffer->handle()}};
}

void JobGuards::fetch() {
    for (Report& report : reports_) {
        if (report.buffer) transfers_.download(*report.buffer, 0, std::as_writable_bytes(std::span(report.records)));
    }
}

void JobGuards::check() {
    for (const Report& report : reports_) {
        const std::string& name = report.kernel->signature().name;
        const std::span records(report.records);
        for (const kernel::StrayRecord& record : records.first<kernel::stray_records_of_each_kind>()) {
            if (record.site != 0) warn(describe_near_read(name, report.code, record));
        }
        // Of several, the first in the source is the likeliest cause.
        const auto position = [](const kernel::StrayRecord& record) { return record.site - 1; };
        const kernel::StrayRecord& failure =
            *std::ranges::min_element(records.last<kernel::stray_records_of_each_kind>(), {}, position);
        if (failure.site != 0) throw Error(describe_stray(name, report.code, failure, job_));
    }
}

void JobGuards::warn(std::string text) {
    if (std::ranges::count(attempt_.warnings, text) == 0) attempt_.warnings.push_back(std::move(text));
}

}  // namespace pdlb::device
