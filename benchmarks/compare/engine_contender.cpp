#include <fmt/core.h>

#include "base/clock.hpp"
#include "compare/contender.hpp"
#include "pdlb/error.hpp"
#include "pool/local_executor.hpp"

namespace pdlb::core {
namespace {

class EngineContender final : public Contender {
public:
    EngineContender(HostPool& pool, const std::string& policy, const EngineSettings& settings)
        : pool_(pool), options_{.policy = policy, .model = settings.model, .keep_history = settings.keep_history} {
        open();
    }

    Lap run() override {
        if (std::exchange(has_run_, true) && !options_.keep_history) open();
        std::vector<Submission> submissions;
        submissions.reserve(pool_.jobs().size());
        for (const HostJob& job : pool_.jobs()) submissions.push_back({job.spec});

        const double start_s = now_s();
        const auto tickets = engine_->submit(std::move(submissions));
        engine_->wait_all();
        Lap lap{now_s() - start_s};

        engine_->free_spare_memory();  // Each run allocates for itself, and contenders that wait hold no memory.
        for (std::size_t index = 0; index < tickets.size(); ++index) {
            const std::string& name = pool_.jobs()[index].spec.name;
            const Outcome& outcome = tickets[index]->wait();
            if (outcome.status != Status::done) throw Error(fmt::format("job '{}': {}", name, outcome.error));
            lap.jobs.push_back({name, engine_->devices()[*outcome.device].id, outcome.start_s - start_s,
                                outcome.end_s - start_s, outcome.predicted[*outcome.device]->total_s()});
        }
        return lap;
    }

private:
    /// Builds every kernel, by running each program's smallest job.
    void open() {
        engine_.emplace(options_);
        engine_->wait_until_open();
        for (const DeviceInfo& device : engine_->devices()) {
            for (const HostJob* job : pool_.smallest_jobs()) {
                std::vector<Submission> one{{job->spec}};
                one[0].job.device = device.id;
                one[0].teaches = options_.keep_history;
                engine_->submit(std::move(one))[0]->wait();
            }
        }
        pool_.reset();
    }

    HostPool& pool_;
    const ExecutorOptions options_;
    std::optional<LocalExecutor> engine_;
    bool has_run_ = false;
};

}  // namespace

std::unique_ptr<Contender> make_engine_contender(HostPool& pool, const std::string& policy,
                                                 const EngineSettings& settings) {
    return std::make_unique<EngineContender>(pool, policy, settings);
}

}  // namespace pdlb::core
