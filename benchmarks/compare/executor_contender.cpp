#include <fmt/core.h>

#include "compare/contender.hpp"
#include "pdlb/error.hpp"
#include "runtime/local_executor.hpp"
#include "support/clock.hpp"

namespace pdlb::bench {
namespace {

class ExecutorContender final : public Contender {
public:
    ExecutorContender(HostPool& pool, const std::string& policy, const ExecutorSettings& settings)
        : pool_(pool),
          options_{.policy = policy,
                   .model = settings.model,
                   .keep_history = settings.keep_history,
                   .counts_starts = false,
                   .guards = settings.guards ? runtime::Guards::where_possible : runtime::Guards::off,
                   .tune = settings.tune} {
        open();
    }

    Lap run() override {
        if (std::exchange(has_run_, true) && !options_.keep_history) open();
        std::vector<runtime::Submission> submissions;
        submissions.reserve(pool_.jobs().size());
        for (const HostJob& job : pool_.jobs()) submissions.push_back({job.spec});

        const double start_s = now_s();
        const auto handles = executor_->submit(std::move(submissions));
        executor_->wait_all();
        Lap lap{now_s() - start_s};

        executor_->free_spare_memory();  // Each run allocates for itself, and contenders that wait hold no memory.
        for (std::size_t index = 0; index < handles.size(); ++index) {
            const std::string& name = pool_.jobs()[index].spec.name;
            const Outcome& outcome = handles[index]->wait();
            if (outcome.status != Status::done) throw Error(fmt::format("job '{}': {}", name, outcome.error));
            lap.jobs.push_back({name, executor_->devices()[*outcome.device].id, outcome.start_s - start_s,
                                outcome.end_s - start_s, outcome.predicted[*outcome.device]->total_s()});
        }
        return lap;
    }

    std::string remark() const override { return options_.tune ? "" : "not tuned"; }

private:
    /// Builds every kernel, by running each program's smallest job.
    void open() {
        executor_.emplace(options_);
        executor_->wait_until_open();
        for (const DeviceInfo& device : executor_->devices()) {
            for (const HostJob* job : pool_.smallest_jobs()) {
                std::vector<runtime::Submission> one{{job->spec}};
                one[0].job.device = device.id;
                one[0].feeds_history = options_.keep_history;
                executor_->submit(std::move(one))[0]->wait();
            }
        }
        pool_.reset();
    }

    HostPool& pool_;
    const runtime::ExecutorOptions options_;
    std::optional<runtime::LocalExecutor> executor_;
    bool has_run_ = false;
};

}  // namespace

std::unique_ptr<Contender> make_executor_contender(HostPool& pool, const std::string& policy,
                                                   const ExecutorSettings& settings) {
    return std::make_unique<ExecutorContender>(pool, policy, settings);
}

}  // namespace pdlb::bench
