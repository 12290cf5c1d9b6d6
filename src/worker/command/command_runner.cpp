#include "worker/command/command_runner.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "support/log.hpp"
#include "support/overloaded.hpp"
#include "support/text.hpp"
#include "worker/service/command_key.hpp"

namespace pdlb::worker {
namespace {

constexpr unsigned most_services_lost = 3;
constexpr std::size_t quoted_bytes = 1000;

/// Whether a resident service, which has the default options, places commands as these ask.
bool suits_resident(const runtime::ExecutorOptions& options) {
    return options.policy == "auto" && !options.memory_bytes && options.model.empty() && options.learn &&
           options.keep_history && !options.paper_model;
}

/// Empty if it has written none.
std::string quote_stderr(const runtime::CommandJob& job) {
    std::string text(job.err.tail(quoted_bytes));
    if (std::error_code ignored; std::filesystem::is_regular_file(job.spec.err, ignored)) {
        try {
            const File file(job.spec.err, O_RDONLY);
            const std::uint64_t size = file.size();
            text.resize(std::min<std::uint64_t>(size, quoted_bytes));
            file.read_at(size - text.size(), std::as_writable_bytes(std::span(text)));
        } catch (const Error&) {
            text.clear();
        }
    }
    const std::size_t first_end = text.find('\n');
    if (text.size() == quoted_bytes && first_end < text.size() - 1) text.erase(0, first_end + 1);
    text.erase(text.find_last_not_of(" \r\n") + 1);
    return text.empty() ? text : std::string(stderr_quote_mark) + text;
}

std::string describe_failed_exit(ProcessExit exit) {
    if (exit.status < 0) return "its exit status is lost, as this process ignores SIGCHLD";
    return exit.signal != 0 ? "it was ended by " + describe_exit(exit)
                            : fmt::format("it exited with status {}", exit.status);
}

/// Why a command that has exited with 0 is not done. Empty if all its outputs are there.
std::string check_made_outputs(const CommandSpec& command) {
    for (const std::filesystem::path& output : command.outputs) {
        std::error_code ignored;
        const std::filesystem::file_status status = std::filesystem::status(output, ignored);
        if (std::filesystem::is_directory(status))
            return fmt::format(R"(its output {} is a folder: name its files in "outputs")", output.string());
        if (std::filesystem::exists(status)) continue;
        return fmt::format(R"(it exited with 0, but did not make its output {}: check the command and "outputs")",
                           output.string());
    }
    return "";
}

}  // namespace

void CommandRunner::open() {
    if (service_ || refusal_) return;
    try {
        if (services_lost_ == 0 && suits_resident(options_.executor))
            service_ = service::ServiceClient::join_resident();
        if (!service_)
            service_ = service::ServiceClient::start_own({.executor = options_.executor}, options_.streams.err);
        PDLB_LOG(info, "worker", "commands go to {}",
                 service_->has_own_service() ? "a service of their own" : "the resident service");
        set_blocking(service_->channel.descriptor(), false);
    } catch (const std::exception& error) {
        refusal_ = {error.what()};
    }
}

void CommandRunner::add(runtime::JobId job, const runtime::Submission& submission,
                        std::vector<runtime::JobId> planned_after) {
    jobs_[job] = {&submission, std::move(planned_after)};
    unsent_.push_back(job);
}

bool CommandRunner::is_waiting(runtime::JobId job) const {
    const auto found = jobs_.find(job);
    return found != jobs_.end() && found->second.attempts == 0;
}

void CommandRunner::remove(runtime::JobId id) {
    const auto job = jobs_.find(id);
    if (job == jobs_.end() || job->second.has_started) return;
    const service::RequestId request = job->second.request;
    if (requests_.erase(request) > 0 && !options_.session.dry_run)
        service_->channel.queue(service::ClientMessage(service::Ended{request}));
    jobs_.erase(job);
}

void CommandRunner::end(runtime::JobId id, Outcome outcome) {
    jobs_.erase(id);
    ends_.emplace_back(id, std::move(outcome));
}

void CommandRunner::end_waiting(Status status, const std::string& error) {
    for (auto entry = jobs_.begin(); entry != jobs_.end();) {
        const auto& [id, job] = *entry++;
        if (job.has_started) continue;
        ends_.emplace_back(id, job.attempts > 0 ? job.outcome : Outcome{status, error});
        remove(ends_.back().first);
    }
}

void CommandRunner::abort() {
    end_waiting(Status::cancelled, "it was cancelled");
    for (const runtime::JobId id : running_) {
        Job& job = jobs_.at(id);
        job.outcome.status = Status::cancelled;
        job.outcome.error = "it was cancelled";
        job.process->stop();
    }
}

std::optional<runtime::JobId> CommandRunner::job_of(service::RequestId request) const {
    const auto found = requests_.find(request);
    return found != requests_.end() ? std::optional(found->second) : std::nullopt;
}

void CommandRunner::watch(Poller& poller, const std::vector<DeviceInfo>& numbering) {
    if (!unsent_.empty()) open();
    if (service_ && service_->welcome && !numbering.empty() && !unsent_.empty()) send_requests(numbering);
    if (!ends_.empty()) poller.wake_at(0);
    if (service_) poller.watch(service_->channel);
    if (refusal_ && !unsent_.empty()) poller.wake_at(0);
    for (const runtime::JobId id : running_) {
        jobs_.at(id).process->watch(poller);
        poller.wake_at(jobs_.at(id).stopped_at_s);
    }
}

void CommandRunner::step(const Poller& poller, const std::vector<DeviceInfo>& numbering) {
    for (const runtime::JobId id : std::vector(running_)) {
        Job& job = jobs_.at(id);
        if (job.process->step(poller)) {
            note_exit(id);
        } else if (now_s() >= job.stopped_at_s) {
            job.outcome.status = Status::timeout;
            job.outcome.error =
                fmt::format("it was stopped after its timeout of {}", format_seconds(job.submission->job.timeout_s));
            job.stopped_at_s = HUGE_VAL;
            job.process->stop();
        }
    }
    // The service can choose the next command while this process starts one.
    if (service_) service_->channel.flush();
    if (service_ && poller.is_ready(service_->channel.descriptor())) listen(numbering);
    if (refusal_) {
        end_waiting(Status::failed, refusal_->reason);
        unsent_.clear();
    }
}

void CommandRunner::listen(const std::vector<DeviceInfo>& numbering) {
    const bool is_open = service_->channel.receive();
    std::optional<service::Refusal> refusal;
    const Overloaded handle_one{[&](service::Refusal& it) { refusal = std::move(it); },
                                [&](service::Welcome& it) { handle(std::move(it)); },
                                [&](service::Start& it) {
                                    if (const auto job = job_of(it.id)) start(*job, it, numbering);
                                },
                                [&](service::Report& it) {
                                    if (const auto job = job_of(it.id)) conclude(*job, std::move(it));
                                },
                                [&](service::Plan& plan) {
                                    for (auto& [request, outcome] : plan.outcomes) {
                                        renumber(outcome, numbering);
                                        if (const auto job = requests_.extract(request))
                                            end(job.mapped(), std::move(outcome));
                                    }
                                },
                                [](service::StatusText&) {}};
    while (auto message = service_->channel.next<service::ServiceMessage>()) std::visit(handle_one, *message);
    if (refusal && service_->has_own_service()) refusal_ = refusal;
    if (refusal || !is_open) lose_service(refusal ? refusal->reason : "pdlb-service has died");
}

void CommandRunner::handle(service::Welcome welcome) {
    const std::vector<std::string>& selectors = options_.executor.devices;
    devices_ = welcome.devices;
    try {
        for (const std::string& selector : selectors) service::ids_matching(devices_, selector);
    } catch (const InputError& error) {
        refusal_ = {error.what(), true};
    }
    std::erase_if(devices_, [&](const DeviceInfo& device) {
        return !selectors.empty() && std::ranges::none_of(selectors, std::bind_front(&DeviceInfo::matches, &device));
    });
    service_->welcome = std::move(welcome);
}

/// The commands that have started can no longer be known to have lost nothing. The others go to a new service.
void CommandRunner::lose_service(const std::string& reason) {
    service_.reset();
    if (++services_lost_ > most_services_lost && !refusal_) refusal_ = {reason + ", again and again"};
    if (!refusal_) warnings_.push_back(reason + "; this run goes on with a service of its own");
    for (const auto& [request, id] : std::exchange(requests_, {})) {
        Job& job = jobs_.at(id);
        job.request = 0;
        if (!job.has_started) {
            unsent_.push_back(id);
        } else if (!job.process) {
            conclude(id, {.failure = "its work may have been lost, as " + reason});
        }
    }
    open();
}

void CommandRunner::send_requests(const std::vector<DeviceInfo>& numbering) {
    service::Submit message{.only_plans = options_.session.dry_run};
    std::map<runtime::JobId, std::string> unplanned;
    for (const runtime::JobId id : std::exchange(unsent_, {})) {
        const auto found = jobs_.find(id);
        if (found == jobs_.end()) continue;
        Job& job = found->second;
        const JobSpec& given = job.submission->job;
        const CommandSpec& spec = job.submission->command->spec;
        service::Request request{next_request_++,
                                 given.name,
                                 service::key_of(spec.words, spec.folder),
                                 {},
                                 spec.route,
                                 given.tune && options_.executor.tune};
        try {
            request.devices = service::ids_matching(numbering, given.device);
            if (message.only_plans && job.planned_after.empty()) find_program(spec);  // An earlier job may make it.
        } catch (const Error& error) {
            unplanned[id] = given.name;
            end(id, {Status::failed, error.what()});
            continue;
        }
        const auto missing =
            std::ranges::find_if(job.planned_after, [&](runtime::JobId each) { return unplanned.contains(each); });
        if (missing != job.planned_after.end()) {
            unplanned[id] = given.name;
            end(id, {Status::skipped, runtime::explain_skip(unplanned[*missing], Status::failed)});
            continue;
        }
        for (const runtime::JobId earlier : job.planned_after) {
            if (const auto other = jobs_.find(earlier); other != jobs_.end())
                request.after.push_back(other->second.request);
        }
        requests_[job.request = request.id] = id;
        message.requests.push_back(std::move(request));
    }
    service_->channel.queue(service::ClientMessage(std::move(message)));
}

/// From the service's positions of the devices.
void CommandRunner::renumber(Outcome& outcome, const std::vector<DeviceInfo>& numbering) const {
    const std::vector<DeviceInfo>& theirs = service_->welcome->devices;
    const auto position_of = [&](std::size_t device) {
        return std::size_t(std::ranges::find(numbering, theirs.at(device).id, &DeviceInfo::id) - numbering.begin());
    };
    outcome.device = position_of(outcome.device.value());
    const auto predicted = std::exchange(outcome.predicted, decltype(outcome.predicted)(numbering.size()));
    for (std::size_t device = 0; device < predicted.size(); ++device) {
        if (predicted[device]) outcome.predicted.at(position_of(device)) = predicted[device];
    }
}

void CommandRunner::start(runtime::JobId id, const service::Start& start, const std::vector<DeviceInfo>& numbering) {
    Job& job = jobs_.at(id);
    const runtime::Submission& submission = *job.submission;
    Outcome& outcome = job.outcome = {.status = Status::done,
                                      .device = start.device,
                                      .lane = start.lane,
                                      .stolen = start.is_stolen,
                                      .predicted = start.predicted};
    renumber(outcome, numbering);
    job.has_started = true;
    ++job.attempts;
    if (submission.on_start)
        submission.on_start({.device = *outcome.device,
                             .lane = start.lane,
                             .predicted_s = outcome.predicted[*outcome.device]->total_s()});
    outcome.start_s = outcome.end_s = now_s();
    job.stopped_at_s = submission.job.timeout_s > 0 ? outcome.start_s + submission.job.timeout_s : HUGE_VAL;
    try {
        std::vector<std::string> environment = environment_;
        service::point_to_platform(environment, *service_->welcome, start.ticket);
        job.process = std::make_unique<CommandProcess>(*submission.command, std::move(environment));
        running_.push_back(id);
    } catch (const Error& error) {
        outcome.status = Status::failed;
        outcome.error = error.what();
        service_->channel.queue(service::ClientMessage(service::Ended{job.request}));
    }
}

void CommandRunner::note_exit(runtime::JobId id) {
    Job& job = jobs_.at(id);
    const std::unique_ptr<CommandProcess> process = std::move(job.process);
    std::erase(running_, id);
    const ProcessExit exit = process->finish();
    Outcome& outcome = job.outcome;
    outcome.end_s = now_s();
    outcome.command = CommandEnd{exit.signal != 0 ? 128 + exit.signal : exit.status};
    if (outcome.status == Status::done) {
        outcome.error = !process->error().empty()         ? process->error()
                        : outcome.command->exit_code != 0 ? describe_failed_exit(exit)
                                                          : check_made_outputs(job.submission->command->spec);
        if (!outcome.error.empty()) outcome.status = Status::failed;
    }
    if (outcome.status != Status::done) outcome.error += quote_stderr(*job.submission->command);
    if (job.request == 0) return conclude(id, {.failure = "its work may have been lost, as pdlb-service has died"});
    const double wall_s = outcome.end_s - outcome.start_s;
    service_->channel.queue(service::ClientMessage(
        service::Ended{job.request, outcome.status == Status::done, wall_s,
                       std::max(exit.cpu_s / wall_s, process->runnable_threads()), exit.peak_bytes}));
    if (outcome.status == Status::cancelled) conclude(id, {});  // Nobody is to wait for its report.
}

void CommandRunner::conclude(runtime::JobId id, service::Report report) {
    Job& job = jobs_.at(id);
    requests_.erase(std::exchange(job.request, 0));
    runtime::CommandJob& command = *job.submission->command;
    Outcome& outcome = job.outcome;
    if (outcome.command) outcome.command->route = report.route;
    outcome.timing = std::move(report.timing);
    command.files = std::move(report.files);
    command.sources = std::move(report.sources);
    std::ranges::move(report.warnings, std::back_inserter(warnings_));
    if (!report.failure.empty() && (outcome.status == Status::done || outcome.status == Status::failed)) {
        outcome.status = Status::failed;
        outcome.error = std::move(report.failure);
    }
    const bool went_wrong = outcome.status == Status::failed || outcome.status == Status::timeout;
    if (!went_wrong || job.attempts > command.spec.retries) return end(id, std::move(outcome));
    PDLB_LOG(info, "worker", "'{}' starts again, after: {}", job.submission->job.name, outcome.error);
    if (job.submission->on_start) job.submission->on_start({.phase = runtime::JobStart::Phase::requeued});
    job.has_started = false;
    unsent_.push_back(id);
}

}  // namespace pdlb::worker
