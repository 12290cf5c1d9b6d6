#include "frontend/offload/preparation.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <set>
#include <thread>

#include "device/opencl/driver_guards.hpp"
#include "device/opencl/pocl_launch.hpp"
#include "frontend/offload/core_claim.hpp"
#include "frontend/offload/pools.hpp"
#include "support/child_process.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "worker/wire.hpp"

namespace pdlb::offload {

/// All that the process reads from its standard input.
struct PreparationInput {
    std::filesystem::path cache;
    Digest machine;
    OffloadSettings settings;
    PreparationRequest request;
};

void wire_fields(auto& wire, NestSketch::Job& it) {
    std::string bytes;
    worker::ClientMessage message = worker::JobBatch{{{.body = it.request}}};
    if (!wire.is_reading) worker::encode_message(message, bytes);
    wire(it.target, bytes, it.repeats);
    if (!wire.is_reading) return;
    worker::decode_message(bytes, message);
    it.request = std::get<worker::StepJobRequest>(std::get<worker::JobBatch>(message).jobs.at(0).body);
}

PDLB_WIRE_FIELDS(NestSketch, it.estimate_ns, it.host_s, it.guessed_s, it.jobs, it.kept_buffers, it.kept_scans_s,
                 it.held_buffers, it.held_host_s, it.held_guessed_s)
PDLB_WIRE_FIELDS(PreparationRequest, it.nest, it.sketch, it.slowest_s, it.is_paced, it.may_hold, it.follows)
PDLB_WIRE_FIELDS(PreparationInput, it.cache, it.machine, it.settings.devices, it.settings.memory_bytes, it.request)

namespace {

/// On a machine that is never idle, or with a driver that hangs, the process gives up.
constexpr unsigned longest_preparation_s = 600;

/// A cache that has been deleted must not come back.
[[noreturn]] void end_with_cache() {
    constexpr int lock_descriptor = 3;
    for (struct stat lock{}; fstat(lock_descriptor, &lock) != 0 || lock.st_nlink > 0;)
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    _exit(0);
}

PreparationInput read_input() {
    const std::string bytes(std::istreambuf_iterator<char>(std::cin), {});
    worker::WireReader reader(bytes);
    worker::Hello hello;
    reader(hello.version, hello.release);
    if (hello.version != worker::protocol_version || hello.release != worker::Hello().release)
        throw Error("--prepare-nest is for the libpdlb of its own release");
    PreparationInput input;
    reader(input);
    return input;
}

/// PoCL generates a kernel's code anew for each kind of launch. With this, a binary has the code for the nest's.
void have_pocl_specialize(const PreparationRequest& request) {
    std::set<std::string> kinds;
    for (const NestSketch::Job& job : request.sketch.jobs) {
        if (job.target != Target::cpu) continue;
        for (const worker::Command& command : job.request.commands) {
            Launch launch = std::get<Launch>(command);
            kinds.insert(device::pocl_specialization(launch, launch.local));
            launch.offset = {{1, 1, 1}, launch.global.dimensions};
            if (request.is_paced) kinds.insert(device::pocl_specialization(launch, launch.local));
        }
    }
    if (!kinds.empty()) setenv(env::pocl_binary_specialize_wg.name, join({kinds.begin(), kinds.end()}, ",").c_str(), 1);
}

/// On every device of the target's kind, both as a worker, which tunes, and as the program would.
bool build_program(runtime::Executor& executor, const NestSketch::Job& job) {
    const auto program = std::make_shared<const ProgramSource>(job.request.program.value.value());
    bool is_built = true;
    for (const DeviceInfo& device : executor.devices()) {
        for (const bool tune : {false, true}) {
            if (device.kind != kind_of(job.target)) continue;
            runtime::Submission loading = loading_job(program, device.id);
            loading.job.tune = tune;
            is_built = executor.submit({loading}).front()->wait().status == Status::done && is_built;
        }
    }
    return is_built;
}

}  // namespace

PreparationLock::PreparationLock(const SharedProfile& profile, const std::string& nest)
    : profile_(profile),
      file_(open_lock_file(profile.lock_path(nest))),
      is_held_(flock(file_.descriptor(), LOCK_EX | LOCK_NB) == 0) {}

void PreparationLock::hand_over(const PreparationRequest& request, const OffloadSettings& settings) const {
    std::string bytes;
    worker::WireWriter{bytes}(worker::protocol_version, worker::Hello().release,
                              PreparationInput{profile_.cache, profile_.machine, settings, request});
    const Descriptor input = file_in_memory(bytes);
    const pid_t id = start_orphan({.path = locate_program("pdlb-worker"),
                                   .arguments = {"pdlb-worker", "--prepare-nest"},
                                   .descriptors = {input.get(), -1, stream_for_logs(), file_.descriptor()},
                                   .leads = ChildProcess::Start::Leads::group});
    const sched_param none{};
    sched_setscheduler(id, SCHED_IDLE, &none);
    PDLB_LOG(info, "worker", "started pdlb-worker[{}] to prepare a nest", id);
}

void prepare_nest() {
    const sched_param none{};
    sched_setscheduler(0, SCHED_IDLE, &none);  // Before any thread starts, even if the program has not got to it.
    alarm(longest_preparation_s);
    const PreparationInput input = read_input();
    const PreparationRequest& request = input.request;
    const NestSketch& sketch = request.sketch;
    const SharedProfile profile(input.cache, input.machine);
    yield_to_claims(profile.claims_path());
    have_pocl_specialize(request);
    const device::PoclEnvironment environment;
    std::thread(end_with_cache).detach();
    runtime::ExecutorOptions options = exact_devices_of(options_in_program(input.settings));
    options.tune = true;
    runtime::LocalExecutor executor(options);

    profile.store_devices(executor.devices());
    PreparedNest prepared = profile.load_prepared(request.nest);
    auto& [usual, kept, held] = prepared.predicted[size_class(sketch.estimate_ns)] =
        predict_rates(sketch, executor.devices(), std::bind_front(&runtime::LocalExecutor::plan, &executor));
    const auto least_s = [&request, &kept = kept, &held = held](const NestSketch::Job* job) {
        return (request.may_hold && held[job->target] > 0 ? held : kept)[job->target] * request.sketch.estimate_ns;
    };
    std::vector<const NestSketch::Job*> wanted;
    for (const NestSketch::Job& job : sketch.jobs) {
        const double seconds = least_s(&job);
        const bool repays = seconds < request.slowest_s || (request.follows && job.target == Target::gpu);
        if (job.target != Target::split && !prepared.is_built[job.target] && seconds > 0 && repays)
            wanted.push_back(&job);
    }
    std::ranges::sort(wanted, {}, least_s);
    profile.store_prepared(request.nest, prepared);
    if (!wanted.empty() && !executor.wait_until_open()) throw Error("a device cannot be opened");

    for (const NestSketch::Job* job : wanted) {
        bool& is_built = prepared.is_built[job->target] = build_program(executor, *job);
        // A GPU's driver compiles again when it first loads a binary, and caches that too.
        if (is_built && job->target == Target::gpu) {
            runtime::LocalExecutor second(options);
            build_program(second, *job);
        }
        for (const Target target : {job->target, in_worker(job->target)}) {
            if (!is_built) usual[target] = kept[target] = held[target] = 0;
        }
        profile.store_prepared(request.nest, prepared);
    }
}

}  // namespace pdlb::offload
