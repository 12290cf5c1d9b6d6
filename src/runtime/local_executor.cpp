#include "runtime/local_executor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <list>

#include "device/opencl/host_block.hpp"
#include "io/jobfile/file_job.hpp"
#include "runtime/calibration.hpp"
#include "runtime/cold_programs.hpp"
#include "runtime/device_workers.hpp"
#include "runtime/dry_run.hpp"
#include "runtime/split_choice.hpp"
#include "runtime/split_run.hpp"
#include "support/log.hpp"

namespace pdlb::runtime {
namespace {

/// Where what is measured is kept, if anywhere.
Home learning_home(const ExecutorOptions& options, const Home& home) {
    return options.learn && options.keep_history ? home : Home{};
}

predict::PredictorOptions predictor_options(const ExecutorOptions& options, const Home& home,
                                            const schedule::Machine& machine) {
    return {options.model, learning_home(options, home), options.learn,
            options.warn,  options.paper_model,          machine.properties};
}

device::TuningStore store_in(predict::History& history) {
    return {std::bind_front(&predict::History::load_tuning, &history),
            std::bind_front(&predict::History::save_tunings, &history)};
}

std::vector<DeviceInfo> infos_of(const std::vector<device::FoundDevice>& devices) {
    std::vector<DeviceInfo> infos;
    infos.reserve(devices.size());
    for (const device::FoundDevice& device : devices) infos.push_back(device.info);
    return infos;
}

/// Devices that work in the host's memory share any limit on it.
schedule::Machine machine_of(std::vector<DeviceInfo> devices, const ExecutorOptions& options,
                             const MachineProbe& probe) {
    std::optional<std::size_t> memory = options.memory_bytes;
    if (!memory && std::ranges::count_if(devices, &DeviceInfo::shares_host_memory) > 1) {
        memory = host_memory_for_jobs();
        for (const DeviceInfo& device : devices) {
            if (memory && !device.shares_host_memory) *memory += device.memory_bytes;
        }
    }
    return {std::move(devices), usable_cores(), memory, probe.properties()};
}

schedule::Machine machine_of(const std::vector<device::FoundDevice>& devices, const ExecutorOptions& options,
                             const MachineProbe& probe) {
    schedule::Machine machine = machine_of(infos_of(devices), options, probe);
    machine.has_unstarted_driver = std::ranges::count(devices, nullptr, &device::FoundDevice::handle) > 0;
    return machine;
}

std::vector<device::FoundDevice> devices_for(const ExecutorOptions& options, std::vector<device::FoundDevice> devices) {
    if (const std::string advice = device::unregistered_driver_advice(devices); !advice.empty()) options.warn(advice);
    return device::select_devices(std::move(devices), options.devices);
}

void apply_options(const ExecutorOptions& options, std::vector<Submission>& jobs) {
    for (Submission& submission : jobs) submission.job.tune = submission.job.tune && options.tune;
}

void build_file_jobs(std::vector<Submission>& jobs) {
    io::FileJobBuilder builder;
    std::map<std::size_t, std::vector<io::Product>> products;
    for (std::size_t position = 0; position < jobs.size(); ++position) {
        Submission& submission = jobs[position];
        if (!submission.file_job) continue;
        io::PreparedJob built =
            builder.build(*submission.file_job, [&](std::size_t maker) { return std::span(products[maker]); });
        submission.job = std::move(built.spec);
        submission.file_job->result.params = std::move(built.params);
        if (!built.products.empty()) products[position] = std::move(built.products);
        submission.on_finish = [job = submission.file_job, values = built.reported,
                                on_finish = std::move(submission.on_finish)](const Outcome& outcome) {
            if (values && outcome.status == Status::done) job->result.values = std::move(*values);
            if (on_finish) on_finish(outcome);
        };
    }
}

}  // namespace

class LocalExecutor::State {
public:
    State(ExecutorOptions given, std::vector<device::FoundDevice> discovered)
        : options(with_defaults(std::move(given))),
          found(devices_for(options, std::move(discovered))),
          machine_probe(infos_of(found), learning_home(options, home)),
          dispatcher(machine_of(found, options, machine_probe), options, std::bind_front(&State::estimate, this)),
          predictor(std::in_place, machine().devices, predictor_options(options, home, machine())),
          gate(dispatcher, *predictor, [this] { measure_machine(); }),
          cold_programs(machine(), home, [this] { dispatcher.note_compiled(); }),
          copy_pool(usable_cores() * 3 / 4),
          store(std::make_shared<DataStore>(machine(), options.warn)),
          services{dispatcher,
                   *store,
                   *predictor,
                   copy_pool,
                   machine_probe,
                   home,
                   options.warn,
                   options.guards,
                   store_in(predictor->history()),
                   options.staging_pages},
          admission(machine(), home, *predictor, std::bind_front(&State::probe_macros, this)) {
        PDLB_LOG(info, "pool", "policy {}, devices: {}", options.policy, found.size());
        for (const device::FoundDevice& device : found) workers.emplace_back(device, workers.size(), services);
        admission_thread = std::thread([this] { take_in_jobs(); });
    }

