#include "supervise/supervisor.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <system_error>

#include "base/clock.hpp"

namespace pdlb::core {
namespace {

constexpr double max_exit_s = 10;

/// True if `wake` is readable.
bool wait_on(const Channel& channel, int wake, double deadline_s) {
    const auto wanted = short(channel.has_queued() ? POLLIN | POLLOUT : POLLIN);
    std::array<pollfd, 2> watched{{{channel.descriptor(), wanted, 0}, {wake, POLLIN, 0}}};
    const int wait_ms = int(std::clamp(std::ceil((deadline_s - now_s()) * 1e3), 0.0, 1e9));
    if (poll(watched.data(), watched.size(), wait_ms) < 0 && errno != EINTR) {
        throw Error("cannot wait for the jobs: " + std::generic_category().message(errno));
    }
    return watched[1].revents != 0;
}

}  // namespace

Supervisor::Supervisor(const JobFile& file, SupervisorOptions options, RunReport& report, JobTable::Listener on_end,
                       Warn warn)
    : file_(file),
      options_(std::move(options)),
      report_(report),
      warn_(std::move(warn)),
      table_(file.entries, report, std::move(on_end)),
      referee_(file.entries, options_, table_, report) {}

void Supervisor::set_resumed(JobIndex job, JobEnd result, const std::string& device) {
    result.outcome = {Status::resumed, "", referee_.device_position(device)};
    table_.set_resumed(job, std::move(result));
}

bool Supervisor::has_work() const {
    return referee_.has_work() || workers_started_ == 0 || (worker_ && !referee_.was_ever_ready());
}

void Supervisor::restart_clocks() {
    referee_.restart_clocks(now_s());
}

void Supervisor::start_worker() {
    report_.restarts = workers_started_++;
    worker_.emplace();
    WorkerSetup setup{options_.pool, file_.path.string(), file_.options.settings, file_.options.out.string()};
    for (const auto& [path, document] : file_.documents->files()) {
        setup.documents.push_back({path, document->name, document->text});
    }
    setup.bad_builds = referee_.bad_builds();
    setup.is_restart = report_.restarts > 0;
    worker_->channel().queue(SupervisorMessage(std::move(setup)));
}

void Supervisor::hear(WorkerMessage message) {
    if (auto* end = std::get_if<JobEnd>(&message)) return referee_.hear(std::move(*end), now_s());
    if (const auto* progress = std::get_if<JobProgress>(&message)) return referee_.hear(*progress, now_s());
    if (const auto* submitted = std::get_if<BatchSubmitted>(&message)) return referee_.hear(*submitted);
    if (const auto* ready = std::get_if<WorkerReady>(&message)) return referee_.hear(*ready);
    if (const auto* refusal = std::get_if<WorkerRefusal>(&message)) {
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
    return exit;
}

bool Supervisor::step(int wake) {
    if (!worker_) start_worker();
    Channel& channel = worker_->channel();
    if (auto batch = referee_.next_batch()) channel.queue(SupervisorMessage(std::move(*batch)));
    channel.flush();  // If the worker has gone, listening shows it.
    if (!has_work()) return false;
    if (wait_on(channel, wake, referee_.next_deadline_s())) return true;
    if (listen() && !referee_.must_stop_worker(now_s())) return false;

    const WorkerExit exit = end_worker();
    if (!refusal_) {
        referee_.worker_ended(exit, now_s());
    } else if (referee_.was_ever_ready()) {
        referee_.give_up("the pool could not be opened again after a crash: " + *refusal_);
    } else {
        throw InputError(*refusal_);
    }
    return false;
}

void Supervisor::kill() {
    if (worker_) end_worker();
}

void Supervisor::dismiss() {
    if (worker_) shutdown(worker_->channel().descriptor(), SHUT_WR);
}

void Supervisor::wait_for_exit(int wake) {
    const double deadline_s = now_s() + max_exit_s;
    while (worker_ && now_s() < deadline_s && !wait_on(worker_->channel(), wake, deadline_s) && listen()) {
    }
    kill();
}

}  // namespace pdlb::core
