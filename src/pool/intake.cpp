#include "pool/intake.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <future>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "job/arguments.hpp"
#include "job/images.hpp"
#include "pdlb/error.hpp"
#include "pool/split_choice.hpp"

namespace pdlb::core {
namespace {

constexpr std::size_t programs_at_once = 32;
// Jobs are held so that they can be planned together, but not once they are enough to start on.
constexpr std::size_t most_held_jobs = 512;
constexpr double longest_hold_s = 0.1;
/// One thread cannot keep up with a GPU on tiny jobs, and more than this many outrun the dispatcher.
constexpr unsigned most_helpers = 3;
/// Fewer jobs do not repay a thread.
constexpr std::size_t least_block_jobs = 24;

std::shared_ptr<const KnownProgram> with_signatures(std::shared_ptr<const ProgramAnalysis> analysis) {
    auto program = std::make_shared<KnownProgram>(KnownProgram{std::move(analysis)});
    for (const KernelAnalysis& kernel : program->analysis->kernels) program->signatures.push_back(&kernel.signature);
    return program;
}

/// A kernel that the analysis lacks is left to the driver, which may define macros that Clang did not.
template <class Visit>
void for_each_analyzed_kernel(const Work& work, const Visit& visit) {
    for (const KernelUse& use : work.profile.kernels) {
        if (const KernelAnalysis* kernel = work.program->analysis->find(use.kernel)) visit(use, kernel->signature);
    }
}

/// Null if the job has only one part.
std::unique_ptr<const Division> division_of(const Work& work) {
    const auto& kernels = work.profile.kernels;
    const KernelSignature* signature = kernels.empty() ? nullptr : work.program->callable(kernels.front().kernel);
    auto division = std::make_unique<const Division>(work.job(), work.profile, signature);
    return division->most_parts() > 1 ? std::move(division) : nullptr;
}

}  // namespace

void Intake::prepare(const Tickets& tickets, const std::function<void(Tickets)>& hand_over) {
    Tickets ready;
    double held_since_s = now_s();
    for (std::span rest(tickets); !rest.empty();) {
        const std::size_t count = analyze_some(rest);
        prepare_in_order(rest.first(count), [&](const std::shared_ptr<Ticket>& ticket) {
            ready.push_back(ticket);
            if (ready.size() < most_held_jobs && now_s() - held_since_s < longest_hold_s) return;
            hand_over(std::exchange(ready, {}));
            held_since_s = now_s();
        });
        rest = rest.subspan(count);
    }
    if (!ready.empty()) hand_over(std::move(ready));
}

bool Intake::may_write(const ProgramSource& program, const std::string& kernel, std::size_t position) {
    const std::lock_guard lock(mutex_);
    const auto analysis = analyzer_.analyze(std::array{&program}).front();
    const KernelAnalysis* found = analysis->find(kernel);
    if (found == nullptr || position >= found->signature.parameters.size()) return true;
    return found->signature.parameters[position].may_write;
}

/// This thread prepares the first block of tickets, and helpers those after it. Only this thread calls `take`.
void Intake::prepare_in_order(std::span<const std::shared_ptr<Ticket>> tickets,
                              const std::function<void(const std::shared_ptr<Ticket>&)>& take) const {
    const unsigned helpers = std::min(most_helpers, machine_.cores / 2);
    const std::size_t block_jobs = std::clamp(tickets.size() / (helpers + 1) + 1, least_block_jobs, most_held_jobs);
    const std::size_t own = helpers > 0 ? std::min(tickets.size(), block_jobs) : tickets.size();
    std::deque<std::future<void>> blocks;
    std::span left = tickets.subspan(own);
    for (std::size_t position = 0; position < tickets.size(); ++position) {
        if (position >= own && (position - own) % block_jobs == 0) {
            blocks.front().get();
            blocks.pop_front();
        }
        while (!left.empty() && blocks.size() < helpers) {
            const std::span block = left.first(std::min(left.size(), block_jobs));
            blocks.push_back(std::async([this, block] {
                for (const auto& ticket : block) prepare_one(*ticket);
            }));
            left = left.subspan(block.size());
        }
        if (position < own) prepare_one(*tickets[position]);
        take(tickets[position]);
    }
}

/// Analyses the programs of the first tickets, and returns how many tickets that covers.
std::size_t Intake::analyze_some(std::span<const std::shared_ptr<Ticket>> tickets) {
    std::vector<const ProgramSource*> programs;
    std::map<Digest, std::size_t> positions;
    std::size_t count = 0;
    for (; count < tickets.size() && programs.size() < programs_at_once; ++count) {
        const ProgramSource* program = tickets[count]->work->job().program.get();
        if (program != nullptr && positions.try_emplace(program->digest, programs.size()).second)
            programs.push_back(program);
    }
    std::vector<std::shared_ptr<const KnownProgram>> known;
    {
        const std::lock_guard lock(mutex_);
        for (auto& analysis : analyzer_.analyze(programs)) known.push_back(with_signatures(std::move(analysis)));
    }
    for (const auto& ticket : tickets.first(count)) {
        Work& work = *ticket->work;
        if (work.job().program) work.program = known[positions.at(work.job().program->digest)];
    }
    return count;
}

void Intake::prepare_one(Ticket& ticket) const {
    Work& work = *ticket.work;
    const JobSpec& job = work.job();
    try {
        work.profile = rehearse(job);
        for_each_analyzed_kernel(work, [&](const KernelUse& use, const KernelSignature& signature) {
            check_arguments(use.samples.front(), signature, job);
            for (const BufferSpec* image : images_of(use, signature, job)) {
                check_channels(*image, *job.program);
                work.profile.memory += std::min(image->bytes, SIZE_MAX - work.profile.memory);  // It is a copy.
            }
        });
        if (job.split && work.profile.steps > 0) work.division = division_of(work);
        std::vector<std::size_t> takers;
        work.refusals.resize(machine_.devices.size());
        for (std::size_t device = 0; device < machine_.devices.size(); ++device) {
            if (!machine_.devices[device].matches(job.device)) continue;
            work.refusals[device] = why_not(machine_.devices[device], work);
            if (work.refusals[device].empty()) takers.push_back(device);
        }
        if (takers.empty()) {
            work.error = explain_refusals(work.refusals, machine_.devices);
            if (std::ranges::all_of(work.refusals, &std::string::empty)) work.error = explain_missing(job.device);
            return;
        }
        work.forecast = predictor_.forecast(job, work.profile, work.program ? work.program->analysis.get() : nullptr);
        ticket.outcome.predicted.resize(machine_.devices.size());
        for (const std::size_t device : takers) {
            ticket.outcome.predicted[device] = predictor_.estimate(*work.forecast, device);
        }
    } catch (const std::exception& error) {
        work.error = error.what();
    }
}

std::string Intake::explain_missing(const std::string& selector) const {
    std::vector<std::string> ids;
    ids.reserve(machine_.devices.size());
    for (const DeviceInfo& device : machine_.devices) ids.push_back(device.id);
    return fmt::format("the job asks for device '{}', and the devices in use are {}: name one of those, or none",
                       selector, join(ids));
}

std::string Intake::why_not(const DeviceInfo& device, const Work& work) const {
    const auto [bytes, largest_bytes] = work.division ? work.division->bytes_of_part(work.division->most_parts())
                                                      : std::pair(work.profile.memory, work.profile.largest_buffer);
    std::string reason = why_no_room(machine_, device, bytes, largest_bytes);
    if (!reason.empty() && work.division) return "even in its smallest parts, " + reason;
    if (!reason.empty() && work.job().split) {
        return reason +
               ". To split, it needs several work-groups, no step that reads its data, and a kernel that "
               "pdlb-features can analyse and that takes its local memory as an argument";
    }
    if (!reason.empty()) return reason;
    for_each_analyzed_kernel(work, [&](const KernelUse& use, const KernelSignature& signature) {
        for (const BufferSpec* image : images_of(use, signature, work.job())) {
            if (reason.empty()) reason = why_not_as_image(*image, device);
        }
        if (signature.uses_double && !device.has_double)
            reason = fmt::format("kernel '{}' uses double precision, which the device lacks", use.kernel);
    });
    return reason;
}

Task task_for(const Ticket& ticket, const Machine& machine) {
    const Work& work = *ticket.work;
    Task task{ticket.id, ticket.outcome.predicted, work.profile.memory, work.profile.waits == 0, work.profile.launches};
    for (std::size_t device = 0; device < task.estimates.size(); ++device) {
        if (!work.refusals[device].empty() || work.alone_on.value_or(device) != device) task.estimates[device].reset();
    }
    if (work.alone_on) {
        task.memory = std::min(machine.devices[*work.alone_on].memory_bytes, machine.memory_bytes.value_or(SIZE_MAX));
    }
    return task;
}

}  // namespace pdlb::core
