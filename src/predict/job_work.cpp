#include "predict/job_work.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "kernel/tuning/search_space.hpp"

namespace pdlb::predict {
namespace {

using WorkFields = std::array<double, sizeof(kernel::LaunchWork) / sizeof(double)>;

/// An average kernel that passes over the job's data once.
kernel::LaunchWork guessed_work(double work_items, double group_size, double footprint_bytes) {
    constexpr double least_operations = 30;
    kernel::LaunchWork work{.work_items = work_items, .group_size = group_size};
    work.footprint_bytes = footprint_bytes;
    work.operations = work.busiest_operations = least_operations + work.footprint_bytes / work.work_items;
    work.loop_share = work.guessed_share = 1;
    return work;
}

kernel::LaunchWork guessed_work(const Launch& launch, const JobProfile& profile) {
    constexpr double usual_group_size = 64;
    const double items = launch.global.count();
    return guessed_work(items, launch.local.dimensions > 0 ? launch.local.count() : std::min(items, usual_group_size),
                        double(profile.memory) / double(profile.launches));
}

/// Counts for each work-item are weighted by the launches' sizes, so that totals come out right.
kernel::LaunchWork mean_launch(const std::vector<kernel::LaunchWork>& launches) {
    kernel::LaunchWork plain;
    for (const kernel::LaunchWork& launch : launches) {
        plain.work_items += launch.work_items;
        plain.busiest_operations += launch.busiest_operations;
        plain.footprint_bytes += launch.footprint_bytes;
    }
    WorkFields sums{};
    for (const kernel::LaunchWork& launch : launches) {
        const auto fields = std::bit_cast<WorkFields>(launch);
        const double weight = launch.work_items / plain.work_items;
        for (std::size_t field = 0; field < sums.size(); ++field) sums[field] += weight * fields[field];
    }
    auto mean = std::bit_cast<kernel::LaunchWork>(sums);
    const auto count = double(launches.size());
    mean.work_items = plain.work_items / count;
    mean.busiest_operations = plain.busiest_operations / count;
    mean.footprint_bytes = plain.footprint_bytes / count;
    return mean;
}

bool are_counted(const kernel::TermTable& terms, const kernel::WorkLoop& outer) {
    return std::ranges::all_of(outer.loops, [&](const kernel::WorkLoop& loop) {
        const auto& passes = terms[loop.passes];
        const bool has_bound = passes.op != kernel::TermOp::constant || passes.number >= 1;
        return has_bound && !loop.counts_in_floats && passes.data_variables == 0 && are_counted(terms, loop);
    });
}

KernelWork describe_kernel(const KernelUse& use, const JobProfile& profile, const kernel::KernelAnalysis* kernel,
                           bool is_restricted = false) {
    std::vector<kernel::LaunchWork> launches;
    launches.reserve(use.samples.size());
    for (const Launch& launch : use.samples) {
        kernel::LaunchWork work =
            kernel != nullptr ? kernel::launch_work(*kernel, launch, is_restricted) : guessed_work(launch, profile);
        work.footprint_bytes = std::min(work.footprint_bytes, double(profile.memory));
        launches.push_back(work);
    }
    return {use.kernel,
            double(use.launches),
            kernel != nullptr,
            kernel != nullptr ? kernel->features : kernel::StaticFeatures{},
            mean_launch(launches),
            kernel != nullptr && has_counted_loops(*kernel)};
}

std::size_t borrowed_copies(const JobSpec& job) {
    std::size_t bytes = 0;
    for (const BufferSpec& buffer : job.buffers) {
        const auto* borrowed = std::get_if<Borrowed>(&buffer.contents);
        if (borrowed == nullptr) continue;
        if (borrowed->input && (borrowed->foreign != nullptr || (!borrowed->output && !buffer.readonly)))
            bytes += buffer.bytes;
        if (borrowed->output && borrowed->foreign != nullptr) bytes += buffer.bytes;
    }
    return bytes;
}

template <class... Values>
void append_values(std::string& bytes, const Values&... values) {
    std::array<char, (sizeof values + ...)> packed{};
    char* end = packed.data();
    ((end = std::copy_n(reinterpret_cast<const char*>(&values), sizeof values, end)), ...);
    bytes.append(packed.data(), packed.size());
}

void append_launch(std::string& bytes, const Launch& launch) {
    append_values(bytes, launch.global, launch.local, launch.offset);
    for (const Argument& argument : launch.arguments) {
        if (const auto* number = std::get_if<NumberArgument>(&argument)) {
            for (const Number value : number->values) append_values(bytes, double(value));
        } else if (const auto* structure = std::get_if<BytesArgument>(&argument)) {
            bytes.append(reinterpret_cast<const char*>(structure->bytes.data()), structure->bytes.size());
        } else if (const auto* local = std::get_if<LocalArgument>(&argument)) {
            append_values(bytes, local->bytes);
        }
    }
}

}  // namespace

bool has_counted_loops(const kernel::KernelAnalysis& kernel) {
    return are_counted(kernel.work.terms, kernel.work.body);
}

double JobWork::launches() const {
    double sum = 0;
    for (const KernelWork& kernel : kernels) sum += kernel.launches;
    return sum;
}

bool JobWork::is_bounded() const {
    const auto is_counted = [](const KernelWork& kernel) {
        return kernel.has_counted_loops && kernel.launch.guessed_share == 0;
    };
    return std::ranges::all_of(kernels, is_counted);
}

bool JobWork::is_guess() const {
    return std::ranges::any_of(kernels, [](const KernelWork& kernel) { return kernel.launch.guessed_share > 0.25; });
}

std::uint64_t JobWork::program_key() const {
    std::string bytes;
    for (const KernelWork& kernel : kernels) {
        bytes += kernel.name;
        append_values(bytes, kernel.features.counts);
    }
    return digest_of(bytes).low;
}

JobWork describe_job(const JobSpec& job, const JobProfile& profile, const kernel::ProgramAnalysis* analysis) {
    JobWork work;
    for (const KernelUse& use : profile.kernels) {
        work.kernels.push_back(
            describe_kernel(use, profile, analysis != nullptr ? analysis->find(use.kernel) : nullptr));
    }
    work.data = {.buffers = double(job.buffers.size()),
                 .waits = double(profile.waits),
                 .memory = double(profile.memory),
                 .borrowed_in = double(profile.borrowed_in),
                 .borrowed_out = double(profile.borrowed_out),
                 .borrowed_copied = double(borrowed_copies(job)),
                 .loaded = double(profile.loaded) + double(profile.shared),
                 .delivered = double(profile.delivered),
                 .filled = double(profile.filled)};
    work.coding_s = profile.coding_s;
    return work;
}

JobWork without_analysis(JobWork work) {
    const double footprint_bytes = work.data.memory / work.launches();
    for (KernelWork& kernel : work.kernels) {
        kernel = {.name = kernel.name,
                  .launches = kernel.launches,
                  .launch = guessed_work(kernel.launch.work_items, kernel.launch.group_size, footprint_bytes)};
    }
    return work;
}

std::optional<JobWork> as_first_tuned(const JobWork& work, const JobProfile& profile,
                                      const kernel::ProgramAnalysis& analysis, const DeviceInfo& device) {
    std::optional<JobWork> tuned;
    for (std::size_t index = 0; index < profile.kernels.size() && analysis.is_proof; ++index) {
        const KernelUse& use = profile.kernels[index];
        const kernel::KernelAnalysis* kernel = analysis.find(use.kernel);
        if (kernel == nullptr) continue;
        const kernel::SearchSpace space{*kernel, device, use.samples.front(), work.kernels[index].launch,
                                        kernel::freedom_of(*kernel, device)};
        const kernel::Variant variant = space.suggested();
        if (variant == kernel::Variant{}) continue;
        KernelUse changed = use;
        for (Launch& launch : changed.samples) {
            if (const auto sizes = kernel::sizes_for(variant, launch)) launch.local = sizes->second;
        }
        if (!tuned) tuned = work;
        tuned->kernels[index] = describe_kernel(changed, profile, kernel, variant.code.restricts);
    }
    return tuned;
}

Digest job_shape(const JobSpec& job, const JobProfile& profile) {
    thread_local std::string bytes;
    bytes.clear();
    append_values(bytes, job.program ? job.program->digest : Digest{}, job.buffers.size(), profile.waits,
                  profile.memory, profile.borrowed_in, profile.borrowed_out, borrowed_copies(job), profile.loaded,
                  profile.shared, profile.delivered, profile.filled);
    if (profile.coding_s > 0) append_values(bytes, profile.coding_s);
    if (!job.tune) append_values(bytes, job.tune);
    for (const KernelUse& use : profile.kernels) {
        bytes += use.kernel;
        append_values(bytes, use.launches);
        for (const Launch& launch : use.samples) append_launch(bytes, launch);
    }
    return digest_of(bytes);
}

}  // namespace pdlb::predict
