#include "worker/worker_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "pdlb/error.hpp"
#include "support/log.hpp"
#include "support/settings.hpp"
#include "worker/service/address.hpp"
#include "worker/service/greeting.hpp"
#include "worker/wire_fields.hpp"

namespace pdlb::worker {
namespace {

constexpr const char* worker_name = "pdlb-worker";

[[noreturn]] void fail_to_start(int code) {
    throw Error(fmt::format("cannot start {}: {}", worker_name, std::generic_category().message(code)));
}

bool suits_standby(const Setup& setup) {
    std::string asked;
    std::string offered;
    WireWriter{asked}(setup.executor);
    WireWriter{offered}(standby_options());
    return asked == offered && setup.reason == Setup::Reason::ordinary && !setup.only_lists && !setup.shares_devices;
}

/// Any other id may be wrong, and the message for that lists all devices.
bool takes_only_cpu(const std::vector<std::string>& selectors) {
    const auto is_cpu = [](const std::string& selector) { return selector == "cpu" || selector == "cpu0"; };
    return !selectors.empty() && std::ranges::all_of(selectors, is_cpu);
}

}  // namespace

WorkerImage::WorkerImage(WorkerStreams streams, WorkerSource wanted)
    : source(wanted),
      out(duplicate(streams.out)),
      err(duplicate(streams.err)),
      memory(duplicate(Descriptor(open("/proc/self/mem", O_RDWR | O_CLOEXEC)).get())) {
    const std::string path = locate_program(worker_name);
    if (path == worker_name)
        throw Error("pdlb-worker is missing: install it beside pdlb-run, or in ../bin from libpdlb");
    const Descriptor opened(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!opened) fail_to_start(errno);
    program = duplicate(opened.get());
    service = service::resident_address();
}

WorkerProcess::WorkerProcess(const WorkerImage& image, Setup setup) {
    auto [near_end, far_end] = socket_pair();
    set_blocking(near_end.get(), false);
    channel_.emplace(std::move(near_end));
    if (image.source != WorkerSource::any && (setup.reason != Setup::Reason::ordinary || setup.shares_devices))
        throw Error("the worker process has ended");
    if (image.source != WorkerSource::orphan && suits_standby(setup) && borrow(image, far_end)) {
        PDLB_LOG(info, "worker", "borrowed {}[{}] from pdlb-service", worker_name, id_);
    } else if (image.source == WorkerSource::service) {
        throw Error("pdlb-service lends no worker");
    } else {
        start(image, far_end, setup);
        constexpr std::array reasons{"", ", after a death", ", for kernels that cannot be guarded"};
        PDLB_LOG(info, "worker", "started {}[{}]{}", worker_name, id_, reasons.at(std::size_t(setup.reason)));
    }
    // Under Yama, this allows the quicker of the two ways in which it can reach this process's memory.
    prctl(PR_SET_PTRACER, id_);
    setup.client = getpid();
    channel_->queue(ClientMessage(Hello{}));
    channel_->queue(ClientMessage(std::move(setup)));
}

void WorkerProcess::start(const WorkerImage& image, const Descriptor& far_end, const Setup& setup) {
    ChildProcess::Start how{
        .path = fmt::format("/proc/self/fd/{}", program_descriptor),
        .arguments = {worker_name, "--serve-parent"},
        .descriptors = {-1, image.out.get(), image.err.get(), far_end.get(), image.memory.get(), image.program.get()},
        .environment = image.environment,
        .blocked_signals = {SIGINT, SIGTERM, SIGHUP}};
    // NVIDIA's driver takes longer to start than a CPU's.
    if (takes_only_cpu(setup.executor.devices)) set_variable(how.environment, env::cuda_visible_devices.name, "");
    is_orphan_ = image.source == WorkerSource::orphan;
    if (is_orphan_) {
        how.arguments.back() = "--serve-as-orphan";
        how.leads = ChildProcess::Start::Leads::group;
    }
    try {
        id_ = is_orphan_ ? start_orphan(std::move(how)) : process_.emplace(std::move(how)).id();
    } catch (const std::system_error& error) {
        fail_to_start(error.code().value());
    }
}

/// False if no service runs, or it does not lend its worker. A worker of this process's own then does as well.
bool WorkerProcess::borrow(const WorkerImage& image, const Descriptor& far_end) {
    try {
        Descriptor socket = connect_to(image.service);
        if (!socket) return false;
        Channel& loan = loan_.emplace(std::move(socket));
        loan.queue(service::Greeting{});
        const Descriptor folder(open(".", O_PATH | O_CLOEXEC));
        for (const Descriptor* each : {&far_end, &image.memory, &image.out, &image.err, &folder})
            loan.attach(each->get());
        loan.queue(service::Opening(service::Borrow{service::inherited_state()}));
        loan.flush();
        const auto answer = loan.await<service::BorrowAnswer>().value_or(service::Refusal{"it has ended"});
        if (const auto* refusal = std::get_if<service::Refusal>(&answer)) throw Error(refusal->reason);
        id_ = std::get<service::Lent>(answer).process;
        return true;
    } catch (const Error& error) {
        PDLB_LOG(info, "worker", "pdlb-service is not used: {}", error.what());
        loan_.reset();
        return false;
    }
}

void WorkerProcess::dismiss() {
    shutdown(channel_->descriptor(), SHUT_WR);
    if (!is_orphan_) return;
    // It usually saves in this time, and then writes no file after its client's end. Its driver's exit is not awaited.
    constexpr int saving_ms = 15;
    pollfd closed{channel_->descriptor(), POLLRDHUP, 0};
    poll(&closed, 1, saving_ms);
    shutdown(channel_->descriptor(), SHUT_RD);
}

void WorkerProcess::let_go(bool must_be_reaped) {
    if (process_) process_->reap_in_background(must_be_reaped);
}

ProcessExit WorkerProcess::end() {
    // While an orphan holds its end of the socket, its id is no other process's.
    if (pollfd closed{channel_->descriptor(), POLLRDHUP, 0}; is_orphan_ && poll(&closed, 1, 0) == 0) {
        kill(id_, SIGKILL);
        TEMP_FAILURE_RETRY(poll(&closed, 1, -1));
    }
    ProcessExit exit = process_ ? process_->end() : ProcessExit{};
    if (loan_) {
        shutdown(loan_->descriptor(), SHUT_WR);
        const auto [signal, status] =
            loan_->await<service::LoanEnd>().value_or(service::LoanEnd{SIGKILL});  // It dies with the service.
        exit = {signal, status};
        loan_.reset();
    }
    shutdown(channel_->descriptor(), SHUT_RD);  // A child of the worker's may hold its end open.
    return exit;
}

}  // namespace pdlb::worker
