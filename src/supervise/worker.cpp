#include "supervise/worker.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <future>
#include <mutex>
#include <unordered_map>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "formats/array_file.hpp"
#include "jobfile/job_maker.hpp"
#include "opencl/discovery.hpp"
#include "opencl/driver_guards.hpp"
#include "pool/engine.hpp"
#include "pool/head_start.hpp"
#include "supervise/channel.hpp"
#include "supervise/referee.hpp"
#include "supervise/resume.hpp"

namespace pdlb::core {
namespace {

/// Nothing is left to save by now, and a driver's own farewell can take longer than a short run.
[[noreturn]] void leave(int status) {
    std::fflush(stdout);
    _exit(status);
}

/// The way to the supervisor, for any thread.
class Uplink {
public:
    void send(const WorkerMessage& message) {
        const std::lock_guard lock(mutex_);
        channel_.queue(message);
        if (!channel_.flush()) leave(1);
    }

    /// For one thread. None once the supervisor has no more to say.
    std::optional<SupervisorMessage> receive() {
        std::optional<SupervisorMessage> message;
        while (!(message = channel_.next<SupervisorMessage>()) && channel_.receive()) {
        }
        return message;
    }

private:
    std::mutex mutex_;
    Channel channel_{Descriptor(worker_descriptor)};
};

/// Each input is read for its fingerprint once, after the first job that uses it, however many do.
class InputFingerprints {
public:
    /// None if the file is no longer what the job was made from.
    std::optional<Fingerprint> of(const InputFile& input) {
        std::unique_lock table_lock(mutex_);
        Entry& entry = entries_[input.path];
        table_lock.unlock();
        const std::lock_guard lock(entry.mutex);
        if (!entry.known || entry.known->stamp != input.stamp) entry.known = fingerprint_of_input(input);
        return entry.known;
    }

private:
    struct Entry {
        std::mutex mutex;
        std::optional<Fingerprint> known;
    };

    std::mutex mutex_;
    std::unordered_map<std::string, Entry> entries_;
};

/// What is kept of a job to tell of its end.
struct JobReceipt {
    JobIndex job = 0;
    std::vector<NamedValue> params;
    std::shared_ptr<std::vector<NamedArray>> reported;
    std::vector<Product> products;
    Digest recipe;
    std::vector<InputFile> inputs;
    std::vector<std::string> saves;
    std::shared_ptr<const ProgramSource> program;
};

std::shared_ptr<Documents> documents_of(std::vector<JobOrder::File> files) {
    auto documents = std::make_shared<Documents>();
    for (JobOrder::File& file : files) {
        documents->add(file.path, std::move(file.name), std::move(file.text), file.stream_line);
    }
    return documents;
}

EngineOptions engine_options_of(const WorkerSetup& setup, Uplink& uplink) {
    const PoolOptions& pool = setup.pool;
    EngineOptions options;
    options.devices = pool.devices;
    options.policy = pool.policy;
    options.memory_bytes = pool.memory_bytes;
    options.model = pool.model;
    options.max_unfinished = 2 * max_jobs_in_worker;  // The supervisor keeps the bound, so `submit` never blocks.
    options.keep_driver_fpe_handler = true;
    options.adds_lanes = false;  // The supervisor starts another worker, which also helps when the device is full.
    options.build_ahead = !setup.is_restart;  // So that a compiler that crashes does so for a job with a name.
    options.warn = [&uplink](const std::string& text) { uplink.send(WorkerWarning{text}); };
    return options;
}

/// Tells the supervisor of the devices; or why there is no pool, and ends the process.
std::unique_ptr<Engine> open_engine(EngineOptions options, bool shares_devices, Uplink& uplink) noexcept {
    try {
        auto engine = std::make_unique<Engine>(std::move(options));
        if (shares_devices && !engine->wait_until_open()) {
            uplink.send(WorkerRefusal{"a device takes only one process at a time"});
            leave(2);
        }
        uplink.send(WorkerReady{engine->devices()});
        return engine;
    } catch (const Error& error) {
        uplink.send(WorkerRefusal{error.what()});
        leave(2);
    }
}

class Worker {
public:
    Worker(Uplink& uplink, WorkerSetup setup)
        : uplink_(uplink),
          options_(setup.pool),
          // After a crash, each decoding must be a named job's. And a limit on memory counts only jobs under way.
          decodes_ahead_(!setup.is_restart && !options_.memory_bytes && !options_.dry_run),
          bad_builds_(std::move(setup.bad_builds)),
          maker_(JobFile{setup.job_file, {setup.settings, setup.out}}),
          folder_(std::filesystem::path(setup.job_file).parent_path()),
          engine_(std::async(std::launch::async, open_engine, engine_options_of(setup, uplink), setup.shares_devices,
                             std::ref(uplink))) {}

