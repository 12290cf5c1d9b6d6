#include "worker/standby.hpp"

#include <fcntl.h>

#include <cstdio>

#include "support/child_process.hpp"
#include "worker/deferred_gpus.hpp"
#include "worker/service/greeting.hpp"
#include "worker/session.hpp"

namespace pdlb::worker {
namespace {

/// The streams and the folder of the process.
struct Surroundings {
    Descriptor out;
    Descriptor err;
    Descriptor folder;

    void enter() const {
        std::fflush(stdout);
        std::clearerr(stdout);
        if (dup2(out.get(), STDOUT_FILENO) < 0 || dup2(err.get(), STDERR_FILENO) < 0 || fchdir(folder.get()) != 0)
            throw Error("cannot take a client's streams and folder");
    }
};

}  // namespace

runtime::ExecutorOptions for_worker(runtime::ExecutorOptions options) {
    options.opens_gpus_at_once = true;
    options.adds_lanes = false;  // The client starts another worker, which also helps when the device is full.
    return options;
}

void stand_by(Descriptor socket) {
    Channel lender(std::move(socket));
    const Surroundings own{duplicate(STDOUT_FILENO), duplicate(STDERR_FILENO),
                           Descriptor(open(".", O_PATH | O_CLOEXEC))};
    std::mutex mutex;
    Session* current = nullptr;
    runtime::ExecutorOptions options = for_worker(standby_options());
    options.warn = [&](const std::string& text) {
        const std::lock_guard lock(mutex);
        if (current != nullptr) current->send(WorkerWarning{text});
    };
    const auto executor = std::make_shared<runtime::LocalExecutor>(std::move(options), discover_and_record_devices());
    std::promise<std::shared_ptr<runtime::LocalExecutor>> opened;
    opened.set_value(executor);
    const Session::PendingExecutor pending = opened.get_future();
    const auto make_current = [&](Session* session) {
        const std::lock_guard lock(mutex);
        current = session;
    };
    for (bool is_whole = executor->wait_until_open(); is_whole && lender.await<service::Greeting>();) {
        std::optional<Session> session;
        Descriptor client = lender.take_descriptor();
        session.emplace(std::move(client), lender.take_descriptor());
        Surroundings{lender.take_descriptor(), lender.take_descriptor(), lender.take_descriptor()}.enter();
        if (std::optional<Setup> setup = session->greet()) {
            make_current(&*session);
            session->send(WorkerReady{executor->devices()});
            session->serve(std::move(*setup), pending);
            make_current(nullptr);
        }
        own.enter();
        executor->forget_warnings();
        is_whole = !session->has_lost_device();
        // Before its client sees the session end, and has it killed.
        if (is_whole) lender.queue(service::Lent{});
        lender.flush();
        session.reset();
        executor->free_spare_memory();  // The service counts no memory for this worker.
    }
    executor->close();
}

}  // namespace pdlb::worker
