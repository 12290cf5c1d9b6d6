#include "worker/service/command_record.hpp"

#include <algorithm>

#include "worker/service/command_queue.hpp"

namespace pdlb::worker::service {
namespace {

void add_new(std::vector<std::string>& known, std::vector<std::string> more) {
    for (std::string& text : more) {
        if (std::ranges::count(known, text) == 0) known.push_back(std::move(text));
    }
}

}  // namespace

void CommandRecord::note_executable(const std::string& path) {
    if (!path.empty()) add_new(executables_, {path});
}

void CommandRecord::add(Usage usage) {
    if (usage_.failure.empty()) usage_.failure = std::move(usage.failure);
    usage_.needs_driver = usage_.needs_driver || usage.needs_driver;
    usage_.has_asked_device_type = usage_.has_asked_device_type || usage.has_asked_device_type;
    add_new(usage_.warnings, std::move(usage.warnings));
    add_new(usage_.headers, std::move(usage.headers));
    add_new(usage_.sources, std::move(usage.sources));
    usage_.building_s += usage.building_s;
    std::ranges::move(usage.kernels, std::back_inserter(usage_.kernels));
    using Data = predict::JobData;
    for (const auto part :
         {&Data::buffers, &Data::waits, &Data::borrowed_in, &Data::borrowed_out, &Data::borrowed_copied, &Data::filled})
        usage_.data.*part += usage.data.*part;
    usage_.data.memory = std::max(usage_.data.memory, usage.data.memory);

    Timing& timing = usage_.timing;
    for (const auto part : {&Timing::upload_s, &Timing::steps_s, &Timing::download_s})
        timing.*part += usage.timing.*part;
    timing.first_launch = timing.first_launch || usage.timing.first_launch;
    timing.untimed = timing.untimed || usage.timing.untimed;
    for (KernelTime& kernel : usage.timing.kernels) {
        const auto same = std::ranges::find(timing.kernels, kernel.kernel, &KernelTime::kernel);
        if (same == timing.kernels.end()) {
            timing.kernels.push_back(std::move(kernel));
            continue;
        }
        kernel.launches += same->launches;
        kernel.seconds += same->seconds;
        kernel.is_guarded = kernel.is_guarded || same->is_guarded;
        *same = std::move(kernel);
    }
}

Report CommandRecord::report(RequestId id) const {
    Report report{id,
                  route_.value_or(Route::direct),
                  usage_.failure,
                  usage_.warnings,
                  usage_.timing,
                  executables_,
                  usage_.sources};
    if (report.timing.untimed) report.timing.untimed_kernels = std::exchange(report.timing.kernels, {});
    add_new(report.files, usage_.headers);
    return report;
}

Demand CommandRecord::demand(const Ended& end) const {
    constexpr double least_host_s = 1e-3;
    const double own_s = end.wall_s - usage_.timing.total_s() - usage_.building_s;
    return {std::max(own_s, least_host_s), end.cores, double(end.host_bytes), usage_.data.memory};
}

std::vector<std::pair<std::uint64_t, Estimate>> CommandRecord::predict(predict::Predictor& predictor,
                                                                       const CommandKey& key,
                                                                       const std::vector<DeviceInfo>& devices,
                                                                       std::size_t device, bool was_contended) const {
    std::string identity;
    encode_message(key, identity);
    const auto forecast = predictor.forecast({usage_.kernels, usage_.data}, digest_of(identity).low);
    Timing timing = usage_.timing;
    timing.contended = was_contended;
    double kernels_s = 0;
    for (const KernelTime& kernel : timing.kernels) kernels_s += kernel.seconds;
    timing.steps_s = std::max(timing.steps_s, kernels_s);  // They may have run while the program did its own work.
    predictor.observe(*forecast, device, timing);
    std::vector<std::pair<std::uint64_t, Estimate>> estimates;
    estimates.reserve(devices.size());
    for (const DeviceInfo& each : devices)
        estimates.emplace_back(device_key(each), predictor.estimate(*forecast, estimates.size()));
    return estimates;
}

}  // namespace pdlb::worker::service