    ~State() {
        close();
        for (DeviceWorkers& device : workers) device.join();
        store->clear();
    }

    const schedule::Machine& machine() const { return dispatcher.machine(); }

    /// The predictor's, with the cost of fetching what lies on another GPU. That counts twice, since it must go back.
    Estimate estimate(const Work& work, std::size_t device) {
        Estimate estimate = predictor->estimate(*work.forecast, device);
        if (work.profile->shared > 0)
            estimate.host_s +=
                2 * double(store->bytes_to_fetch(device, work.job())) / machine().properties.link_bytes_per_s;
        return estimate;
    }

    void measure_machine() {
        const auto discrete = std::ranges::find(machine().devices, false, &DeviceInfo::shares_host_memory);
        if (discrete == machine().devices.end()) return;
        device::Device* gpu = std::next(workers.begin(), discrete - machine().devices.begin())->opened_device();
        try {
            if (gpu != nullptr) machine_probe.measure_transfers(*gpu);
        } catch (const std::exception& error) {
            options.warn(fmt::format("the speed of transfers cannot be measured: {}", error.what()));
        }
    }

    /// True if a variant's compile goes on.
    bool close(bool may_leave_compile = false) {
        if (admission_thread.joinable()) {
            dispatcher.wait_all();
            PDLB_LOG(info, "pool", "all jobs have ended");
            dispatcher.close();
            admission_thread.join();
            cold_programs.close();
        }
        bool is_compiling = false;
        for (DeviceWorkers& device : workers) is_compiling = device.end_tuning(may_leave_compile) || is_compiling;
        if (predictor) {
            predictor.reset();
            PDLB_LOG(info, "pool", "what was learned has been saved");
        }
        return is_compiling;
    }

    const ExecutorOptions options;
    const Home home = Home::from_environment();
    const std::vector<device::FoundDevice> found;
    MachineProbe machine_probe;
    Dispatcher dispatcher;
    std::optional<predict::Predictor> predictor;
    CalibrationGate gate;
    ColdPrograms cold_programs;
    device::CopyPool copy_pool;
    std::shared_ptr<DataStore> store;
    Services services;
    std::list<DeviceWorkers> workers;
    Admission admission;  // Its probes end before the devices close.
    std::thread admission_thread;
    std::atomic_flag has_warned_of_timeout;

private:
    std::optional<MacroValues> probe_macros(std::size_t index, const std::vector<std::string>& names,
                                            const std::vector<std::string>& build_options) {
        device::Device* device = std::next(workers.begin(), std::ptrdiff_t(index))->opened_device();
        return device != nullptr ? device->macros(names, build_options) : std::nullopt;
    }

    void decide_on_splits(const LocalJobs& jobs) {
        if (jobs.empty()) return;
        double pool_s = dispatcher.backlog_s();
        for (const auto& job : jobs) pool_s += job->outcome.pooled_s();
        LocalJobs whole;
        for (const auto& job : jobs) {
            const std::size_t parts = choose_parts(*job, machine(), options.policy, pool_s);
            if (parts == 1) {
                whole.push_back(job);
            } else if (dispatcher.begin_split(job)) {
                PDLB_LOG(debug, "rewrite", "'{}' is split into {} parts", job->name, parts);
                run_in_parts(job, parts, dispatcher, *store, copy_pool);
            }
        }
        dispatcher.accept(whole);
    }

