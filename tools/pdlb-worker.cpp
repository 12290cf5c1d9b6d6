// The process that runs the jobs of pdlb-run, pdlb-cluster and isolated pools. It serves its parent, and ends with it
// or with its last compile. For pdlb-service, it serves commands with --serve-programs, and one client after another
// with --stand-by. With --compile or --precompile, it only compiles one program for PoCL, and with --serve-compiles
// those that it is sent. For a program from pdlb-cc, which must have no child, it runs with --serve-as-orphan, or with
// --prepare-nest to predict and build one nest.

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <functional>
#include <thread>

#include "device/opencl/child_compile.hpp"
#include "device/opencl/compile_server.hpp"
#include "device/opencl/discovery.hpp"
#include "device/opencl/driver_guards.hpp"
#include "frontend/offload/preparation.hpp"
#include "io/formats/container_process.hpp"
#include "support/log.hpp"
#include "support/settings.hpp"
#include "worker/deferred_gpus.hpp"
#include "worker/platform/worker_main.hpp"
#include "worker/session.hpp"
#include "worker/standby.hpp"
#include "worker/unawaited_exit.hpp"

using namespace pdlb;
using namespace pdlb::worker;

namespace {

/// Nothing is left to save by now, and a driver's own shutdown can take longer than a short run.
[[noreturn]] void leave(int status) {
    std::fflush(stdout);
    io::end_container_processes();
    _exit(status);
}

/// Its client goes on at once, and a pipe that it writes to shows its end.
void let_client_go(Session& session, Farewell farewell) {
    std::fflush(stdout);
    io::end_container_processes();
    const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));  // A compiler may still write its warnings.
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere.get(), stream);
    session.send(farewell);
    shutdown(socket_descriptor, SHUT_WR);
}

/// A variant's compile serves the next run, so it may outlast the client.
void compile_alone(runtime::LocalExecutor& executor, Session& session) {
    PDLB_LOG(debug, "tune", "the compile of a variant goes on alone");
    prctl(PR_SET_PDEATHSIG, 0);
    let_client_go(session, Farewell{});
    std::thread(device::limit_compile_alone, Home::from_environment().cache).detach();
    executor.free_spare_memory();
}

/// NVIDIA's hardware queues, of which it would open 8 and 8. One for kernels adds 3 ms to the opening, and one for
/// copies 7 ms. Lanes that share one wait for each other.
struct Connections {
    const char* for_kernels = "4";
    const char* for_copies = "2";
};

void prepare_process(bool is_orphan, Connections connections = {}) {
    // If the parent died before this, its socket is closed, and no job is sent.
    if (!is_orphan) prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "pdlb-worker");
    const rlimit no_core{0, 0};  // A crash is an ordinary end here, and a core can be gigabytes.
    setrlimit(RLIMIT_CORE, &no_core);
    for (const int descriptor : {socket_descriptor, client_memory_descriptor}) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    close(program_descriptor);
    if (env::cuda_device_max_connections.find() == nullptr) {
        setenv(env::cuda_device_max_connections.name, connections.for_kernels, 0);
        setenv(env::cuda_device_max_copy_connections.name, connections.for_copies, 0);
    }
    // hwloc would visit each core to ask what Linux also tells, and wait 50 ms at the one that starts NVIDIA's driver.
    if (access("/sys/devices/system/cpu/cpu0/cache/index0", F_OK) == 0) setenv(env::hwloc_components.name, "-x86", 0);
    // Discovery sets these two. To add one then would free the environment's array under the threads that read it.
    setenv(env::hwloc_plugins_path.name, "/dev/null", 0);
    setenv(env::pocl_force_parallel_outer_loop.name, "0", 0);
    // A closed pipe and a file past its limit become errors of the write.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    std::signal(SIGCHLD, SIG_DFL);
}

/// No signal tells an orphan of its client's death. It still has some time to save what it has learned.
[[noreturn]] void end_after_client(Session& session) {
    pollfd closed{socket_descriptor, POLLRDHUP, 0};
    TEMP_FAILURE_RETRY(poll(&closed, 1, -1));
    for (int tenths = 0; tenths < 100 && !session.has_jobs(); ++tenths)
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    _exit(0);
}

/// After a crash, a device may have gone. The others still serve.
void leave_out_missing(std::vector<std::string>& ids, const std::vector<device::FoundDevice>& found) {
    std::vector<std::string> present = ids;
    std::erase_if(present, [&](const std::string& id) {
        return std::ranges::none_of(found, [&](const device::FoundDevice& device) { return device.info.matches(id); });
    });
    if (!present.empty()) ids = std::move(present);
}

