#include "frontend/train/fit.hpp"

#include <cmath>
#include <numeric>
#include <optional>

#include "frontend/train/rates.hpp"
#include "predict/features.hpp"

namespace pdlb::train {
namespace {

using Measured = std::vector<const Measurement*>;

struct FittedDevice {
    predict::ByPhase<std::vector<double>> rates;
    FittedRegressor kernel;
    FittedRegressor paper;

    predict::DeviceModel view() const {
        return {{{rates[predict::Phase::kernels], rates[predict::Phase::gaps], rates[predict::Phase::data]}},
                kernel.view(),
                paper.view()};
    }
};

/// The rates of a phase outside the kernels, each job weighted by how much of its time that phase is.
std::vector<double> fit_overheads(const Measured& jobs, predict::Phase phase) {
    const auto terms_of = [&](const predict::JobWork& work) {
        return phase == predict::Phase::gaps ? predict::gap_terms(work) : predict::data_terms(work.data);
    };
    std::vector<RateSample> samples;
    for (const Measurement* job : jobs) {
        const double total_s = job->timing.total_s();
        samples.push_back({terms_of(job->work), total_s, total_s - predict::phase_seconds(job->timing)[phase]});
    }
    return fit_rates(terms_of({}), samples);
}

void fit_kernels(const Measured& jobs, Method method, FittedDevice& fitted) {
    const predict::Hardware hardware = predict::Hardware::of(jobs.front()->device);
    std::vector<const kernel::LaunchWork*> launches;
    std::vector<RateSample> samples;
    for (const Measurement* job : jobs) {
        double sampled_s = 0;
        for (const KernelTime& time : job->timing.kernels) sampled_s += time.seconds;
        const double correction =
            sampled_s > 0 ? predict::phase_seconds(job->timing)[predict::Phase::kernels] / sampled_s : 1;
        for (std::size_t index = 0; job->borrowed && index < job->work.kernels.size(); ++index) {
            const predict::KernelWork& kernel = job->work.kernels[index];
            const double seconds = correction * job->timing.kernels[index].seconds / kernel.launches;
            if (!kernel.analysed || seconds == 0) continue;
            launches.push_back(&kernel.launch);
            samples.push_back({predict::kernel_terms(kernel.launch, hardware), seconds});
        }
    }
    fitted.rates[predict::Phase::kernels] = fit_rates(predict::kernel_terms({.work_items = 1}, hardware), samples);

    Examples examples;
    for (std::size_t index = 0; index < samples.size(); ++index) {
        const std::vector<double> seconds =
            predict::term_seconds(samples[index].terms, fitted.rates[predict::Phase::kernels]);
        examples.add(predict::launch_features(*launches[index], hardware, seconds),
                     std::log(samples[index].measured_s / std::reduce(seconds.begin(), seconds.end())));
    }
    fitted.kernel = fit_regressor(examples, method);
}

std::optional<FittedDevice> fit_device(std::span<const Measurement* const> measurements, DeviceKind kind,
                                       Method method) {
    Measured jobs;
    Examples whole_jobs;
    for (const Measurement* job : measurements) {
        if (job->device.kind != kind) continue;
        jobs.push_back(job);
        if (job->borrowed) whole_jobs.add(predict::paper_features(job->work), std::log(job->timing.total_s()));
    }
    if (jobs.empty()) return std::nullopt;
    FittedDevice fitted;
    fit_kernels(jobs, method, fitted);
    for (const predict::Phase phase : {predict::Phase::gaps, predict::Phase::data})
        fitted.rates[phase] = fit_overheads(jobs, phase);
    fitted.paper = fit_regressor(whole_jobs, method);
    return fitted;
}

}  // namespace

predict::Model fit_model(std::span<const Measurement* const> measurements, Method method) {
    const std::optional<FittedDevice> cpu = fit_device(measurements, DeviceKind::cpu, method);
    const std::optional<FittedDevice> gpu = fit_device(measurements, DeviceKind::gpu, method);
    // The embedded model's arrays are static, so its parts outlive it.
    return predict::Model::from_parts(cpu ? cpu->view() : predict::Model::embedded().part(DeviceKind::cpu),
                                      gpu ? gpu->view() : predict::Model::embedded().part(DeviceKind::gpu));
}

std::vector<const Measurement*> on_main_devices(std::span<const Measurement> measurements) {
    Measured jobs = on_main_device(measurements, DeviceKind::cpu);
    std::ranges::copy(on_main_device(measurements, DeviceKind::gpu), std::back_inserter(jobs));
    return jobs;
}

}  // namespace pdlb::train
