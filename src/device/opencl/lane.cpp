#include "device/opencl/lane.hpp"

#include <algorithm>
#include <list>
#include <map>

#include "device/opencl/device_steps.hpp"
#include "device/opencl/fused_launch.hpp"
#include "job/arguments.hpp"
#include "job/images.hpp"
#include "support/clock.hpp"

namespace pdlb::device {
namespace {

constexpr std::size_t max_kernels_in_lane = 256;
/// A fused launch also uploads a table.
constexpr std::size_t least_fused_jobs = 4;

using End = Attempt::End;

}  // namespace

void Attempt::end_by_exception() {
    end = End::failed;
    try {
        throw;
    } catch (const cl::Error& failure) {
        if (failure.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE || failure.err() == CL_OUT_OF_HOST_MEMORY) {
            end = End::out_of_memory;
        }
        error = describe(failure);
    } catch (const Refusal& refusal) {
        end = End::refused;
        error = refusal.what();
    } catch (const kernel::Unguardable& reason) {
        end = End::unguardable;
        error = reason.what();
    } catch (const std::bad_alloc&) {
        end = End::out_of_memory;
        error = "the host is out of memory";
    } catch (const std::exception& failure) {
        error = failure.what();
    } catch (...) {
        error = "the job's host code threw something that is not a std::exception";
    }
}

/// What a lane keeps between jobs.
class LaneTools {
public:
    LaneTools(DeviceContext& context, SharedLookup lookup, unsigned extra)
        : device(context), arena(context), transfers(context), shared(std::move(lookup)), extra_(extra) {}

    std::shared_ptr<KernelVariants> kernel(const Attempt& attempt, const std::string& name) {
        const auto known = std::ranges::find(attempt.signatures, name, &KernelSignature::name);
        return kernel(attempt.source(), name, known != attempt.signatures.end() ? *known : nullptr, attempt.guards);
    }

    std::shared_ptr<KernelVariants> kernel(const ProgramSource& source, const std::string& name,
                                           const KernelSignature* signature,
                                           const std::shared_ptr<kernel::ProgramGuards>& guards) {
        auto key = std::pair(source.digest, name);
        if (const auto found = kernels_.find(key); found != kernels_.end()) return found->second;
        const auto build = [this](const ProgramSource& variant, const KernelSignature& its) {
            return make_kernel(variant, its.name, &its);
        };
        auto made = std::make_shared<KernelVariants>(make_kernel(source, name, signature), guards, build, on_compile);
        if (kernels_.size() == max_kernels_in_lane) kernels_.clear();
        return kernels_[std::move(key)] = std::move(made);
    }

    /// PoCL 3.1 can abort when one kernel runs at two sizes at once, so an extra lane builds programs of its own.
    bool builds_own_programs() const { return extra_ > 0 && device.is_pocl_cpu; }

    DeviceContext& device;
    LaneArena arena;
    TransferQueue transfers;
    SharedLookup shared;
    CompileListener on_compile;  // For the jobs that are running.

private:
    std::unique_ptr<LaneKernel> make_kernel(const ProgramSource& source, const std::string& name,
                                            const KernelSignature* signature) {
        return std::make_unique<LaneKernel>(device, source, program(source, signature == nullptr), name, signature,
                                            on_compile);
    }

    std::shared_ptr<BuiltProgram> program(const ProgramSource& source, bool argument_info) {
        if (!builds_own_programs()) return device.programs.get(source, argument_info);
        ProgramSource own = source;
        own.options.push_back("-DPDLB_LANE=" + std::to_string(extra_));
        own.digest = Hasher().add(source.digest).add(own.options.back()).digest();
        return device.programs.get(own, argument_info);
    }