    void take_in_jobs() {
        mark_executor_thread();
        for (LocalJobs arrivals; !(arrivals = dispatcher.wait_for_arrivals()).empty();) {
            const auto is_new = [](const auto& job) { return !job->work->partition; };
            const auto again = std::ranges::stable_partition(arrivals, is_new);
            const LocalJobs splittable(again.begin(), again.end());
            arrivals.erase(again.begin(), again.end());
            decide_on_splits(splittable);
            admission.prepare(arrivals, [&](const LocalJobs& prepared) {
                if (options.avoids_starts()) cold_programs.review(prepared, dispatcher.backlog_s());
                gate.pass(prepared, services.batches_started == services.batches_ended);
            });
        }
    }
};

LocalExecutor::LocalExecutor(ExecutorOptions options) : LocalExecutor(std::move(options), device::discover_devices()) {}

LocalExecutor::LocalExecutor(ExecutorOptions options, std::vector<device::FoundDevice> discovered)
    : state_(std::make_unique<State>(std::move(options), std::move(discovered))) {}

LocalExecutor::~LocalExecutor() {
    close();  // While `state_` is whole: jobs' callbacks may still submit more.
}

std::vector<DeviceInfo> LocalExecutor::list_devices() {
    return infos_of(devices_for(with_defaults({}), device::discover_devices()));
}

const std::vector<DeviceInfo>& LocalExecutor::devices() {
    return state_->machine().devices;
}

bool LocalExecutor::wait_until_open() {
    for (DeviceWorkers& device : state_->workers) device.pin_lanes();
    return std::ranges::all_of(state_->workers,
                               [](DeviceWorkers& device) { return device.opened_device() != nullptr; });
}

std::shared_ptr<std::byte> LocalExecutor::allocate_pinned(std::size_t size) {
    auto info = devices().begin();
    for (DeviceWorkers& workers : state_->workers) {
        if (size == 0 || (info++)->shares_host_memory || workers.opened_device() == nullptr) continue;
        std::shared_ptr<std::byte> memory = workers.opened_device()->allocate_pinned(size);
        std::memset(memory.get(), 0, size);
        return memory;
    }
    const auto block = std::make_shared<device::HostBlock>(size);
    return {block, block->bytes().data()};
}

bool LocalExecutor::wait_for_room(double seconds) {
    return state_->dispatcher.wait_for_room(seconds);
}

JobHandles LocalExecutor::submit(std::vector<Submission> jobs) {
    build_file_jobs(jobs);
    apply_options(state_->options, jobs);
    const auto timed = std::ranges::find_if(jobs, [](const Submission& each) { return each.job.timeout_s > 0; });
    if (timed != jobs.end() && !state_->has_warned_of_timeout.test_and_set()) {
        state_->options.warn(
            fmt::format("job '{}' has a timeout, but only an isolated pool can stop a job", timed->job.name));
    }
    const LocalJobs submitted = state_->dispatcher.submit(std::move(jobs));
    return {submitted.begin(), submitted.end()};
}

void LocalExecutor::release(const std::vector<Release>& jobs) {
    state_->dispatcher.release(jobs);
}

bool LocalExecutor::may_write(const std::shared_ptr<const ProgramSource>& program, const std::string& kernel,
                              std::size_t position) {
    const auto known = state_->admission.know(program);
    return std::ranges::any_of(*known, [&](const DeviceProgram& compiled) {
        const KernelSignature* found = compiled.signature_of(kernel);
        return found == nullptr || position >= found->parameters.size() || found->parameters[position].may_write;
    });
}

std::optional<HeaderPaths> LocalExecutor::header_paths(const std::shared_ptr<const ProgramSource>& program) {
    HeaderPaths paths;
    const auto known = state_->admission.know(program);
    for (const DeviceProgram& compiled : *known) {
        if (!compiled.source->search_folders.empty()) return std::nullopt;  // The driver looks for the headers.
        for (const auto& [path, changed_ns] : compiled.analysis->header_paths) {
            if (paths.emplace(path, changed_ns).first->second != changed_ns) return std::nullopt;
        }
    }
    return paths;
}

std::size_t LocalExecutor::cancel(const JobHandles& jobs) {
    return state_->dispatcher.cancel(jobs);
}

std::vector<bool> LocalExecutor::withdraw(const std::vector<JobHandles>& groups) {
    return state_->dispatcher.withdraw(groups);
}

void LocalExecutor::cancel_all() {
    state_->dispatcher.cancel_all();
}

void LocalExecutor::wait_all() {
    state_->dispatcher.wait_all();
}

void LocalExecutor::refresh_estimates() {
    state_->dispatcher.refresh_estimates();
}

void LocalExecutor::measure_machine() {
    state_->measure_machine();
}

void LocalExecutor::free_spare_memory() {
    state_->store->free_spares();
}

void LocalExecutor::forget_warnings() {
    const std::lock_guard lock(state_->services.warning_mutex);
    state_->services.given_warnings.clear();
    state_->services.has_warned_of_analysis.clear();
}

void LocalExecutor::close() {
    state_->close();
}

bool LocalExecutor::close_early() {
    return state_->close(true);
}

std::vector<Outcome> LocalExecutor::plan(std::vector<Submission> jobs) {
    apply_options(state_->options, jobs);
    return plan_jobs(std::move(jobs), state_->admission, state_->machine(), state_->options);
}

std::vector<Outcome> LocalExecutor::plan_for(const std::vector<DeviceInfo>& devices, const ExecutorOptions& options,
                                             std::vector<Submission> jobs) {
    const Home home = Home::from_environment();
    const schedule::Machine machine = machine_of(devices, options, MachineProbe(devices, learning_home(options, home)));
    predict::Predictor predictor(devices, predictor_options(with_defaults(options), home, machine));
    Admission admission(machine, home, predictor, nullptr);
    apply_options(options, jobs);
    return plan_jobs(std::move(jobs), admission, machine, options);
}

}  // namespace pdlb::runtime