    void serve() {
        while (auto message = uplink_.receive()) {
            if (auto* batch = std::get_if<JobBatch>(&*message)) take(std::move(*batch));
            if (const auto* recall = std::get_if<JobRecall>(&*message)) give_up(*recall);
            if (std::holds_alternative<EstimateRequest>(*message)) tell_estimates();
            if (std::holds_alternative<StopOrder>(*message)) stop_starting();
        }
        engine().cancel_all();
        engine().retire();
    }

private:
    /// Waits for it. Drivers take a tenth of a second to start, in which the first jobs are made.
    Engine& engine() const { return *engine_.get(); }

    void wait_for_engine(std::span<const Submission> submissions) {
        if (engine_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) return;
        if (decodes_ahead_) head_start_.emplace(submissions, usable_cores() - 1);
        engine_.wait();
        if (head_start_) head_start_->stop();
    }

    void take(JobBatch batch) {
        std::vector<Submission> submissions;
        submissions.reserve(batch.orders.size());
        std::unordered_map<JobIndex, std::size_t> positions;
        for (JobOrder& order : batch.orders) {
            if (!order.documents.empty()) documents_ = documents_of(std::move(order.documents));
            order.entry.documents = documents_;
            Submission& submission = submissions.emplace_back(submission_of(order));
            for (const JobIndex need : order.entry.needs) {
                if (const auto position = positions.find(need); position != positions.end()) {
                    submission.after_in_batch.push_back(position->second);
                } else {
                    submission.after.push_back(tickets_.at(need));
                }
            }
            positions[order.job] = submissions.size() - 1;
            order.entry = {};
        }
        for (const JobIndex job : batch.ended) tickets_.erase(job);
        for (const JobIndex job : batch.released) products_.erase(job);

        wait_for_engine(submissions);
        uplink_.send(BatchSubmitted{now_s()});
        if (options_.dry_run) return plan(std::move(submissions));
        const auto tickets = engine().submit(std::move(submissions));
        for (const auto& [job, position] : positions) tickets_[job] = tickets[position];
        if (stopping_) engine().cancel_all();
    }

    void give_up(const JobRecall& recall) {
        RecallAnswer answer;
        for (std::uint32_t position = 0; position < recall.groups.size(); ++position) {
            const std::vector<JobIndex>& group = recall.groups[position];
            std::vector<std::shared_ptr<Ticket>> tickets;
            tickets.reserve(group.size());
            for (const JobIndex job : group) tickets.push_back(tickets_.at(job));
            if (group.empty() || !engine().withdraw(tickets)) continue;
            answer.groups.push_back(position);
            for (const JobIndex job : group) {
                tickets_.erase(job);
                products_.erase(job);
            }
        }
        uplink_.send(std::move(answer));
    }

    void tell_estimates() {
        std::vector<std::shared_ptr<Ticket>> tickets;
        tickets.reserve(tickets_.size());
        for (const auto& [job, ticket] : tickets_) tickets.push_back(ticket);
        JobEstimates estimates;
        auto entry = tickets_.begin();
        for (const std::optional<double>& seconds : engine().waiting_s(tickets)) {
            if (seconds) estimates.seconds.emplace_back(entry->first, *seconds);
            ++entry;
        }
        uplink_.send(std::move(estimates));
    }

    void stop_starting() {
        if (!stopping_.exchange(true)) engine().cancel_all();
    }

    void plan(std::vector<Submission> submissions) {
        std::vector<std::function<void(const Outcome&)>> listeners;
        listeners.reserve(submissions.size());
        for (Submission& submission : submissions) listeners.push_back(std::exchange(submission.on_finish, {}));
        const std::vector<Outcome> outcomes = engine().plan(std::move(submissions));
        for (std::size_t position = 0; position < outcomes.size(); ++position) listeners[position](outcomes[position]);
    }

