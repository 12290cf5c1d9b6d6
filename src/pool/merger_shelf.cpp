#include "pool/merger_shelf.hpp"

#include <algorithm>

namespace pdlb::core {
namespace {

/// Their launches take about as long as loading a program that is cached.
constexpr std::size_t jobs_worth_a_program = 1024;
constexpr std::size_t max_mergers = 256;

bool launch_alike(const Work& one, const Work& other, std::size_t device) {
    const Launch* first = Merger::only_launch(one.profile);
    const Launch* second = Merger::only_launch(other.profile);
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

void MergerShelf::equip(const Shift& batch, const Device& device, std::span<Attempt> attempts) {
    for (std::size_t first = 0, end = 1; first < attempts.size(); first = end++) {
        const Work& work = *batch.tickets[first]->work;
        while (end < attempts.size() && launch_alike(work, *batch.tickets[end]->work, batch.device)) ++end;
        const std::shared_ptr<const Merger> merger = merger_for(work, end - first, batch.device);
        if (!merger || !device.has_built(*merger->program(), true)) continue;
        for (Attempt& attempt : attempts.subspan(first, end - first)) attempt.merger = merger;
    }
}

std::shared_ptr<const Merger> MergerShelf::merger_for(const Work& work, std::size_t jobs, std::size_t device) {
    const Launch* launch = Merger::only_launch(work.profile);
    const KernelSignature* signature =
        launch != nullptr ? work.program_on(device).signature_of(launch->kernel) : nullptr;
    if (signature == nullptr || !Merger::suits(*signature) ||
        crashes_driver(*signature, dispatcher_.machine().devices[device]))
        return nullptr;

    const std::lock_guard lock(mutex_);
    if (entries_.size() > max_mergers) entries_.clear();
    const ProgramSource& program = *work.program_on(device).source;
    Entry& entry = entries_[{program.digest, launch->kernel, launch->global.dimensions}];
    entry.jobs += jobs;
    if (!entry.merger && entry.jobs >= jobs_worth_a_program) {
        entry.merger = std::make_shared<Merger>(program, *signature, launch->global.dimensions);
        dispatcher_.order_build(device, {entry.merger->program(), true});
    }
    return entry.merger;
}

}  // namespace pdlb::core
