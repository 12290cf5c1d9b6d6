#include "pdlb/pool.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "api/job_draft.hpp"
#include "api/job_state.hpp"
#include "base/clock.hpp"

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
using Makers = std::unordered_map<const detail::SharedState*, std::size_t>;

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

}  // namespace

class Pool::Impl {
public:
    explicit Impl(const PoolOptions& options) : engine(std::make_shared<core::Engine>(engine_options(options))) {
        link->engine = engine;
        for (const core::DeviceInfo& device : engine->devices()) link->device_ids.push_back(device.id);
    }
    /// Here and not in the engine's destructor, which a handle that is cancelling can put off.
    ~Impl() { engine->retire(); }

    std::shared_ptr<detail::JobState> state_for(core::Submission& submission) const {
        auto state = std::make_shared<detail::JobState>(link, submission.job.name);
        submission.on_finish = [state](const core::Outcome& outcome) { state->finish(outcome); };
        return state;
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
    std::vector<std::shared_ptr<detail::JobState>> states;
    submissions.reserve(jobs.size());
    Makers makers;
    for (Job& job : jobs) {
        detail::JobDraft& draft = job.draft();
        follow_makers(draft, makers);
        for (const auto& result : draft.results_made) makers.emplace(result.get(), submissions.size());
        draft.submission.job.steps = draft.take_steps();
        states.push_back(impl_->state_for(draft.submission));
        submissions.push_back(std::move(draft.submission));
    }
    const auto tickets = impl_->engine->submit(std::move(submissions));

    std::vector<JobHandle> handles;
    handles.reserve(jobs.size());
    for (std::size_t position = 0; position < jobs.size(); ++position) {
        for (const auto& result : jobs[position].draft().results_made) {
            const std::lock_guard lock(result->mutex);
            result->maker = tickets[position];
        }
        states[position]->ticket = tickets[position];
        handles.push_back(JobHandle(std::move(states[position])));
    }
    return handles;
}

void Pool::wait_all() {
    impl_->engine->wait_all();
}

void Pool::cancel_all() {
    impl_->engine->cancel_all();
}

}  // namespace pdlb