    /// None if a job that it starts from could not be made.
    std::optional<std::vector<Product>> upstream_of(JobOrder& order) const {
        std::vector<Product> upstream(order.entry.from.size());
        for (auto& [position, product] : order.saved) {
            const ArrayWishes same{product.layout.type, product.layout.shape};
            const bool is_raw = array_format_of(product.saved_path) == ArrayFormat::raw;
            const auto offset = is_raw ? std::optional<std::uint64_t>(0) : std::nullopt;
            product.data = std::make_shared<SharedData>(open_array_file(product.saved_path, same, offset).source);
            upstream[position] = std::move(product);
        }
        for (std::size_t position = 0; position < upstream.size(); ++position) {
            if (upstream[position].data) continue;
            const auto made = products_.find(order.entry.from[position].job);
            if (made == products_.end()) return std::nullopt;
            upstream[position] = made->second[order.entry.from[position].product];
        }
        return upstream;
    }

    /// Keeps a job from the devices whose compilers its program has brought down.
    void choose_device(const JobOrder& order, JobSpec& job) const {
        std::vector<std::string> reasons;
        std::vector<std::string> others;
        for (const DeviceInfo& device : engine().devices()) {
            if (!device.matches(job.device)) continue;
            const auto bad = std::ranges::find_if(bad_builds_, [&](const BadBuild& build) {
                return job.program && build.program == job.program->lasting_digest && build.device == device.id;
            });
            if (bad != bad_builds_.end()) reasons.push_back(fmt::format("on {}, {}", device.id, bad->reason));
            if (bad == bad_builds_.end()) others.push_back(device.id);
        }
        if (std::ranges::count(others, order.device) > 0) {
            job.device = order.device;
        } else if (!reasons.empty()) {
            if (others.empty())
                throw Error(fmt::format("{} cannot be built: {}", job.program->name, join(reasons, "; ")));
            job.device = others.front();
        }
    }

    PreparedJob prepare(JobOrder& order) {
        try {
            const auto upstream = upstream_of(order);
            if (!upstream) return {{order.entry.name}};  // It will be skipped.
            PreparedJob job = maker_.make(order.entry, *upstream);
            if (!bad_builds_.empty() || !order.device.empty()) choose_device(order, job.spec);
            if (!job.products.empty()) products_[order.job] = job.products;
            return job;
        } catch (const std::exception& error) {
            return {failing_job(order.entry.name, error.what())};
        }
    }

    Submission submission_of(JobOrder& order) {
        PreparedJob job = prepare(order);
        const JobProgress progress{.job = order.job,
                                   .program = job.spec.program ? job.spec.program->lasting_digest : Digest{},
                                   .kernels = job.kernels};
        Submission submission{std::move(job.spec)};
        submission.on_start = [this, progress](const JobStart& start) { tell_start(progress, start); };
        submission.on_finish = [this, receipt = JobReceipt{order.job, std::move(job.params), std::move(job.reported),
                                                           products_without_data(std::move(job.products), true),
                                                           job.recipe, std::move(job.inputs), std::move(job.saves),
                                                           submission.job.program}](const Outcome& outcome) {
            tell_end(receipt, outcome);
        };
        return submission;
    }

    void tell_start(JobProgress progress, const JobStart& start) {
        if (start.phase == JobStart::Phase::building) progress.phase = JobProgress::Phase::building;
        if (start.phase == JobStart::Phase::refused) progress.phase = JobProgress::Phase::refused;
        if (start.phase == JobStart::Phase::compiling) progress.phase = JobProgress::Phase::compiling;
        if (start.phase == JobStart::Phase::compiled) progress.phase = JobProgress::Phase::compiled;
        progress.predicted_s = start.predicted_s;
        progress.memory = start.memory;
        progress.device = start.device;
        progress.lane = start.lane;
        progress.is_split = start.is_split;
        uplink_.send(progress);
    }

