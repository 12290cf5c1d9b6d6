#include "worker/service/standby_worker.hpp"

#include <sys/socket.h>

#include <system_error>

#include "support/log.hpp"
#include "worker/protocol.hpp"
#include "worker/service/address.hpp"

namespace pdlb::worker::service {

void StandbyWorker::start() {
    if (process_) return;
    try {
        auto [near_end, far_end] = socket_pair();
        set_blocking(near_end.get(), false);
        channel_.emplace(std::move(near_end));
        process_.emplace(ChildProcess::Start{.path = locate_program("pdlb-worker"),
                                             .arguments = {"pdlb-worker", "--stand-by"},
                                             .descriptors = {-1, -1, STDERR_FILENO, far_end.get()},
                                             .environment = worker_environment(),
                                             .folder = "/"});
    } catch (const std::runtime_error& error) {
        PDLB_LOG(info, "worker", "no worker stands by: {}", error.what());
    }
}

StandbyWorker::~StandbyWorker() {
    constexpr double longest_wait_s = 5;
    if (!process_ || is_in_session_) return;
    shutdown(channel_->descriptor(), SHUT_WR);
    Poller poller;
    poller.watch(channel_->descriptor(), POLLRDHUP);
    poller.wake_at(now_s() + longest_wait_s);
    poller.wait();
}

void StandbyWorker::lend(Channel& client, const Borrow& request) {
    if (request.inherited_state != inherited_state())
        throw Error("its worker has other limits or settings than this process");
    if (borrower_) throw Error("its worker is lent to another client");
    start();
    if (!process_) throw Error("its worker cannot be started");
    std::array<Descriptor, descriptors_of_loan> descriptors;
    for (Descriptor& descriptor : descriptors) descriptor = client.take_descriptor();
    for (const Descriptor& descriptor : descriptors) channel_->attach(descriptor.get());
    channel_->queue(Greeting{});
    is_in_session_ = true;
    client.queue(BorrowAnswer(Lent{process_->id()}));
    borrower_.emplace(std::move(client));
}

void StandbyWorker::watch(Poller& poller) {
    if (process_) poller.watch(*channel_);
    if (borrower_) poller.watch(*borrower_);
}

void StandbyWorker::step(const Poller& poller) {
    const bool is_returned = borrower_ && poller.is_ready(borrower_->descriptor()) && !borrower_->receive();
    if (!process_) return;
    // It sends a message only when it has left a session.
    const bool is_alive = !(is_returned || poller.is_ready(channel_->descriptor())) || channel_->receive();
    if (channel_->next<Lent>()) is_in_session_ = false;
    if (is_alive && !is_returned) return;
    const bool is_over = !is_alive || is_in_session_;
    const ProcessExit exit = is_over ? process_->end() : ProcessExit{.status = 0};
    if (is_over) process_.reset();
    is_in_session_ = false;
    if (!borrower_) return;
    borrower_->queue(LoanEnd{exit.signal, exit.status});
    borrower_->flush();
    borrower_.reset();
    start();
}

}  // namespace pdlb::worker::service