    const unsigned extra_;
    std::map<std::pair<Digest, std::string>, std::shared_ptr<KernelVariants>> kernels_;
};

namespace {

/// Counts an attempt among its device's `long_jobs`, if it is one.
class LongJob {
public:
    LongJob(DeviceContext& device, const Attempt& attempt)
        : device_(device), count_(attempt.has_long_kernels && !device.info.shares_host_memory ? 1 : 0) {
        device_.long_jobs += count_;
    }
    LongJob(const LongJob&) = delete;
    LongJob& operator=(const LongJob&) = delete;
    ~LongJob() { device_.long_jobs -= count_; }

private:
    DeviceContext& device_;
    const unsigned count_;
};

/// One attempt under way.
class Execution {
public:
    Execution(LaneTools& lane, Attempt& attempt)
        : lane_(lane),
          attempt_(attempt),
          job_(*attempt.job),
          buffers_(lane.device, lane.transfers, lane.arena, job_),
          guards_(
              attempt, [this](std::size_t size) { return buffers_.zeroed(size); }, lane.transfers),
          variables_(lane.device.info, attempt.variable_users),
          steps_(
              lane.device, lane.transfers, buffers_, attempt,
              [this](const std::string& name) { return lane_.kernel(attempt_, name); }, variables_, guards_,
              lane.on_compile) {}

    void load() {
        const BufferUse use = check_kernels();
        Stopwatch watch;
        buffers_.load(use, lane_.shared, attempt_.decoded);
        guards_.load();
        attempt_.timing.upload_s += watch.lap();
    }

    /// None unless it is loaded, and may share its launch.
    std::optional<FusedLaunch::Member> as_member() const {
        if (attempt_.end != End::done || !attempt_.fusion || !guards_.is_in_bounds()) return std::nullopt;
        return {{attempt_.fusion.get(), kernel::Fusion::only_launch(*attempt_.profile), buffers_.buffers}};
    }
    Attempt& attempt() const { return attempt_; }

    void run_steps() {
        if (attempt_.timing.fused) return;
        Stopwatch watch;
        has_started_ = true;
        steps_.run();
        if (!attempt_.timing.batched) steps_.wait_and_time();
        attempt_.timing.steps_s = watch.lap();
    }

    void fetch() {
        Stopwatch watch;
        is_fetching_ = true;
        buffers_.fetch(*attempt_.profile);
        guards_.fetch();
        if (attempt_.timing.untimed) lane_.transfers.end_with_transfer();
        attempt_.timing.download_s = watch.lap();
    }

    /// Once the queue has drained.
    void complete(double waited_s) {
        Stopwatch watch;
        attempt_.timing.download_s += waited_s;
        guards_.check();
        buffers_.finish();
        attempt_.timing.download_s += watch.lap();
        attempt_.results = std::move(buffers_.results);
        for (BufferIndex index = 0; index < job_.buffers.size(); ++index) {
            if (!job_.buffers[index].publish) continue;
            attempt_.published.resize(job_.buffers.size());
            attempt_.published[index] = buffers_.buffers[index];
        }
        attempt_.timing.deliver_s = watch.lap();
    }

    /// Does `action` unless the attempt has failed, and translates what it throws. False if the driver gave an error.
    template <class Action>
    bool proceed(const Action& action) {
        try {
            if (attempt_.end == End::done) action();
            return true;
        } catch (const cl::Error&) {
            end();
            return false;
        } catch (const Refusal&) {
            end();
            return false;
        } catch (...) {
            end();
        }
        return true;
    }

private:
    /// Finds what can be found before any data is loaded or changed.
    BufferUse check_kernels() {
        BufferUse use{.written = std::vector<bool>(job_.buffers.size()), .profile = attempt_.profile};
        if (attempt_.profile->waits > 0) {  // Any of the program's kernels may be launched.
            if (attempt_.signatures.empty()) use.alignment = HostBlock::alignment;
            for (const KernelSignature* kernel : attempt_.signatures)
                use.alignment = std::max(use.alignment, kernel->alignment);
        }
        if (attempt_.profile->kernels.empty()) use.alignment = HostBlock::alignment;
        for (const KernelUse& launches : attempt_.profile->kernels) {
            const std::shared_ptr<KernelVariants> kernel = lane_.kernel(attempt_, launches.kernel);
            const KernelSignature& signature = kernel->signature();
            for (const Launch& launch : launches.samples) {
                check_arguments(launch, signature, job_);
                kernel->written().work_group_for(launch);
                variables_.check(kernel->written(), launch);
            }
            guards_.prepare(kernel, launches.samples);
            for (const BufferSpec* image : images_of(launches, signature, job_)) {
                require_image_support(lane_.device, *image);
            }
            use.alignment = std::max(use.alignment, signature.alignment);
            for (const auto& [position, buffer] : launches.bindings) {
                if (position < signature.parameters.size() && signature.parameters[position].may_write) {
                    use.written[buffer] = true;
                }
            }
        }
        return use;
    }