    /// Adds the headers that only the preprocessor finds. False if they are not known, or have changed since it did.
    bool watch_headers(const std::shared_ptr<const ProgramSource>& program, std::vector<WatchedFile>& watched) const {
        if (program->search_folders.empty()) return true;
        const std::optional<HeaderPaths> paths = engine().header_paths(program);
        if (!paths) return false;
        for (const auto& [path, changed_ns] : *paths) {
            std::optional<WatchedFile> file = watch_file(path, folder_);
            if (!file || file->fingerprint.stamp.changed_ns != changed_ns) return false;
            watched.push_back(std::move(*file));
        }
        return true;
    }

    JobRecord record_of(const JobReceipt& receipt) {
        JobRecord record{receipt.recipe};
        for (const InputFile& input : receipt.inputs) {
            if (const auto fingerprint = inputs_.of(input)) record.inputs.push_back(*fingerprint);
        }
        for (const std::string& path : receipt.saves) {
            if (const auto fingerprint = fingerprint_of(path)) record.outputs.push_back(*fingerprint);
        }
        const bool knows_headers = !receipt.program || watch_headers(receipt.program, record.watched);
        record.complete = knows_headers && record.inputs.size() == receipt.inputs.size() &&
                          record.outputs.size() == receipt.saves.size();
        return record;
    }

    void tell_waiting() {
        constexpr double every_s = 0.5;
        const double now = now_s();
        if (double due_s = waiting_due_s_; now < due_s || !waiting_due_s_.compare_exchange_strong(due_s, now + every_s))
            return;
        if (const auto mean_s = engine().mean_waiting_s()) uplink_.send(WorkWaiting{*mean_s});
    }

    void tell_end(const JobReceipt& receipt, const Outcome& outcome) {
        std::fflush(stdout);  // What its kernels printed must survive a later job's crash.
        JobEnd end{receipt.job, outcome, receipt.params};
        if (outcome.status == Status::done) {
            if (receipt.reported) end.values = std::move(*receipt.reported);
            end.record = record_of(receipt);
        }
        end.products = products_without_data(receipt.products, end.record.outputs.size() == receipt.saves.size());
        uplink_.send(std::move(end));
        if (outcome.status == Status::done) tell_waiting();
        const bool failed = outcome.status == Status::failed && !outcome.device_lost;
        if (failed && options_.fail_fast && !options_.dry_run) stop_starting();
    }

    Uplink& uplink_;
    PoolOptions options_;
    bool decodes_ahead_;
    std::optional<HeadStart> head_start_;
    std::vector<BadBuild> bad_builds_;
    std::shared_ptr<Documents> documents_;  // Of the last order.
    JobMaker maker_;
    std::filesystem::path folder_;  // The job file's.
    InputFingerprints inputs_;
    std::atomic<bool> stopping_ = false;
    std::atomic<double> waiting_due_s_ = 0;
    const std::shared_future<std::unique_ptr<Engine>> engine_;  // Its threads use the members above.
    std::unordered_map<JobIndex, std::shared_ptr<Ticket>> tickets_;
    std::unordered_map<JobIndex, std::vector<Product>> products_;
};

}  // namespace

void run_worker() {
    // If the supervisor died before this, the first message to it fails, and no job is sent before that.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "pdlb-worker");
    const rlimit no_core{0, 0};  // A crash is an ordinary end here, and a core can be gigabytes.
    setrlimit(RLIMIT_CORE, &no_core);
    if (fcntl(worker_descriptor, F_SETFD, FD_CLOEXEC) != 0) leave(2);

    Uplink uplink;
    auto setup = uplink.receive();
    if (!setup) leave(2);
    const PoclEnvironment environment;  // Now, while no other thread can be reading it.
    std::optional<Worker> worker;
    try {
        if (const WorkerSetup& asked = std::get<WorkerSetup>(*setup); asked.only_lists) {
            WorkerReady ready;
            for (FoundDevice& device : select_devices(discover_devices(), asked.pool.devices)) {
                ready.devices.push_back(std::move(device.info));
            }
            uplink.send(ready);
            leave(0);
        }
        worker.emplace(uplink, std::get<WorkerSetup>(std::move(*setup)));
    } catch (const Error& error) {
        uplink.send(WorkerRefusal{error.what()});
        leave(2);
    }
    worker->serve();

    leave(0);
}

}  // namespace pdlb::core