/// Tells the client of the devices; or why there are none, and ends the process.
std::shared_ptr<runtime::LocalExecutor> open_executor(const Setup& setup, Session& session) noexcept {
    runtime::ExecutorOptions options = for_worker(setup.executor);
    options.build_ahead = setup.reason == worker::Setup::Reason::ordinary;
    options.warn = [&session](const std::string& text) { session.send(WorkerWarning{text}); };
    if (setup.session.offers_copies)
        options.staging_pages = std::bind_front(&SharedStaging::allocate, &session.staging());
    try {
        const bool is_first = setup.reason == worker::Setup::Reason::ordinary && !setup.shares_devices;
        const auto is_cpu = [](const std::string& selector) { return selector.starts_with("cpu"); };
        const bool may_defer =
            options.avoids_starts() && (options.devices.empty() || std::ranges::any_of(options.devices, is_cpu));
        std::vector<device::FoundDevice> found =
            is_first && !setup.only_lists ? discover_by_record(may_defer ? setup.session.few_jobs : std::nullopt)
                                          : discover_and_record_devices();
        options.opens_gpus_at_once = !is_driver_deferred();
        if (setup.only_lists) {
            WorkerReady ready;
            for (device::FoundDevice& device : device::select_devices(found, options.devices))
                ready.devices.push_back(std::move(device.info));
            session.send(ready);
            leave(0);
        }
        if (setup.reason != worker::Setup::Reason::ordinary) leave_out_missing(options.devices, found);
        auto executor = std::make_shared<runtime::LocalExecutor>(std::move(options), std::move(found));
        if (setup.shares_devices && !executor->wait_until_open()) {
            session.send(WorkerRefusal{"a device takes only one process at a time"});
            leave(2);
        }
        session.send(WorkerReady{executor->devices()});
        return executor;
    } catch (const pdlb::Error& error) {
        session.send(WorkerRefusal{error.what(), dynamic_cast<const pdlb::InputError*>(&error) != nullptr});
        leave(2);
    }
}

/// For the modes that serve no session.
[[noreturn]] void run_and_leave(bool is_orphan, const std::function<void()>& work) noexcept {
    prepare_process(is_orphan);
    try {
        work();
    } catch (const pdlb::Error& error) {
        fmt::print(stderr, "pdlb-worker: {}\n", error.what());
        leave(2);
    }
    leave(0);
}

}  // namespace

int main(int argc, char** argv) {
    const std::string_view mode = argc > 1 ? argv[1] : "";
    if (const bool is_urgent = mode == "--compile"; is_urgent || mode == "--precompile")
        run_and_leave(true,
                      [&] { device::compile_for_parent(std::vector<std::string>(argv + 2, argv + argc), is_urgent); });
    if (argc == 2 && mode == "--serve-compiles") run_and_leave(false, device::serve_compiles);
    if (argc == 2 && mode == "--prepare-nest") run_and_leave(true, offload::prepare_nest);
    if (argc == 2 && mode == "--serve-programs") {
        prepare_process(false, {.for_copies = "4"});  // Programs queue their copies behind their kernels.
        const device::PoclEnvironment environment;
        leave(platform::serve_programs(Descriptor{socket_descriptor}));
    }
    if (argc == 2 && mode == "--stand-by") {
        prepare_process(false, {"12", "4"});  // It opens once, and no run waits for that.
        const device::PoclEnvironment environment;
        try {
            stand_by(Descriptor{socket_descriptor});
        } catch (const pdlb::Error& error) {
            fmt::print(stderr, "pdlb-worker: {}\n", error.what());
        }
        leave(0);
    }
    const bool is_orphan = argc == 2 && mode == "--serve-as-orphan";
    if (!is_orphan && (argc != 2 || mode != "--serve-parent")) {
        fmt::print(stderr, "pdlb-worker {} is started by pdlb-run and by the library, and not by hand\n", PDLB_VERSION);
        return 2;
    }
    prepare_process(is_orphan);
    Session session(Descriptor{socket_descriptor}, Descriptor{client_memory_descriptor});
    const std::optional<Setup> setup = session.greet();
    if (!setup) leave(2);
    const device::PoclEnvironment environment;  // Now, while no other thread can be reading it.
    const Session::PendingExecutor executor = std::async(std::launch::async, open_executor, *setup, std::ref(session));
    UnawaitedExit unawaited_exit(executor);
    if (is_orphan) std::thread(end_after_client, std::ref(session)).detach();
    session.serve(*setup, executor);
    if (setup->session.few_jobs) note_cpu_time(*setup->session.few_jobs, session.cpu_seconds());
    const bool is_compiling = executor.get()->close_early();
    if (const auto farewell = is_orphan ? Farewell{} : unawaited_exit.farewell()) {
        if (is_compiling) {
            compile_alone(*executor.get(), session);
        } else {
            let_client_go(session, *farewell);
        }
    }
    if (is_compiling) executor.get()->close();
    leave(0);
}
