#include "frontend/offload/nest_sketch.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "frontend/offload/choice.hpp"
#include "job/profile.hpp"
#include "support/host_limits.hpp"

namespace pdlb::offload {
namespace {

constexpr double least_launch_s = 3e-6;

/// The cores share the memory.
double speed_of_all_cores() {
    return std::pow(double(usable_cores()), 0.75);
}

double guessed_cpu_s(const pdlb_nest& nest, double estimate_ns, std::size_t launches) {
    const double launch_s = 1e-5 + 5e-6 * usable_cores();  // Each of the driver's threads is woken.
    return 1e-9 * estimate_ns * (nest.serial_part + nest.tiled_part / speed_of_all_cores()) +
           launch_s * double(launches);
}

double guessed_gpu_s(const pdlb_nest& nest, double estimate_ns, std::size_t launches, const JobSpec& job) {
    constexpr double serial_slowdown = 10;
    constexpr double parallel_speedup = 40;
    constexpr double link_bytes_per_s = 2e10;
    double bytes = 0;
    for (const BufferSpec& buffer : job.buffers) {
        if (const auto* borrowed = std::get_if<Borrowed>(&buffer.contents))
            bytes += double(buffer.bytes) * (int(borrowed->input) + int(borrowed->output));
    }
    return 1e-9 * estimate_ns * (nest.serial_part * serial_slowdown + 1 / parallel_speedup) +
           2 * least_launch_s * double(launches) + bytes / link_bytes_per_s;
}

/// What a job takes in a worker beyond its time in the program. A worker's CPU cannot work in place.
double sending_s(const JobSpec& job, DeviceKind kind, std::size_t launches) {
    constexpr double messages_s = 3e-4;
    constexpr double sent_launch_s = 5e-6;
    constexpr double bytes_per_core_s = 2e9;
    double bytes = 0;
    for (const BufferSpec& buffer : job.buffers) {
        const auto* borrowed = std::get_if<Borrowed>(&buffer.contents);
        if (borrowed == nullptr) continue;
        if (borrowed->output && !borrowed->is_unstaged) bytes += double(buffer.bytes);
        if (kind == DeviceKind::cpu) bytes += double(buffer.bytes) * (1 + int(borrowed->output));
    }
    return messages_s + sent_launch_s * double(launches) + bytes / (bytes_per_core_s * std::sqrt(usable_cores()));
}

/// `job` has only launches for steps.
NestSketch::Job sketched_job(Target target, const JobSpec& job, std::vector<std::size_t> repeats) {
    worker::StepJobRequest request{job.name, job.device, {.value = *job.program}};
    for (const BufferSpec& buffer : job.buffers) {
        worker::BufferRequest& added = request.buffers.emplace_back(worker::BufferRequest{buffer});
        if (const auto* borrowed = std::get_if<Borrowed>(&buffer.contents))
            added.contents = worker::BufferRequest::Lent{*borrowed};
    }
    if (job.split) request.split = *job.split;
    for (const Step& step : job.steps) request.commands.emplace_back(std::get<Launch>(step));
    return {target, std::move(request), std::move(repeats)};
}

/// It can only be planned, since its memory may be another process's.
JobSpec job_to_plan(const NestSketch::Job& sketched) {
    const worker::StepJobRequest& request = sketched.request;
    JobSpec job{.name = request.name,
                .program = std::make_shared<ProgramSource>(request.program.value.value()),
                .device = request.device,
                .split = request.split ? std::make_shared<Split>(*request.split) : nullptr};
    for (const worker::BufferRequest& buffer : request.buffers) {
        const auto* lent = std::get_if<worker::BufferRequest::Lent>(&buffer.contents);
        job.buffers.emplace_back(buffer.spec).contents = lent != nullptr ? Contents(lent->memory) : Filled{};
    }
    if (sketched.target == Target::split) {
        job.steps = {std::get<Launch>(request.commands.front())};
        return job;
    }
    job.steps.emplace_back() = [&sketched](StepRunner& runner) {
        for (std::size_t sample = 0; sample < sketched.repeats.size(); ++sample) {
            for (std::size_t left = sketched.repeats[sample]; left > 0; --left)
                runner.launch(std::get<Launch>(sketched.request.commands.at(sample)));
        }
    };
    return job;
}

/// A GPU with few work-items waits for memory at every step. The model can underrate that, and a call cannot be taken
/// back.
double least_gpu_s(const NestSketch& sketch) {
    constexpr double slowdown_of_one_item = 100;
    double most_items = 1;
    for (const NestSketch::Job& job : sketch.jobs) {
        if (job.target != Target::gpu) continue;
        for (const worker::Command& command : job.request.commands)
            most_items = std::max(most_items, std::get<Launch>(command).global.count());
    }
    return 1e-9 * sketch.estimate_ns * slowdown_of_one_item / most_items;
}

/// `job_s` is zero if the GPU cannot take the call.
Rates held_rates_from(const NestSketch& sketch, double job_s) {
    Rates rates;
    for (const Target target : {Target::gpu, Target::worker_gpu}) {
        if (sketch.held_host_s[target] > 0 && job_s > 0)
            rates[target] = (std::max(job_s, least_gpu_s(sketch)) + sketch.held_host_s[target]) / sketch.estimate_ns;
    }
    return rates;
}

/// `jobs_s` is for the targets in the program's own process, and zero for those that cannot take the call.
Rates rates_from(const NestSketch& sketch, ByTarget<double> jobs_s, double spared_s) {
    if (jobs_s[Target::gpu] > 0) jobs_s[Target::gpu] = std::max(jobs_s[Target::gpu], least_gpu_s(sketch));
    Rates rates;
    for (const Target target : pooled_targets) {
        if (sketch.host_s[target] > 0 && jobs_s[in_program(target)] > 0)
            rates[target] = (jobs_s[in_program(target)] + sketch.host_s[target] - spared_s) / sketch.estimate_ns;
    }
    return rates;
}

}  // namespace

NestSketch sketch_of(const SketchedCall& given) {
    const auto& [call, programs, estimate_ns, original_s, settings, profile, can_keep] = given;
    NestData& data = call.data;
    NestSketch sketch{.estimate_ns = estimate_ns, .kept_scans_s = can_keep ? data.long_scans_s() : 0};
    constexpr double few_launches = 16;  // Even a tiny nest may run where other nests' arrays are.
    const auto most_launches = std::size_t(
        settings.is_forced ? max_steps_in_job
                           : std::clamp<double>(original_s / least_launch_s, few_launches, max_steps_in_job));
    const std::size_t launches = count_launches(data, most_launches);
    if (launches >= most_launches) return sketch;
    const auto host_s = [&](Target target) {
        return call.choose_copies(target, profile.devices(), 0) + data.scanning_s() + least_job_s;
    };
    const bool may_use_cores = !uses_openmp(data.nest) || settings.is_forced;
    for (const Target target : {Target::cpu, Target::gpu}) {
        if (target == Target::cpu && !may_use_cores) continue;
        sketch.host_s[target] = host_s(target);
        const double worker_s = host_s(in_worker(target));
        auto [job, repeats, keepable, holdable] = sampled_job(kind_of(target), data, programs);
        if (can_keep && target == Target::gpu) sketch.kept_buffers = std::move(keepable);
        if (launches <= most_sent_launches)
            sketch.host_s[in_worker(target)] = worker_s + sending_s(job, kind_of(target), launches);
        if (profile.may_have(kind_of(target))) {
            sketch.guessed_s[target] = target == Target::cpu ? guessed_cpu_s(data.nest, estimate_ns, launches)
                                                             : guessed_gpu_s(data.nest, estimate_ns, launches, job);
        }
        sketch.jobs.push_back(sketched_job(target, job, std::move(repeats)));
        if (target != Target::gpu || launches > most_sent_launches) continue;
        for (const BufferIndex buffer : holdable) job.buffers[buffer].contents = Filled{};
        sketch.held_buffers = std::move(holdable);
        const double held_s = call.choose_copies(target, profile.devices(), 0, true) + data.scanning_s() -
                              data.long_scans_s() + least_job_s;
        sketch.held_host_s[target] = held_s;
        sketch.held_host_s[in_worker(target)] = held_s + sending_s(job, kind_of(target), launches);
        if (sketch.guessed_s[target] > 0) sketch.held_guessed_s = guessed_gpu_s(data.nest, estimate_ns, launches, job);
    }
    if (!may_use_cores) return sketch;
    sketch.host_s[Target::split] = host_s(Target::split);
    NestProgress progress;
    const std::vector<runtime::Submission> jobs =
        jobs_for(Target::split, data, programs, {profile.devices(), settings.wanted == Target::split}, progress);
    for (const runtime::Submission& each : jobs) sketch.jobs.push_back(sketched_job(Target::split, each.job, {1}));
    if (!jobs.empty() && settings.memory_bytes) sketch.guessed_s[Target::split] = sketch.guessed_s[Target::cpu];
    return sketch;
}

Prediction guess_rates(const NestSketch& sketch) {
    const Rates rates = rates_from(sketch, sketch.guessed_s, 0);
    return {rates, rates, held_rates_from(sketch, sketch.held_guessed_s)};
}

Prediction predict_rates(const NestSketch& sketch, std::span<const DeviceInfo> devices, const Planner& plan) {
    const auto planned_s = [&](Target target, std::span<const BufferIndex> kept) {
        std::vector<runtime::Submission> jobs;
        for (const NestSketch::Job& sketched : sketch.jobs) {
            if (sketched.target != target) continue;
            runtime::Submission& added = jobs.emplace_back(runtime::Submission{job_to_plan(sketched)});
            if (jobs.size() > 1) added.after_in_batch = {jobs.size() - 2};
            for (const BufferIndex buffer : kept) added.job.buffers.at(buffer).contents = Filled{};
        }
        const auto takes_it = [&](const DeviceInfo& device) { return device.matches(jobs.front().job.device); };
        if (jobs.empty() || std::ranges::none_of(devices, takes_it)) return 0.0;
        const std::vector<Outcome> outcomes = plan(std::move(jobs));
        const bool is_shared = std::ranges::any_of(outcomes, [](const Outcome& each) { return !each.parts.empty(); });
        const bool can_run = outcomes.back().status == Status::planned && (target != Target::split || is_shared);
        return can_run ? std::max(outcomes.back().end_s, least_launch_s) : 0.0;
    };
    ByTarget<double> jobs_s;
    for (const Target target : {Target::cpu, Target::gpu, Target::split}) jobs_s[target] = planned_s(target, {});
    // The model takes a tile's loops for scalar work, up to ten times too slow, so the compiler's estimate bounds it.
    if (sketch.guessed_s[Target::cpu] > 0)
        jobs_s[Target::cpu] = std::min(jobs_s[Target::cpu], sketch.guessed_s[Target::cpu]);

    // The GPU's job is planned once for each set of buffers that need no transfer.
    std::map<std::vector<BufferIndex>, double> gpu_s{{{}, jobs_s[Target::gpu]}};
    const auto gpu_s_without = [&](const std::vector<BufferIndex>& buffers) {
        const auto [known, is_new] = gpu_s.try_emplace(buffers);
        return is_new ? known->second = planned_s(Target::gpu, buffers) : known->second;
    };
    Rates usual = rates_from(sketch, jobs_s, 0);
    if (usual[Target::split] > 0)
        usual[Target::split] = std::max(usual[Target::split], least_split_rate(usual, devices));
    jobs_s[Target::gpu] = std::min(jobs_s[Target::gpu], gpu_s_without(sketch.kept_buffers));
    Rates kept = rates_from(sketch, jobs_s, sketch.kept_scans_s);
    kept[Target::split] = usual[Target::split];
    const bool can_hold = sketch.held_host_s[Target::gpu] > 0 && jobs_s[Target::gpu] > 0;
    return {usual, kept, held_rates_from(sketch, can_hold ? gpu_s_without(sketch.held_buffers) : 0)};
}

}  // namespace pdlb::offload
