#include "frontend/train/evaluation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <set>

#include "frontend/train/fit.hpp"
#include "pdlb/error.hpp"
#include "predict/predictor.hpp"
#include "predict/probes.hpp"
#include "support/host_limits.hpp"

namespace pdlb::train {
namespace {

using Jobs = std::vector<const Measurement*>;

constexpr std::size_t random_folds = 5;
constexpr std::size_t earlier_runs = 3;

template <class Condition>
Jobs jobs_where(const Jobs& jobs, const Condition& condition) {
    Jobs result;
    std::ranges::copy_if(jobs, std::back_inserter(result), [&](const Measurement* job) { return condition(*job); });
    return result;
}

bool is_tested(const Measurement& job) {
    return job.borrowed && !predict::is_probe(job.work);
}

/// The same on every device. It also stands in for a random number, which is then the same on every machine.
std::uint64_t identity_of(const Measurement& job, std::uint64_t salt = 0) {
    return Hasher().add(job.suite).add(job.job).add(salt).digest().low;
}

/// By a predictor that has observed `seen`, and nothing else.
double predict_after(const predict::Model& model, const Measurement& job, const Jobs& seen,
                     const predict::PredictorOptions& options = {}) {
    predict::Predictor predictor({job.device}, options, model);
    for (const Measurement* run : seen)
        predictor.observe(*predictor.forecast(run->work, identity_of(*run)), 0, run->timing);
    return predictor.estimate(*predictor.forecast(job.work, identity_of(job)), 0).total_s();
}

/// `evidence` gives what is observed before the corrected prediction.
Trials try_model(const predict::Model& model, const Jobs& jobs,
                 const std::function<Jobs(const Measurement&)>& evidence) {
    Trials trials;
    for (const Measurement* job : jobs_where(jobs, is_tested)) {
        const Jobs seen = evidence(*job);
        trials.push_back({job, model.paper_seconds(job->work, job->device.kind), predict_after(model, *job, {}),
                          seen.empty() ? 0 : predict_after(model, *job, seen)});
    }
    return trials;
}

/// Three of the program's other jobs on the device, chosen at random; none if it has fewer.
Jobs runs_at_other_sizes(const Measurement& job, const Jobs& jobs) {
    Jobs others = jobs_where(jobs, [&](const Measurement& other) {
        return other.borrowed && other.device.kind == job.device.kind && other.job != job.job &&
               other.suite == job.suite && other.program() == job.program();
    });
    std::ranges::sort(others, {}, [&](const Measurement* other) { return identity_of(*other, identity_of(job)); });
    others.resize(others.size() < earlier_runs ? 0 : earlier_runs);
    return others;
}

/// The probes that a calibration would have run: each up to its first size that was long enough.
Jobs calibration_runs(const Jobs& jobs, DeviceKind kind) {
    const Jobs probes = jobs_where(
        jobs, [&](const Measurement& job) { return job.device.kind == kind && predict::is_probe(job.work); });
    return jobs_where(probes, [&](const Measurement& probe) {
        return std::ranges::none_of(probes, [&](const Measurement* other) {
            return other->work.data.memory < probe.work.data.memory && other->program() == probe.program() &&
                   other->timing.total_s() >= predict::long_enough_for_probe_s;
        });
    });
}

void run_on_all_cores(const std::vector<std::function<void()>>& tasks) {
    std::atomic<std::size_t> next = 0;
    std::vector<std::future<void>> workers(usable_cores());
    for (std::future<void>& worker : workers) {
        worker = std::async(std::launch::async, [&] {
            for (std::size_t task = next++; task < tasks.size(); task = next++) tasks[task]();
        });
    }
    for (std::future<void>& worker : workers) worker.get();
}

Trials try_fold(const Jobs& jobs, Method method, std::size_t fold) {
    const auto in_fold = [&](const Measurement& job) { return identity_of(job) % random_folds == fold; };
    const predict::Model model = fit_model(jobs_where(jobs, std::not_fn(in_fold)), method);
    return try_model(model, jobs_where(jobs, in_fold), [](const Measurement&) { return Jobs{}; });
}

struct GroupTrials {
    Trials left_out;
    Trials other_machine;
};

GroupTrials try_group(const Jobs& jobs, const Jobs& elsewhere, const Twins& twins, const std::string& group) {
    const auto in_group = [&](const Measurement& job) { return twins.group_of(job) == group; };
    const predict::Model model = fit_model(jobs_where(jobs, std::not_fn(in_group)), Method::forest);
    const Jobs members = jobs_where(jobs, in_group);
    const auto probes_beside = [&](const Measurement& job) { return calibration_runs(elsewhere, job.device.kind); };
    return {try_model(model, members, [&](const Measurement& job) { return runs_at_other_sizes(job, members); }),
            try_model(model, jobs_where(elsewhere, in_group), probes_beside)};
}

/// With one group, or all jobs in one fold, a fit would have nothing to go on.
void require_variety(const Jobs& jobs, const Twins& twins) {
    if (jobs.empty()) throw InputError("there are no measurements to evaluate");
    for (const DeviceKind kind : {DeviceKind::cpu, DeviceKind::gpu}) {
        std::set<std::string> groups;
        std::set<std::uint64_t> folds;
        const Jobs on_device = jobs_where(jobs, [&](const Measurement& job) { return job.device.kind == kind; });
        for (const Measurement* job : jobs_where(on_device, is_tested)) {
            groups.insert(twins.group_of(*job));
            folds.insert(identity_of(*job) % random_folds);
        }
        if (!on_device.empty() && (groups.size() < 2 || folds.size() < 2)) {
            throw InputError(
                fmt::format("{} has too few measurements; collect two or more programs, each at several sizes",
                            on_device.front()->device.id));
        }
    }
}

}  // namespace

Evaluation evaluate_models(std::span<const Measurement> reference, std::span<const Measurement> other_machine,
                           const Twins& twins) {
    const Jobs jobs = on_main_devices(reference);
    const Jobs elsewhere = on_main_devices(other_machine);
    require_variety(jobs, twins);

    std::map<std::string, GroupTrials> groups;
    for (const Measurement* job : jobs_where(jobs, is_tested)) groups[twins.group_of(*job)];
    Evaluation evaluation{.groups = groups.size()};
    for (const Measurement* job : jobs_where(elsewhere, is_tested)) groups[twins.group_of(*job)];
    std::map<Method, std::array<Trials, random_folds>> splits;

    std::vector<std::function<void()>> tasks;
    tasks.reserve(groups.size());
    for (auto& group : groups) {
        tasks.emplace_back([&, entry = &group] { entry->second = try_group(jobs, elsewhere, twins, entry->first); });
    }
    for (const Method method : all_methods) {
        for (std::size_t fold = 0; fold < random_folds; ++fold) {
            tasks.emplace_back(
                [&, method, fold, trials = &splits[method][fold]] { *trials = try_fold(jobs, method, fold); });
        }
    }
    run_on_all_cores(tasks);

    for (const auto& [group, trials] : groups) {
        std::ranges::copy(trials.left_out, std::back_inserter(evaluation.left_out));
        std::ranges::copy(trials.other_machine, std::back_inserter(evaluation.other_machine));
    }
    for (const auto& [method, folds] : splits) {
        for (const Trials& fold : folds) std::ranges::copy(fold, std::back_inserter(evaluation.random_splits[method]));
    }
    return evaluation;
}

Trials test_model(const predict::Model& model, std::span<const Measurement> test,
                  std::span<const Measurement> training) {
    std::set<std::pair<std::string, std::string>> trained;
    for (const Measurement& job : training) trained.emplace(job.suite, job.program());
    const Jobs jobs = on_main_devices(test);
    // Measurements do not hold the link's speed, so it is the one that is assumed until a calibration.
    predict::PredictorOptions options{.machine = MachineProperties()};
    if (const Jobs on_cpu = on_main_device(test, DeviceKind::cpu); !on_cpu.empty())
        options.cores = on_cpu.front()->device.compute_units;
    Trials trials;
    for (const Measurement* job : jobs_where(jobs, is_tested)) {
        if (trained.contains({job->suite, job->program()})) {
            throw InputError(fmt::format("{} of {}.json is in both the training set and the test set; keep it in one",
                                         job->program(), job->suite));
        }
        const auto after = [&](const Jobs& seen) {
            return seen.empty() ? 0 : predict_after(model, *job, seen, options);
        };
        Measurement unanalysed = *job;
        unanalysed.work = predict::without_analysis(job->work);
        trials.push_back({.job = job,
                          .paper_s = model.paper_seconds(job->work, job->device.kind),
                          .ours_s = predict_after(model, *job, {}, options),
                          .corrected_s = after(runs_at_other_sizes(*job, jobs)),
                          .calibrated_s = after(calibration_runs(jobs, job->device.kind)),
                          .coarse_s = predict_after(model, unanalysed, {}, options)});
    }
    if (trials.empty()) throw InputError("the test set has no measured jobs; run `pdlb-train collect` on a job file");
    return trials;
}

}  // namespace pdlb::train
