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

void wait_on(const std::vector<const Channel*>& channels, std::span<pollfd> others, double deadline_s) {
    std::vector<pollfd> watched(others.begin(), others.end());
    for (const Channel* channel : channels) {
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
    return report.attempts > 0 || table_.is_in_background(job) ||
           (table_.has_ended(job) && report.outcome.status != Status::resumed);
}

void Supervisor::recall(std::vector<std::vector<JobIndex>> groups) {
    if (stall_) {  // The jobs are on their way back, and no group comes whole.
        recalled_.emplace();
        return;
    }
    JobRecall from_worker{groups};
    for (std::vector<JobIndex>& group : from_worker.groups) {
        if (std::ranges::any_of(group, std::bind_front(&Supervisor::has_begun, this))) group.clear();
        std::erase_if(group, [&](JobIndex job) { return !table_.is_sent(job); });
    }
    recall_ = {std::move(groups)};
    if (std::ranges::all_of(from_worker.groups, &std::vector<JobIndex>::empty)) return end_recall({});
    channel().queue(SupervisorMessage(std::move(from_worker)));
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
    if (has_worker() && !std::exchange(awaits_estimates_, true)) channel().queue(SupervisorMessage(EstimateRequest{}));
}

void Supervisor::stop_starting() {
    referee_.stop();
    for (auto& [id, worker] : workers_) worker.channel().queue(SupervisorMessage(StopOrder{}));
}

bool Supervisor::has_work() const {
    return referee_.has_work() || workers_started_ == 0 || (has_worker() && !referee_.was_ever_ready());
}

std::vector<JobProgress> Supervisor::flights() const {
    return referee_.flights(now_s());
}

void Supervisor::restart_clocks() {
    referee_.restart_clocks(now_s());
}

void Supervisor::start_worker() {
    report_.restarts = workers_started_++ - workers_moved_;
    workers_.try_emplace(current_worker, streams_);
    sent_documents_.reset();
    WorkerSetup setup{options_.pool, file_.path.string(), file_.options.settings, file_.options.out.string()};
    setup.bad_builds = referee_.bad_builds();
    setup.is_restart = report_.restarts > 0;
    setup.shares_devices = workers_.size() > 1;
    channel().queue(SupervisorMessage(std::move(setup)));
}

void Supervisor::hear(WorkerMessage message, WorkerId id) {
    if (auto* end = std::get_if<JobEnd>(&message)) return referee_.hear(std::move(*end), now_s(), id);
    if (const auto* progress = std::get_if<JobProgress>(&message)) return referee_.hear(*progress, now_s(), id);
    if (const auto* submitted = std::get_if<BatchSubmitted>(&message)) return referee_.hear(*submitted);
    if (const auto* ready = std::get_if<WorkerReady>(&message)) return referee_.hear(*ready);
    if (const auto* answer = std::get_if<RecallAnswer>(&message)) return hear_answer(*answer, id);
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

void Supervisor::hear_answer(const RecallAnswer& answer, WorkerId id) {
    if (!stall_) return end_recall(answer.groups);
    std::vector<JobIndex> jobs;
    jobs.reserve(answer.groups.size());
    for (const std::uint32_t position : answer.groups) jobs.push_back(stall_->jobs.at(position));
    table_.take_back(jobs);
    stall_.reset();
    is_due_for_background_ = id == current_worker;
}

bool Supervisor::listen(WorkerId id) {
    const bool open = channel(id).receive();
    while (auto message = channel(id).next<WorkerMessage>()) hear(std::move(*message), id);
    return open;
}

WorkerExit Supervisor::end_worker(WorkerId id) {
    const WorkerExit exit = workers_.at(id).end();
    shutdown(channel(id).descriptor(), SHUT_RD);  // A child of the worker's may hold its end open.
    while (listen(id)) {
    }
    workers_.erase(id);
    if (stall_ && stall_->worker == id) stall_.reset();
    if (id == current_worker) awaits_estimates_ = is_due_for_background_ = false;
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
    channel().queue(SupervisorMessage(std::move(batch)));
}

void Supervisor::wait(std::span<pollfd> others, double deadline_s) {
    std::vector<const Channel*> channels;
    channels.reserve(workers_.size());
    for (auto& [id, worker] : workers_) {
        worker.channel().flush();  // If the worker has gone, listening shows it.
        channels.push_back(&worker.channel());
    }
    wait_on(channels, others, deadline_s);
}

void Supervisor::step(std::span<pollfd> others, double until_s, const std::function<void()>& on_waking) {
    if (!has_worker() && has_work() && (workers_.empty() || !waits_for_background_)) start_worker();
    const std::size_t unfinished = table_.unfinished();
    // During a recall, a batch could hold jobs that need those which are being given up.
    const bool is_recalling = recall_ || (stall_ && stall_->worker == current_worker);
    if (auto batch = is_recalling ? std::nullopt : referee_.next_batch()) send(std::move(*batch));
    const bool has_news = table_.unfinished() < unfinished;  // Jobs were skipped.
    const double stall_check_s = recall_ || stall_ ? HUGE_VAL : referee_.next_stall_check_s();
    wait(others, has_news ? 0 : std::min({until_s, referee_.next_deadline_s(), stall_check_s}));
    on_waking();
    if (has_worker()) mind_current_worker();
    mind_background();
    if (!recall_ && !stall_) mind_stalls();
}

void Supervisor::mind_current_worker() {
    if (listen() && !referee_.must_stop_worker(now_s())) {
        if (!std::exchange(is_due_for_background_, false)) return;
        auto entry = workers_.extract(current_worker);
        const WorkerId id = entry.key() = referee_.move_to_background();
        workers_.insert(std::move(entry));
        if (!referee_.has_jobs(id)) shutdown(channel(id).descriptor(), SHUT_WR);
        awaits_estimates_ = false;
        ++workers_moved_;
        return;
    }
    const WorkerExit exit = end_worker();
    if (!refusal_) {
        referee_.worker_ended(exit, now_s());
    } else if (referee_.was_ever_ready() && workers_moved_ > 0 && !waits_for_background_) {
        warn_("the other jobs must wait for one that takes far longer than predicted: " + *std::exchange(refusal_, {}));
        referee_.forbid_background();
        waits_for_background_ = true;
        ++workers_moved_;
    } else if (referee_.was_ever_ready()) {
        referee_.give_up("the pool could not be opened again after a crash: " + *refusal_);
    } else {
        throw InputError(*refusal_);
    }
    if (recall_) end_recall({});
}

void Supervisor::mind_background() {
    for (auto entry = workers_.upper_bound(current_worker); entry != workers_.end();) {
        const WorkerId id = (entry++)->first;
        const std::size_t jobs = table_.in_background();
        if (!listen(id) || referee_.must_stop_worker(now_s(), id)) {
            const WorkerExit exit = end_worker(id);
            referee_.worker_ended(exit, now_s(), id);
        } else if (table_.in_background() < jobs && !referee_.has_jobs(id)) {
            shutdown(channel(id).descriptor(), SHUT_WR);  // It saves what it has learned, and goes.
        }
    }
}

void Supervisor::mind_stalls() {
    stall_ = referee_.find_stall(now_s());
    if (!stall_) return;
    JobRecall recall;
    recall.groups.reserve(stall_->jobs.size());
    for (const JobIndex job : stall_->jobs) recall.groups.push_back({job});
    channel(stall_->worker).queue(SupervisorMessage(std::move(recall)));
}

void Supervisor::kill() {
    while (!workers_.empty()) end_worker(workers_.begin()->first);
}

void Supervisor::dismiss() {
    for (auto& [id, worker] : workers_) shutdown(worker.channel().descriptor(), SHUT_WR);
}

void Supervisor::wait_for_exit(int wake) {
    const double deadline_s = now_s() + max_exit_s;
    for (pollfd watched{wake, POLLIN, 0}; !workers_.empty() && watched.revents == 0 && now_s() < deadline_s;) {
        const WorkerId id = workers_.begin()->first;
        wait_on({&channel(id)}, {&watched, 1}, deadline_s);
        if (!listen(id)) end_worker(id);
    }
    kill();
}

std::vector<DeviceInfo> devices_of_worker(const PoolOptions& options) {
    WorkerProcess worker({});
    Channel& channel = worker.channel();
    channel.queue(SupervisorMessage(WorkerSetup{.pool = options, .only_lists = true}));
    for (bool is_open = true; is_open;) {
        channel.flush();
        wait_on({&channel}, {}, HUGE_VAL);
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
