#include "runtime/admission.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <future>

#include "device/opencl/discovery.hpp"
#include "job/arguments.hpp"
#include "job/images.hpp"
#include "kernel/rewrite/overwrites.hpp"
#include "pdlb/error.hpp"
#include "runtime/split_choice.hpp"
#include "support/clock.hpp"
#include "support/text.hpp"

namespace pdlb::runtime {
namespace {

constexpr std::size_t programs_at_once = 32;
// Jobs are held so that they can be planned together, but not once they are enough to start on.
constexpr std::size_t most_held_jobs = 512;
constexpr double longest_hold_s = 0.1;
/// One thread cannot keep up with a GPU on tiny jobs, and more than this many outrun the dispatcher.
constexpr unsigned most_helpers = 3;
/// Fewer jobs do not repay a thread.
constexpr std::size_t least_block_jobs = 24;

/// A kernel of which nothing is proven is left to the driver.
template <class Visit>
void for_each_proven_kernel(const Work& work, std::size_t device, const Visit& visit) {
    for (const KernelUse& use : work.profile->kernels) {
        if (const KernelSignature* signature = work.program_on(device).signature_of(use.kernel)) visit(use, *signature);
    }
}

/// Throws InputError unless the job's launches fit the program as the device compiles it. Returns the bytes of the
/// images, which are copies of their buffers.
std::size_t check_launches(const Work& work, std::size_t device) {
    std::size_t image_bytes = 0;
    for_each_proven_kernel(work, device, [&](const KernelUse& use, const KernelSignature& signature) {
        check_arguments(use.samples.front(), signature, work.job());
        for (const BufferSpec* image : images_of(use, signature, work.job())) {
            image_bytes += std::min(image->bytes, SIZE_MAX - image_bytes);
        }
    });
    return image_bytes;
}

/// Null if the job has only one part.
std::unique_ptr<const kernel::Partition> partition_of(const Work& work, const std::vector<std::size_t>& devices) {
    std::vector<const KernelSignature*> kernels;
    for (const std::size_t device : devices) {
        if (work.profile->kernels.empty()) break;
        kernels.push_back(work.program_on(device).signature_of(work.profile->kernels.front().kernel));
    }
    auto partition = std::make_unique<const kernel::Partition>(work.job(), *work.profile, kernels);
    return partition->most_parts() > 1 ? std::move(partition) : nullptr;
}

/// Spares the upload of each output that its first kernel overwrites on all the devices.
void prove_overwrites(Work& work, const std::vector<std::size_t>& devices) {
    for (Overwrite& output : work.profile->overwrites) {
        if (!output.if_by_kernel) continue;
        const Launch& launch = work.profile->kernels[*output.if_by_kernel].samples.front();
        const auto overwrites = [&](std::size_t device) {
            const KernelSignature* kernel = work.program_on(device).signature_of(launch.kernel);
            return kernel != nullptr && kernel::launch_overwrites(launch, *kernel, work.job(), output.buffer);
        };
        if (!std::ranges::all_of(devices, overwrites)) continue;
        output.if_by_kernel.reset();
        work.profile->borrowed_in -= work.job().buffers[output.buffer].bytes;
    }
}

}  // namespace

void Admission::prepare(const LocalJobs& jobs, const std::function<void(LocalJobs)>& hand_over) {
    LocalJobs ready;
    double held_since_s = now_s();
    for (std::span rest(jobs); !rest.empty();) {
        Programs known;
        const std::size_t count = analyze_some(rest, known);
        prepare_in_order(rest.first(count), known, [&](const std::shared_ptr<LocalJob>& job) {
            ready.push_back(job);
            if (ready.size() < most_held_jobs && now_s() - held_since_s < longest_hold_s) return;
            hand_over(std::exchange(ready, {}));
            held_since_s = now_s();
        });
        rest = rest.subspan(count);
    }
    if (!ready.empty()) hand_over(std::move(ready));
}

/// This thread prepares the first block of jobs, and helpers those after it. Only this thread calls `take`.
void Admission::prepare_in_order(std::span<const std::shared_ptr<LocalJob>> jobs, const Programs& known,
                                 const std::function<void(const std::shared_ptr<LocalJob>&)>& take) const {
    const unsigned helpers = std::min(most_helpers, machine_.cores / 2);
    const std::size_t block_jobs = std::clamp(jobs.size() / (helpers + 1) + 1, least_block_jobs, most_held_jobs);
    const std::size_t own = helpers > 0 ? std::min(jobs.size(), block_jobs) : jobs.size();
    std::deque<std::future<void>> blocks;
    std::span left = jobs.subspan(own);
    std::shared_ptr<JobProfile> own_last;
    for (std::size_t position = 0; position < jobs.size(); ++position) {
        if (position >= own && (position - own) % block_jobs == 0) {
            blocks.front().get();
            blocks.pop_front();
        }
        while (!left.empty() && blocks.size() < helpers) {
            const std::span block = left.first(std::min(left.size(), block_jobs));
            blocks.push_back(std::async([this, block, &known] {
                std::shared_ptr<JobProfile> last;
                for (const auto& job : block) prepare_one(*job, known, last);
            }));
            left = left.subspan(block.size());
        }
        if (position < own) prepare_one(*jobs[position], known, own_last);
        take(jobs[position]);
    }
}

/// Analyses the programs of the first jobs, and returns how many jobs that covers. No job starts meanwhile, so it only
/// reads the jobs, and leaves the rest to the threads that prepare them.
std::size_t Admission::analyze_some(std::span<const std::shared_ptr<LocalJob>> jobs, Programs& known) {
    std::vector<std::shared_ptr<const ProgramSource>> programs;
    const auto add = [&](const std::shared_ptr<const ProgramSource>& program) {
        const bool is_repeated = !programs.empty() && program == programs.back();
        if (program && !is_repeated && known.try_emplace(program->digest).second) programs.push_back(program);
    };
    std::size_t count = 0;
    for (; count < jobs.size() && programs.size() < programs_at_once; ++count) {
        const Submission& submission = jobs[count]->work->submission;
        add(submission.job.program);
        std::ranges::for_each(submission.device_programs, add);
    }
    auto program = programs.begin();
    for (auto& found : catalog_.find(programs)) known[(*program++)->digest] = std::move(found);
    return count;
}

std::shared_ptr<const KnownProgram> Admission::program_of(const Submission& submission, const Programs& known) {
    if (!submission.job.program) return nullptr;
    if (submission.device_programs.empty()) return known.at(submission.job.program->digest);
    auto mixed = std::make_shared<KnownProgram>();
    for (const auto& program : submission.device_programs)
        mixed->push_back(program ? known.at(program->digest)->at(mixed->size()) : DeviceProgram{});
    return mixed;
}

/// The devices that the job asks for, and on which its launches fit the kernels. Throws InputError if they fit on none.
std::vector<std::size_t> Admission::check_kernels(Work& work) const {
    std::vector<std::size_t> devices;
    devices.reserve(machine_.devices.size());
    std::size_t image_bytes = 0;
    std::exception_ptr misfit;
    for (std::size_t device = 0; device < machine_.devices.size(); ++device) {
        if (!machine_.devices[device].matches(work.job().device)) continue;
        if (work.program && !work.program_on(device).source) continue;
        const bool is_checked = !work.program || (!devices.empty() && work.program_on(device).analysis ==
                                                                          work.program_on(devices.back()).analysis);
        try {
            if (!is_checked) image_bytes = std::max(image_bytes, check_launches(work, device));
            devices.push_back(device);
        } catch (const InputError& error) {
            work.refusals[device] = error.what();
            if (!misfit) misfit = std::current_exception();
        }
    }
    if (devices.empty() && misfit) std::rethrow_exception(misfit);
    work.profile->memory += std::min(image_bytes, SIZE_MAX - work.profile->memory);
    return devices;
}

/// A job shares the profile of the `last` one, if that is equal: a flood of tiny jobs is bound by the memory it
/// touches.
void Admission::prepare_one(LocalJob& job, const Programs& known, std::shared_ptr<JobProfile>& last) const {
    Work& work = *job.work;
    const JobSpec& spec = work.job();
    try {
        work.program = program_of(work.submission, known);
        work.profile = std::make_shared<JobProfile>(trace_steps(spec));
        work.refusals.resize(machine_.devices.size());
        std::vector<std::size_t> takers = check_kernels(work);
        if (spec.split && work.profile->steps > 0) work.partition = partition_of(work, takers);
        for (const std::size_t device : takers) work.refusals[device] = why_not(device, work);
        std::erase_if(takers, [&](std::size_t device) { return !work.refusals[device].empty(); });
        if (takers.empty()) {
            work.error = explain_refusals(work.refusals, machine_.devices);
            if (std::ranges::all_of(work.refusals, &std::string::empty)) work.error = explain_missing(spec.device);
            return;
        }
        prove_overwrites(work, takers);
        if (!last || *last != *work.profile) last = work.profile;
        work.profile = last;
        const kernel::ProgramAnalysis* analysis =
            work.program ? work.program_on(takers.front()).analysis.get() : nullptr;
        work.forecast = predictor_.forecast(spec, *work.profile, analysis);
        job.outcome.predicted.resize(machine_.devices.size());
        for (const std::size_t device : takers) {
            job.outcome.predicted[device] = predictor_.estimate(*work.forecast, device);
        }
    } catch (const std::exception& error) {
        work.error = error.what();
    }
}

std::string Admission::explain_missing(const std::string& selector) const {
    std::vector<std::string> ids;
    ids.reserve(machine_.devices.size());
    for (const DeviceInfo& device : machine_.devices) ids.push_back(device.id);
    return fmt::format("the job asks for device '{}', and the devices in use are {}: name one of those, or none",
                       selector, join(ids));
}

std::string Admission::why_not(std::size_t index, const Work& work) const {
    const DeviceInfo& device = machine_.devices[index];
    const auto [bytes, largest_bytes] = work.partition ? work.partition->bytes_of_part(work.partition->most_parts())
                                                       : std::pair(work.profile->memory, work.profile->largest_buffer);
    std::string reason = why_no_room(machine_, device, bytes, largest_bytes);
    if (!reason.empty() && work.partition) return "even in its smallest parts, " + reason;
    if (!reason.empty() && work.job().split) {
        return reason +
               ". To split, it needs several work-groups, no step that reads its data, and a kernel that "
               "pdlb can analyse and rewrite: see the limits in docs/splitting.md";
    }
    if (!reason.empty()) return reason;
    for_each_proven_kernel(work, index, [&](const KernelUse& use, const KernelSignature& signature) {
        for (const BufferSpec* image : images_of(use, signature, work.job())) {
            if (reason.empty()) reason = why_not_as_image(*image, device);
        }
        if (signature.uses_double && !device.has_double)
            reason = fmt::format("kernel '{}' uses double precision, which the device lacks", use.kernel);
    });
    return reason;
}

std::string explain_refusals(const std::vector<std::string>& refusals, const std::vector<DeviceInfo>& devices) {
    std::vector<std::string> lines;
    for (auto reason = refusals.begin(); reason != refusals.end(); ++reason) {
        if (reason->empty() || std::find(refusals.begin(), reason, *reason) != reason) continue;
        std::vector<std::string> ids;
        for (std::size_t device = 0; device < devices.size(); ++device) {
            if (refusals[device] == *reason) ids.push_back(devices[device].id);
        }
        lines.push_back(fmt::format("on {}: {}", join(ids), *reason));
    }
    return lines.size() == 1 ? lines.front() : "no device can take the job:\n" + join(lines, "\n");
}

schedule::Task task_for(const LocalJob& job, const schedule::Machine& machine) {
    const Work& work = *job.work;
    const bool may_be_endless = !work.forecast || !predict::is_bounded(*work.forecast);
    // A batch ends together, so a job that may never end joins none.
    const bool batchable = work.profile->waits == 0 && !may_be_endless;
    schedule::Task task{job.id,    job.outcome.predicted,  work.profile->memory,
                        batchable, work.profile->launches, may_be_endless};
    for (std::size_t device = 0; device < task.estimates.size(); ++device) {
        if (!work.refusals[device].empty() || work.alone_on.value_or(device) != device) task.estimates[device].reset();
    }
    for (const auto& [device, need] : work.cold_on) {
        if (need->is_met) continue;
        const std::optional<Estimate> estimate = std::exchange(task.estimates[device], std::nullopt);
        if (!task.runs_somewhere()) task.estimates[device] = estimate;
    }
    if (work.alone_on) {
        task.memory = std::min(machine.devices[*work.alone_on].memory_bytes, machine.memory_bytes.value_or(SIZE_MAX));
    }
    return task;
}

}  // namespace pdlb::runtime
