#include "pdlb/pool.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "api/job_draft.hpp"
#include "api/job_state.hpp"
#include "base/clock.hpp"
#include "jobfile/load_jobs.hpp"

namespace pdlb {
namespace {

core::EngineOptions engine_options(const PoolOptions& options) {
    if (options.max_unfinished == 0) throw InputError("max_unfinished must be at least 1");
    return {.devices = options.devices,
            .policy = options.policy,
            .memory_bytes = options.memory_bytes,
            .model = options.model,
            .learn = options.learn,
            .max_unfinished = options.max_unfinished,
            .warn = options.on_warning};
}

std::vector<DeviceDescription> describe(const std::vector<core::DeviceInfo>& devices) {
    std::vector<DeviceDescription> descriptions;
    descriptions.reserve(devices.size());
    for (const core::DeviceInfo& device : devices) {
        descriptions.push_back({device.id, device.name, device.platform, device.kind == core::DeviceKind::gpu,
                                device.compute_units, device.memory_bytes});
    }
    return descriptions;
}

/// The position in the batch of the job that makes each kept result.
using Makers = std::unordered_map<detail::SharedState*, std::size_t>;

void follow_makers(detail::JobDraft& draft, const Makers& in_batch) {
    for (const auto& result : draft.results_read) {
        const std::lock_guard lock(result->mutex);
        if (const auto maker = in_batch.find(result.get()); maker != in_batch.end()) {
            draft.submission.after_in_batch.push_back(maker->second);
        } else if (result->maker) {
            draft.submission.after.push_back(result->maker);
        } else {
            throw InputError(
                fmt::format("job '{}' reads what another job keeps: submit that one first", draft.submission.job.name));
        }
    }
}

detail::JobState::Values values_of(const std::vector<core::NamedArray>& arrays) {
    detail::JobState::Values values;
    for (const auto& [name, layout, bytes] : arrays) {
        std::vector<double>& numbers = values[name];
        for (std::size_t position = 0; position < layout.size() * layout.type.width; ++position) {
            numbers.push_back(double(core::decode_scalar(layout.type.scalar, &bytes[layout.offset_of(position)])));
        }
    }
    return values;
}

}  // namespace

class Pool::Impl {
public:
    explicit Impl(const PoolOptions& options) : engine(std::make_shared<core::Engine>(engine_options(options))) {
        link->engine = engine;
        for (const core::DeviceInfo& device : engine->devices()) link->device_ids.push_back(device.id);
    }
    /// Here and not in the engine's destructor, which a handle that is cancelling can put off.
    ~Impl() { engine->retire(); }

    /// `values` is empty, or has one for each job.
    std::vector<JobHandle> submit(std::vector<core::Submission> jobs,
                                  std::vector<std::function<detail::JobState::Values()>> values = {}) const {
        std::vector<std::shared_ptr<detail::JobState>> states;
        states.reserve(jobs.size());
        for (core::Submission& job : jobs) {
            auto state = std::make_shared<detail::JobState>(link, job.job.name);
            if (!values.empty()) state->values = std::move(values[states.size()]);
            job.on_finish = [state](const core::Outcome& outcome) { state->finish(outcome); };
            states.push_back(std::move(state));
        }
        std::vector<JobHandle> handles;
        handles.reserve(jobs.size());
        for (auto& ticket : engine->submit(std::move(jobs))) {
            states[handles.size()]->ticket = std::move(ticket);
            handles.push_back(JobHandle(std::move(states[handles.size()])));
        }
        return handles;
    }

    const std::shared_ptr<detail::PoolLink> link =
        std::make_shared<detail::PoolLink>(detail::PoolLink{.opened_s = core::now_s()});
    const std::shared_ptr<core::Engine> engine;
};

std::string_view version() {
    return PDLB_VERSION;
}

std::vector<DeviceDescription> list_devices() {
    return describe(core::Engine::list_devices());
}

Pool::Pool(const PoolOptions& options) : impl_(std::make_unique<Impl>(options)) {}

Pool::~Pool() {
    wait_all();  // While `impl_` is whole: callbacks may still submit.
}

std::vector<DeviceDescription> Pool::devices() const {
    return describe(impl_->engine->devices());
}

void Pool::wait_until_open() {
    impl_->engine->wait_until_open();
}

JobHandle Pool::submit(Job job) {
    std::vector<Job> jobs;
    jobs.push_back(std::move(job));
    return std::move(submit(std::move(jobs)).front());
}

std::vector<JobHandle> Pool::submit(std::vector<Job> jobs) {
    std::vector<core::Submission> submissions;
    submissions.reserve(jobs.size());
    Makers makers;
    for (Job& job : jobs) {
        detail::JobDraft& draft = job.draft();
        follow_makers(draft, makers);
        for (const auto& result : draft.results_made) makers.emplace(result.get(), submissions.size());
        draft.submission.job.steps = draft.take_steps();
        submissions.push_back(std::move(draft.submission));
    }
    std::vector<JobHandle> handles = impl_->submit(std::move(submissions));
    for (const auto& [result, position] : makers) {
        const std::lock_guard lock(result->mutex);
        result->maker = handles[position].state().ticket;
    }
    return handles;
}

std::vector<JobHandle> Pool::submit_file(const std::filesystem::path& path, const JobFileSettings& settings) {
    std::vector<core::Submission> submissions;
    std::vector<std::function<detail::JobState::Values()>> values;
    for (core::LoadedJob& job :
         core::load_jobs(core::read_job_file(path, {{settings.set.begin(), settings.set.end()}, settings.out}))) {
        submissions.push_back({.job = std::move(job.spec), .after_in_batch = std::move(job.after)});
        values.emplace_back();
        if (job.reported) values.back() = [arrays = job.reported] { return values_of(*arrays); };
    }
    return impl_->submit(std::move(submissions), std::move(values));
}

std::shared_ptr<void> Pool::allocate_pinned(std::size_t count, std::size_t element_size) {
    if (count > PTRDIFF_MAX / 4 / element_size) throw InputError(fmt::format("no memory can hold {} elements", count));
    return impl_->engine->allocate_pinned(count * element_size);
}

void Pool::wait_all() {
    impl_->engine->wait_all();
}

void Pool::cancel_all() {
    impl_->engine->cancel_all();
}

}  // namespace pdlb
