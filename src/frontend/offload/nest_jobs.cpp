#include "frontend/offload/nest_jobs.hpp"

#include <algorithm>
#include <exception>

#include "pdlb/error.hpp"

namespace pdlb::offload {
namespace {

/// Each job of a split sends its data to the devices anew.
constexpr std::size_t most_shared_launches = 8;

/// Collects a job's buffers, and makes its launches.
class LaunchMaker {
public:
    LaunchMaker(NestData& data, const pdlb_nest_form& form)
        : data_(data), form_(form), buffer_of_(std::size_t(data.nest.data_count)) {}

    void add_buffer(int datum, JobSpec& job) {
        if ((data_.nest.data[datum].flags & (PDLB_NEST_VALUE | PDLB_NEST_WATCHED)) != 0) return;
        buffer_of_[datum] = job.buffers.size();
        job.buffers.push_back(data_.buffer(datum));
    }

    /// With a `step` of 1, each index of the last dimension has its own element of `faults`; with 0, all have the
    /// first.
    void add_faults(std::vector<int>& faults, long step, JobSpec& job) {
        faults_ = job.buffers.size();
        fault_step_ = step;
        job.buffers.push_back({"faults", DataType{Scalar::i32}, faults.size() * sizeof(int),
                               Borrowed{reinterpret_cast<std::byte*>(faults.data()), true, true}});
    }

    std::optional<BufferIndex> faults() const { return faults_; }
    BufferIndex buffer_of(int datum) const { return buffer_of_[datum]; }

    Launch make(int number, const long* items, const long* numbers) const {
        const pdlb_nest_kernel& kernel = form_.kernels[number];
        const auto dimensions = std::size_t(kernel.dimensions);
        Launch launch{kernel.name, {.dimensions = dimensions}, {.dimensions = dimensions}};
        for (std::size_t axis = 0; axis < dimensions; ++axis) {
            const long group = kernel.local[axis];
            launch.local.sizes.at(axis) = std::size_t(group);
            launch.global.sizes.at(axis) = std::size_t((std::max(items[axis], 0L) + group - 1) / group * group);
        }
        const auto add_number = [&](long value) {
            launch.arguments.emplace_back(NumberArgument{{Number(value)}, DataType{Scalar::i64}});
        };
        for (const int datum : std::span(kernel.data, std::size_t(kernel.data_count))) {
            const int flags = data_.nest.data[datum].flags;
            if ((flags & PDLB_NEST_VALUE) != 0) {
                launch.arguments.emplace_back(data_.value(datum));
                continue;
            }
            launch.arguments.emplace_back(BufferArgument{buffer_of_[datum]});
            if ((flags & PDLB_NEST_SCRATCH) == 0) add_number(data_.first(datum));
            if ((flags & PDLB_NEST_ROWS) != 0) add_number(data_.range(datum).row);
            if ((flags & PDLB_NEST_WINDOWED) != 0) add_number(data_.count(datum));
        }
        std::for_each_n(numbers, kernel.number_count, add_number);
        if (faults_) {
            launch.arguments.emplace_back(BufferArgument{*faults_});
            add_number(fault_step_);
        }
        return launch;
    }

