#include "supervise/supervisor.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <system_error>

#include "base/clock.hpp"

namespace pdlb::core {
namespace {

constexpr double max_exit_s = 10;

/// `channel` may be null.
void wait_on(const Channel* channel, std::span<pollfd> others, double deadline_s) {
    std::vector<pollfd> watched(others.begin(), others.end());
    if (channel != nullptr) {
        watched.push_back({channel->descriptor(), short(channel->has_queued() ? POLLIN | POLLOUT : POLLIN), 0});
    }
    const int wait_ms = int(std::clamp(std::ceil((deadline_s - now_s()) * 1e3), 0.0, 1e9));
    if (poll(watched.data(), watched.size(), wait_ms) < 0 && errno != EINTR) {
        throw Error("cannot wait for the jobs: " + std::generic_category().message(errno));
    }
    std::copy_n(watched.begin(), others.size(), others.begin());
}

}  // namespace

Supervisor::Supervisor(const JobFile& file, SupervisorOptions options, WorkerStreams streams, RunReport& report,
                       JobTable::Listener on_end, Warn warn)
    : file_(file),
      options_(std::move(options)),
      streams_(streams),
      report_(report),
      warn_(std::move(warn)),
      table_(file.entries, report, std::move(on_end)),
      referee_(file.entries, options_, table_, report) {}

void Supervisor::set_resumed(JobIndex job, JobEnd result, const std::string& device) {
    result.outcome = {Status::resumed, "", referee_.device_position(device)};
    table_.set_resumed(job, std::move(result));
}

void Supervisor::set_ended_elsewhere(JobEnd result) {
    const JobIndex job = result.job;
    table_.set_resumed(job, std::move(result));
}

bool Supervisor::has_begun(JobIndex job) const {
    const JobReport& report = report_.jobs[job];
    return report.attempts > 0 || (table_.has_ended(job) && report.outcome.status != Status::resumed);
}

void Supervisor::recall(std::vector<std::vector<JobIndex>> groups) {
    JobRecall from_worker{groups};
    for (std::vector<JobIndex>& group : from_worker.groups) {
        if (std::ranges::any_of(group, std::bind_front(&Supervisor::has_begun, this))) group.clear();
        std::erase_if(group, [&](JobIndex job) { return !table_.is_sent(job); });
    }
    recall_ = {std::move(groups)};
    if (std::ranges::all_of(from_worker.groups, &std::vector<JobIndex>::empty)) return end_recall({});
    worker_->channel().queue(SupervisorMessage(std::move(from_worker)));
}

void Supervisor::end_recall(const std::vector<std::uint32_t>& given_up) {
    const JobRecall recall = *std::exchange(recall_, std::nullopt);
    recalled_.emplace();
    for (std::uint32_t position = 0; position < recall.groups.size(); ++position) {
        const bool is_given_up = std::ranges::binary_search(given_up, position);
        const auto stays = [&](JobIndex job) { return table_.is_sent(job) || has_begun(job); };
        if (!is_given_up && std::ranges::any_of(recall.groups[position], stays)) continue;
        table_.withdraw(recall.groups[position]);
        recalled_->push_back(position);
    }
}

void Supervisor::request_estimates() {
    if (worker_ && !std::exchange(awaits_estimates_, true))
        worker_->channel().queue(SupervisorMessage(EstimateRequest{}));
}

void Supervisor::stop_starting() {
    referee_.stop();
    if (worker_) worker_->channel().queue(SupervisorMessage(StopOrder{}));
}

bool Supervisor::has_work() const {
    return referee_.has_work() || workers_started_ == 0 || (worker_ && !referee_.was_ever_ready());
}

void Supervisor::restart_clocks() {
    referee_.restart_clocks(now_s());
}

void Supervisor::start_worker() {
    report_.restarts = workers_started_++;
    worker_.emplace(streams_);
    sent_documents_.reset();
    WorkerSetup setup{options_.pool, file_.path.string(), file_.options.settings, file_.options.out.string()};
    setup.bad_builds = referee_.bad_builds();
    setup.is_restart = report_.restarts > 0;
    worker_->channel().queue(SupervisorMessage(std::move(setup)));
}

void Supervisor::hear(WorkerMessage message) {
    if (auto* end = std::get_if<JobEnd>(&message)) return referee_.hear(std::move(*end), now_s());
    if (const auto* progress = std::get_if<JobProgress>(&message)) return referee_.hear(*progress, now_s());
    if (const auto* submitted = std::get_if<BatchSubmitted>(&message)) return referee_.hear(*submitted);
    if (const auto* ready = std::get_if<WorkerReady>(&message)) return referee_.hear(*ready);
    if (const auto* answer = std::get_if<RecallAnswer>(&message)) return end_recall(answer->groups);
    if (auto* estimates = std::get_if<JobEstimates>(&message)) {
        estimates_ = std::move(*estimates);
        awaits_estimates_ = false;
    } else if (const auto* waiting = std::get_if<WorkWaiting>(&message)) {
        waiting_s_ = waiting->mean_s;
    } else if (const auto* refusal = std::get_if<WorkerRefusal>(&message)) {
        refusal_ = refusal->reason;
    } else if (const std::string& text = std::get<WorkerWarning>(message).text; warnings_.insert(text).second) {
        warn_(text);
    }
}

bool Supervisor::listen() {
    const bool open = worker_->channel().receive();
    while (auto message = worker_->channel().next<WorkerMessage>()) hear(std::move(*message));
    return open;
}

WorkerExit Supervisor::end_worker() {
    const WorkerExit exit = worker_->end();
    shutdown(worker_->channel().descriptor(), SHUT_RD);  // A child of the worker's may hold its end open.
    while (listen()) {
    }
    worker_.reset();
    awaits_estimates_ = false;
    return exit;
}

void Supervisor::send(JobBatch batch) {
    for (JobOrder& order : batch.orders) {
        const auto& documents = order.entry.documents;
        if (!documents || std::exchange(sent_documents_, documents) == documents) continue;
        for (const auto& [path, document] : documents->files()) {
            order.documents.push_back({path, document->name, document->text, document->stream_line});
        }
    }
    worker_->channel().queue(SupervisorMessage(std::move(batch)));
}

void Supervisor::step(std::span<pollfd> others, double until_s, const std::function<void()>& on_waking) {
    if (!worker_ && has_work()) start_worker();
    const std::size_t unfinished = table_.unfinished();
    // During a recall, a batch could hold jobs that need those which are being given up.
    if (auto batch = recall_ ? std::nullopt : referee_.next_batch()) send(std::move(*batch));
    if (worker_) worker_->channel().flush();                 // If the worker has gone, listening shows it.
    const bool has_news = table_.unfinished() < unfinished;  // Jobs were skipped.
    wait_on(worker_ ? &worker_->channel() : nullptr, others,
            has_news ? 0 : std::min(until_s, referee_.next_deadline_s()));
    on_waking();
    if (!worker_ || (listen() && !referee_.must_stop_worker(now_s()))) return;

    const WorkerExit exit = end_worker();
    if (!refusal_) {
        referee_.worker_ended(exit, now_s());
    } else if (referee_.was_ever_ready()) {
        referee_.give_up("the pool could not be opened again after a crash: " + *refusal_);
    } else {
        throw InputError(*refusal_);
    }
    if (recall_) end_recall({});
}

void Supervisor::kill() {
    if (worker_) end_worker();
}

void Supervisor::dismiss() {
    if (worker_) shutdown(worker_->channel().descriptor(), SHUT_WR);
}

void Supervisor::wait_for_exit(int wake) {
    const double deadline_s = now_s() + max_exit_s;
    for (pollfd watched{wake, POLLIN, 0}; worker_ && now_s() < deadline_s;) {
        wait_on(&worker_->channel(), {&watched, 1}, deadline_s);
        if (watched.revents != 0 || !listen()) break;
    }
    kill();
}

std::vector<DeviceInfo> devices_of_worker(const PoolOptions& options) {
    WorkerProcess worker({});
    Channel& channel = worker.channel();
    channel.queue(SupervisorMessage(WorkerSetup{.pool = options, .only_lists = true}));
    for (bool is_open = true; is_open;) {
        channel.flush();
        wait_on(&channel, {}, HUGE_VAL);
        is_open = channel.receive();
        auto message = channel.next<WorkerMessage>();
        if (!message) continue;
        if (const auto* refusal = std::get_if<WorkerRefusal>(&*message)) throw InputError(refusal->reason);
        return std::get<WorkerReady>(std::move(*message)).devices;
    }
    throw InputError(fmt::format("listing the devices crashed ({}): check the OpenCL drivers with clinfo",
                                 describe_exit(worker.end())));
}

}  // namespace pdlb::core