    void end() {
        attempt_.end_by_exception();
        if (attempt_.end == End::unguardable) return;  // Only a worker requires guards, and its jobs can run again.
        const bool changed_callers_data = (has_started_ && buffers_.writes_in_place()) || is_fetching_;
        if (changed_callers_data || steps_.has_called()) attempt_.end = End::failed;
    }

    LaneTools& lane_;
    Attempt& attempt_;
    const JobSpec& job_;
    JobBuffers buffers_;
    JobGuards guards_;
    VariableCheck variables_;
    DeviceSteps steps_;
    bool has_started_ = false;
    bool is_fetching_ = false;
};

/// Jobs that cannot be fused are left to make their own launches, and to report their own errors.
void fuse_launches(LaneTools& lane, const std::list<Execution>& executions) {
    std::vector<std::pair<FusedLaunch, std::vector<Attempt*>>> groups;
    for (const Execution& execution : executions) {
        const std::optional<FusedLaunch::Member> member = execution.as_member();
        if (!member) continue;
        auto group = groups.begin();
        while (group != groups.end() && !group->first.add(*member)) ++group;
        if (group == groups.end()) group = groups.insert(group, {FusedLaunch(*member), {}});
        group->second.push_back(&execution.attempt());
    }
    for (const auto& [launch, attempts] : groups) {
        if (attempts.size() < least_fused_jobs) continue;
        try {
            const Attempt& first = *attempts.front();
            const KernelSignature& signature = first.fusion->wrapper();
            const auto own = lane.kernel(first, first.profile->kernels.front().kernel);
            const auto wrapper = lane.kernel(*first.fusion->program(), signature.name, &signature, nullptr);
            launch.enqueue(own->written(), wrapper->written(), lane.arena, lane.transfers);
        } catch (const std::exception&) {
            continue;
        }
        for (Attempt* attempt : attempts) attempt->timing.fused = true;
    }
}

}  // namespace

Lane::Lane(Device& device, SharedLookup shared, unsigned extra) {
    try {
        tools_ = std::make_unique<LaneTools>(device.context(), std::move(shared), extra);
    } catch (const cl::Error& error) {
        throw Error(describe(error));
    }
}

Lane::~Lane() = default;

void Lane::pin(std::size_t slots) {
    is_pinned_ = true;
    try {
        tools_->transfers.pin(slots);
        tools_->arena.open(tools_->transfers.queue());
    } catch (const cl::Error&) {
        // The first job that needs the memory tries again, and reports the error.
    }
}

void Lane::run(std::span<Attempt> attempts, CompileListener on_compile) {
    if (!is_pinned_) pin(1);  // This takes milliseconds, which must not count as its first job's.
    tools_->on_compile = std::move(on_compile);
    const Tuner::Activity activity(tools_->device.tuner);
    const LongJob long_job(tools_->device, attempts.front());
    std::list<Execution> executions;
    tools_->arena.clear();
    tools_->transfers.set_timed(attempts.size() == 1 && !attempts.front().is_launch_bound);
    for (Attempt& attempt : attempts) {
        attempt.timing.batched = attempts.size() > 1;
        if (tools_->builds_own_programs()) attempt.variants.reset();
        executions.emplace_back(*tools_, attempt);
    }
    // Phase by phase, so that a batch's uploads can become one, and its downloads too.
    bool driver_is_content = true;
    for (const auto phase : {&Execution::load, &Execution::run_steps, &Execution::fetch}) {
        std::unique_lock launching(tools_->device.gate, std::defer_lock);
        if (attempts.size() > 1 && phase == &Execution::run_steps) {
            launching.lock();
            fuse_launches(*tools_, executions);
        }
        for (Execution& execution : executions) {
            if (!execution.proceed([&] { (execution.*phase)(); })) driver_is_content = false;
        }
    }

    Stopwatch watch;
    try {
        tools_->transfers.drain();
    } catch (...) {
        driver_is_content = false;
        for (Execution& execution : executions) execution.proceed([] { throw; });
    }
    const double waited_s = watch.lap() / double(attempts.size());

    if (!driver_is_content && !tools_->transfers.abandon()) {
        for (Attempt& attempt : attempts) attempt.end = End::device_lost;
    }
    for (Execution& execution : executions) execution.proceed([&] { execution.complete(waited_s); });
}

}  // namespace pdlb::device
