#include "runtime/fusion_cache.hpp"

#include <algorithm>

#include "support/log.hpp"

namespace pdlb::runtime {
namespace {

/// Their launches take about as long as loading a program that is cached.
constexpr std::size_t jobs_worth_a_program = 1024;
constexpr std::size_t max_fusions = 256;

bool launch_alike(const Work& one, const Work& other, std::size_t device) {
    const Launch* first = kernel::Fusion::only_launch(*one.profile);
    const Launch* second = kernel::Fusion::only_launch(*other.profile);
    return first != nullptr && second != nullptr &&
           one.program_on(device).source->digest == other.program_on(device).source->digest &&
           first->kernel == second->kernel && first->global.dimensions == second->global.dimensions &&
           first->local.dimensions == second->local.dimensions;
}

/// Rusticl 22.3 crashes on a kernel that loads a struct from the table of arguments.
bool crashes_driver(const KernelSignature& kernel, const DeviceInfo& device) {
    const auto is_struct = [](const Parameter& each) { return each.kind == Parameter::Kind::value && !each.type; };
    return device.platform == "rusticl" && std::ranges::any_of(kernel.parameters, is_struct);
}

}  // namespace

void FusionCache::equip(const Batch& batch, const device::Device& device, std::span<device::Attempt> attempts) {
    for (std::size_t first = 0, end = 1; first < attempts.size(); first = end++) {
        const Work& work = *batch.jobs[first]->work;
        while (end < attempts.size() && launch_alike(work, *batch.jobs[end]->work, batch.device)) ++end;
        const std::shared_ptr<const kernel::Fusion> fusion = fusion_for(work, end - first, batch.device);
        if (!fusion || !device.has_built(*fusion->program(), true)) continue;
        for (device::Attempt& attempt : attempts.subspan(first, end - first)) attempt.fusion = fusion;
    }
}

std::shared_ptr<const kernel::Fusion> FusionCache::fusion_for(const Work& work, std::size_t jobs, std::size_t device) {
    const Launch* launch = kernel::Fusion::only_launch(*work.profile);
    const KernelSignature* signature =
        launch != nullptr ? work.program_on(device).signature_of(launch->kernel) : nullptr;
    if (signature == nullptr || !kernel::Fusion::suits(*signature) ||
        crashes_driver(*signature, dispatcher_.machine().devices[device]))
        return nullptr;

    const std::lock_guard lock(mutex_);
    if (entries_.size() > max_fusions) entries_.clear();
    const ProgramSource& program = *work.program_on(device).source;
    Entry& entry = entries_[{program.digest, launch->kernel, launch->global.dimensions}];
    entry.jobs += jobs;
    if (!entry.fusion && entry.jobs >= jobs_worth_a_program) {
        entry.fusion = std::make_shared<kernel::Fusion>(program, *signature, launch->global.dimensions);
        PDLB_LOG(debug, "rewrite", "kernel '{}' of {} is rewritten to run many tiny jobs in one launch", launch->kernel,
                 program.name);
        dispatcher_.order_build(device, {entry.fusion->program(), true});
    }
    return entry.fusion;
}

}  // namespace pdlb::runtime