    /// Visits the launches from number `first` on, until `visit` returns false.
    void for_each_launch(std::size_t first, const std::function<bool(std::size_t, Launch)>& visit) const {
        std::exception_ptr error;  // Exceptions cannot pass through the generated C.
        std::size_t count = 0;
        pdlb_nest_run run{[&](int kernel, const long* items, const long* numbers) {
            try {
                const std::size_t number = count++;
                return number < first || visit(number, make(kernel, items, numbers));
            } catch (...) {
                error = std::current_exception();
                return false;
            }
        }};
        form_.steps(&run, data_.sizes);
        if (error) std::rethrow_exception(error);
    }

private:
    NestData& data_;
    const pdlb_nest_form& form_;
    std::vector<BufferIndex> buffer_of_;
    std::optional<BufferIndex> faults_;
    long fault_step_ = 0;
};

/// False if the job is to pause.
bool launch_in_slices(StepRunner& runner, const Launch& launch, std::size_t number, const NestData& data,
                      NestProgress& progress) {
    const NestProgress::Position& start = progress.start;
    for (std::size_t group = number == start.launch ? start.group : 0; group < LaunchPacer::count_groups(launch);) {
        if (*progress.is_ending && (!progress.is_touched || data.can_undo())) throw Error("the program is ending");
        // Each job does some work, or frequent signals could hold the nest up for ever.
        if (progress.should_pause && (number != start.launch || group != start.group)) {
            progress.paused_at = {number, group};
            return false;
        }
        if (runner.works_in_place()) progress.is_touched = true;
        group += progress.pacer.launch_slice(runner, launch, group);
    }
    return true;
}

const pdlb_nest_form& form_for(DeviceKind kind, const pdlb_nest& nest) {
    return kind == DeviceKind::cpu ? nest.cpu : nest.gpu;
}

/// Gives `job`, which is for one device, all but its steps.
LaunchMaker begin_whole_job(JobSpec& job, DeviceKind kind, NestData& data, const NestPrograms& programs,
                            NestProgress& progress) {
    job = {
        .name = data.nest.place, .program = programs.on(kind), .device = selector_for(kind, {}), .is_in_bounds = true};
    LaunchMaker maker(data, form_for(kind, data.nest));
    for (int datum = 0; datum < data.nest.data_count; ++datum) maker.add_buffer(datum, job);
    if (data.is_checked()) maker.add_faults(progress.faults.emplace_back(1), 0, job);
    return maker;
}

// A worker's job never counts as touching the program's memory. It changes an array that the loops would need only
// once it is done, or else works on a copy.
runtime::Submission whole_job(Target target, NestData& data, const NestPrograms& programs,
                              std::span<const DeviceInfo> devices, NestProgress& progress) {
    runtime::Submission submission{.feeds_history = !progress.is_paced, .is_timed_by_owner = true};
    JobSpec& job = submission.job;
    const LaunchMaker maker = begin_whole_job(job, kind_of(target), data, programs, progress);
    job.device = selector_for(kind_of(target), devices);
    progress.pacer.is_processor = has_processors(kind_of(target), devices);
    // Host code costs round trips, and its launches are sent twice.
    if (data.is_held() || (is_in_worker(target) && !progress.is_paced && !data.is_checked())) {
        maker.for_each_launch(0, [&](std::size_t, Launch launch) {
            job.steps.emplace_back(std::move(launch));
            return true;
        });
        return submission;
    }
    int* const faults = data.is_checked() ? progress.faults.back().data() : nullptr;
    job.steps.emplace_back() = [maker, target, &data, &progress, faults](StepRunner& runner) {
        for (int datum = 0; datum < data.nest.data_count && !runner.is_tracing(); ++datum) {
            const std::byte* address = data.needed_in_place(datum);
            if (address != nullptr && !runner.lies_at(maker.buffer_of(datum), address))
                throw Error("the device cannot work on its arrays in place");
        }
        maker.for_each_launch(progress.start.launch, [&](std::size_t number, const Launch& launch) {
            if (progress.is_paced && !runner.is_tracing())
                return launch_in_slices(runner, launch, number, data, progress);
            if (runner.works_in_place()) progress.is_touched = true;
            runner.launch(launch);
            return true;
        });
        if (runner.is_tracing() || runner.works_in_place()) return;
        // A failure up to here leaves the program's memory as it was.
        if (faults != nullptr) runner.read(*maker.faults(), 0, std::as_writable_bytes(std::span(faults, 1)));
        if (faults != nullptr && *faults != 0) throw Error(NestProgress::fault_reason);
        if (!is_in_worker(target)) runner.call([&](const NativeHandles&) { progress.is_touched = true; });
    };
    return submission;
}

std::shared_ptr<const Split> split_of(const pdlb_nest_kernel& kernel, const Launch& launch, const JobSpec& job,
                                      const NestData& data, const LaunchMaker& maker,
                                      const std::vector<std::string>& forced) {
    if (kernel.rows == nullptr) return nullptr;
    const std::size_t dimension = launch.global.dimensions - 1;
    const std::size_t extent = launch.global.sizes.at(dimension);
    Split split{.dimension = dimension, .forced_devices = forced};
    for (int position = 0; position < kernel.data_count; ++position) {
        if (kernel.rows[position] == 0) continue;
        const BufferIndex index = maker.buffer_of(kernel.data[position]);
        const BufferSpec& buffer = job.buffers[index];
        const std::size_t share =
            std::size_t(kernel.rows[position] * data.range(kernel.data[position]).row) * buffer.type->size();
        // Another launch of the nest may reach further into the array than this one.
        if (share > 0 && buffer.bytes <= share * extent &&
            buffer.bytes + share * launch.local.sizes.at(dimension) > share * extent) {
            split.buffers.push_back({index, share});
        }
    }
    if (maker.faults()) split.buffers.push_back({*maker.faults(), sizeof(int)});
    return std::make_shared<const Split>(std::move(split));
}

std::vector<runtime::Submission> shared_jobs(NestData& data, const NestPrograms& programs,
                                             const std::vector<std::string>& forced, NestProgress& progress) {
    const auto is_scratch = [](const pdlb_nest_datum& datum) { return (datum.flags & PDLB_NEST_SCRATCH) != 0; };
    if (std::any_of(data.nest.data, data.nest.data + data.nest.data_count, is_scratch)) return {};
    if (count_launches(data, most_shared_launches + 1) > most_shared_launches) return {};

    std::vector<runtime::Submission> jobs;
    bool can_split = false;
    pdlb_nest_run run{[&](int number, const long* items, const long* numbers) {
        const pdlb_nest_kernel& kernel = data.nest.gpu.kernels[number];
        JobSpec job{data.nest.place, programs.gpu};
        LaunchMaker maker(data, data.nest.gpu);
        for (int position = 0; position < kernel.data_count; ++position) maker.add_buffer(kernel.data[position], job);
        for (BufferSpec& buffer : job.buffers) {
            if (auto* borrowed = std::get_if<Borrowed>(&buffer.contents))
                *borrowed = {borrowed->data, true, borrowed->output};  // It has the work of the job before.
        }
        if (data.is_checked()) {
            const long group = kernel.local[kernel.dimensions - 1];
            const long indices = (std::max(items[kernel.dimensions - 1], 1L) + group - 1) / group * group;
            maker.add_faults(progress.faults.emplace_back(std::size_t(indices)), 1, job);
        }
        const Launch launch = maker.make(number, items, numbers);
        job.split = split_of(kernel, launch, job, data, maker, forced);
        can_split = can_split || job.split;
        job.steps = {launch};
        runtime::Submission submission{std::move(job)};
        if (!jobs.empty()) submission.after_in_batch = {jobs.size() - 1};
        submission.on_finish = [&progress](const Outcome& outcome) {
            if (outcome.device) progress.is_touched = true;
        };
        jobs.push_back(std::move(submission));
        return true;
    }};
    data.nest.gpu.steps(&run, data.sizes);
    if (!can_split) jobs.clear();
    return jobs;
}

}  // namespace

bool NestProgress::has_fault() const {
    return std::ranges::any_of(faults, [](const std::vector<int>& each) { return std::ranges::max(each) != 0; });
}

NestPrograms::NestPrograms(const pdlb_nest& nest) {
    const auto assemble = [&](const pdlb_nest_form& form) {
        return assemble_program(
            {.parts = {{nest.place, form.source}}, .options = "-w -cl-fp32-correctly-rounded-divide-sqrt"});
    };
    cpu = assemble(nest.cpu);
    gpu = assemble(nest.gpu);
}

std::string selector_for(DeviceKind kind, std::span<const DeviceInfo> devices) {
    const auto with_floats = [&](bool are_exact) {
        return std::ranges::find_if(
            devices, [&](const DeviceInfo& each) { return each.kind == kind && each.has_exact_floats == are_exact; });
    };
    if (with_floats(false) == devices.end()) return kind == DeviceKind::cpu ? "cpu" : "gpu";
    return with_floats(true) != devices.end() ? with_floats(true)->id : "one with exact floats";
}

bool has_processors(DeviceKind kind, std::span<const DeviceInfo> devices) {
    return kind == DeviceKind::cpu || std::ranges::any_of(devices, [](const DeviceInfo& each) {
               return each.kind == DeviceKind::gpu && each.platform == pocl_platform;
           });
}

bool has_gpu_in_host_memory(std::span<const DeviceInfo> devices) {
    return std::ranges::any_of(
        devices, [](const DeviceInfo& each) { return each.kind == DeviceKind::gpu && each.shares_host_memory; });
}

std::size_t count_launches(const NestData& data, std::size_t most) {
    std::size_t count = 0;
    pdlb_nest_run run{[&](int, const long*, const long*) { return ++count < most; }};
    data.nest.gpu.steps(&run, data.sizes);
    return count;
}

std::vector<runtime::Submission> jobs_for(Target target, NestData& data, const NestPrograms& programs,
                                          const JobDevices& devices, NestProgress& progress) {
    std::vector<runtime::Submission> jobs;
    if (target != Target::split) {
        jobs.push_back(whole_job(target, data, programs, devices.all, progress));
        return jobs;
    }
    std::vector<std::string> forced;
    for (const DeviceInfo& device : devices.all) {
        if (devices.forces_split) forced.push_back(device.id);
    }
    return shared_jobs(data, programs, forced, progress);
}

SampledJob sampled_job(DeviceKind kind, NestData& data, const NestPrograms& programs) {
    constexpr std::size_t most_samples = 16;
    const pdlb_nest_form& form = form_for(kind, data.nest);
    std::vector<std::size_t> counts(std::size_t(form.kernel_count));
    pdlb_nest_run counting{[&](int kernel, const long*, const long*) { return ++counts[kernel] > 0; }};
    form.steps(&counting, data.sizes);

    SampledJob sampled;
    NestProgress progress;
    const LaunchMaker maker = begin_whole_job(sampled.job, kind, data, programs, progress);
    for (int datum = 0; datum < data.nest.data_count; ++datum) {
        if (data.may_keep(datum)) sampled.keepable.push_back(maker.buffer_of(datum));
        if (data.may_hold(datum)) sampled.holdable.push_back(maker.buffer_of(datum));
    }
    std::vector<std::size_t> seen(counts.size());
    // Each kernel's launches are cut into equal runs, and the middle one of each stands for it.
    pdlb_nest_run sampling{[&](int kernel, const long* items, const long* numbers) {
        const std::size_t stride = (counts[kernel] + most_samples - 1) / most_samples;
        const std::size_t number = seen[kernel]++;
        const std::size_t length = std::min(stride, counts[kernel] - number / stride * stride);
        if (number % stride != length / 2) return true;
        sampled.job.steps.emplace_back(maker.make(kernel, items, numbers));
        sampled.repeats.push_back(length);
        return true;
    }};
    form.steps(&sampling, data.sizes);
    return sampled;
}

}  // namespace pdlb::offload
