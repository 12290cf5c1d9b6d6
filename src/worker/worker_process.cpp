#include "worker/worker_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "pdlb/error.hpp"
#include "support/log.hpp"

namespace pdlb::worker {
namespace {

constexpr const char* worker_name = "pdlb-worker";

[[noreturn]] void fail_to_start(int code) {
    throw Error(fmt::format("cannot start {}: {}", worker_name, std::generic_category().message(code)));
}

}  // namespace

WorkerImage::WorkerImage(WorkerStreams streams)
    : out(duplicate(streams.out)),
      err(duplicate(streams.err)),
      memory(duplicate(Descriptor(open("/proc/self/mem", O_RDWR | O_CLOEXEC)).get())) {
    const std::string path = locate_program(worker_name);
    if (path == worker_name)
        throw Error("pdlb-worker is missing: install it beside pdlb-run, or in ../bin from libpdlb");
    const Descriptor opened(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!opened) fail_to_start(errno);
    program = duplicate(opened.get());
}

WorkerProcess::WorkerProcess(const WorkerImage& image, Setup setup) {
    auto [near_end, far_end] = socket_pair();
    set_blocking(near_end.get(), false);
    try {
        channel_.emplace(std::move(near_end));
        process_.emplace(ChildProcess::Start{.path = fmt::format("/proc/self/fd/{}", program_descriptor),
                                             .arguments = {worker_name, "--serve-parent"},
                                             .descriptors = {-1, image.out.get(), image.err.get(), far_end.get(),
                                                             image.memory.get(), image.program.get()},
                                             .environment = image.environment,
                                             .blocked_signals = {SIGINT, SIGTERM, SIGHUP}});
    } catch (const std::system_error& error) {
        fail_to_start(error.code().value());
    }
    constexpr std::array reasons{"", ", after a death", ", for kernels that cannot be guarded"};
    PDLB_LOG(info, "worker", "started {}[{}]{}", worker_name, process_->id(), reasons.at(std::size_t(setup.reason)));
    // Under Yama, this allows the quicker of the two ways in which it can reach this process's memory.
    prctl(PR_SET_PTRACER, process_->id());
    setup.client = getpid();
    channel_->queue(ClientMessage(Hello{}));
    channel_->queue(ClientMessage(std::move(setup)));
}

ProcessExit WorkerProcess::end() {
    const ProcessExit exit = process_->end();
    shutdown(channel_->descriptor(), SHUT_RD);  // A child of the worker's may hold its end open.
    return exit;
}

}  // namespace pdlb::worker
