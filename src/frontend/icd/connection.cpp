#include "frontend/icd/connection.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <filesystem>

#include "support/settings.hpp"
#include "support/spin_wait.hpp"

namespace pdlb::icd {
namespace {

namespace service = worker::service;

Connection* current_connection = nullptr;

struct Job {
    std::uint64_t ticket = 0;
    std::string service;
};

/// As it was when the platform was loaded, since a program may clear its environment.
const Job& this_job() {
    static const Job* const job = [] {
        const std::string_view text = env::pdlb_job.value();
        auto* const found = new Job;
        const char* const colon = std::from_chars(text.begin(), text.end(), found->ticket).ptr;
        if (colon != text.end()) found->service.assign(colon + 1, text.end());
        return found;
    }();
    return *job;
}

}  // namespace

void end_program(const std::string& reason) {
    std::fflush(stdout);
    std::fprintf(stderr, "pdlb: this program is ended, as %s\n", reason.c_str());
    try {  // Its job must fail even if no other process looks at its status.
        worker::Channel channel(worker::connect_to(this_job().service));
        channel.queue(service::Greeting{});
        channel.queue(service::Opening(service::Lost{this_job().ticket, reason}));
        channel.flush();
        channel.receive();
    } catch (const std::exception&) {
        // A job whose service cannot be reached fails all the same.
    }
    _exit(service::status_after_lost_work);
}

Connection& Connection::get() {
    static std::once_flag made;
    std::call_once(made, [] {
        current_connection = new Connection;
        if (pthread_atfork(nullptr, nullptr, leave_parent) != 0) end_program("the host is out of memory");
    });
    return *current_connection;
}

/// Another thread may have held the parent's lock, so the child takes nothing of its connection.
void Connection::leave_parent() {
    const Connection* const parents = std::exchange(current_connection, new Connection);
    if (parents->channel_) close(parents->channel_->descriptor());
    current_connection->has_parents_objects_ = parents->has_parents_objects_ || parents->last_id_ != 0;
}

std::optional<service::Driver> Connection::attach(bool needs_driver) {
    const Job& job = this_job();
    if (job.ticket == 0)
        throw Error("it has loaded pdlb's OpenCL platform, but is no command of pdlb-run or pdlb-exec");
    service::Attach request{.ticket = job.ticket, .needs_driver = needs_driver};
    Descriptor socket = worker::connect_to(job.service);
    if (!socket) throw Error("pdlb's service does not answer at " + job.service);
    // Under Yama, this lets the service's workers reach this process's memory in the quicker of their two ways.
    prctl(PR_SET_PTRACER, worker::own_peer_of(socket.get()).value_or(0));
    const Descriptor memory(open("/proc/self/mem", O_RDWR | O_CLOEXEC));
    std::error_code ignored;
    request.executable = std::filesystem::read_symlink("/proc/self/exe", ignored);
    request.has_memory_file = bool(memory);

    worker::Channel channel(std::move(socket));
    channel.queue(service::Greeting{});
    if (memory) channel.attach(memory.get());
    channel.queue(service::Opening(request));
    channel.flush();
    const auto answer = channel.await<service::AttachAnswer>().value_or(service::Refusal{"pdlb's service has ended"});
    if (const auto* refusal = std::get_if<service::Refusal>(&answer)) throw Error(refusal->reason);
    if (const auto* driver = std::get_if<service::Driver>(&answer)) return *driver;
    channel_.emplace(std::move(channel));
    return std::nullopt;
}

worker::Channel& Connection::channel() {
    if (has_parents_objects_)
        end_program(
            "it uses OpenCL in a forked child of a process that has made a buffer or a program: start a new program "
            "instead");
    try {
        if (!channel_ && attach(false)) throw Error("it uses OpenCL in a forked child that has outlived its command");
    } catch (const Error& error) {
        end_program(error.what());
    }
    return *channel_;
}

calls::ObjectId Connection::new_id() {
    return ++last_id_;
}

void Connection::send(const calls::Call& call) {
    channel().queue(call);
    if (channel_->flush()) return;
    wait_for_turn();
    receive();  // It ends the program, with the worker's last word if there is one.
}

void Connection::release(calls::ObjectId id) noexcept {
    if (!channel_) return;
    channel_->queue(calls::Call(calls::Release{id}));
    channel_->flush();
}

void Connection::wait_for_turn() {
    changed.wait(mutex, [this] { return !is_waiting_; });
}

calls::Answer Connection::receive() {
    std::optional<calls::Answer> answer;
    try {
        // Most answers come sooner than a sleeping thread would wake.
        spin_until([&] { return !channel_->receive(false) || (answer = channel_->next<calls::Answer>()); });
        if (!answer) answer = channel_->await<calls::Answer>();
    } catch (const std::exception& error) {
        end_program(error.what());
    }
    if (!answer) end_program("pdlb's worker has gone, and its OpenCL work with it");
    if (answer->failure.empty()) return std::move(*answer);
    std::fwrite(answer->printed.data(), 1, answer->printed.size(), stdout);
    end_program("its OpenCL work has failed");
}

calls::Answer Connection::ask(const calls::Call& call, bool may_take_long) {
    wait_for_turn();
    send(call);
    if (!may_take_long) return receive();
    is_waiting_ = true;
    mutex.unlock();
    calls::Answer answer = receive();
    mutex.lock();
    is_waiting_ = false;
    changed.notify_all();
    return answer;
}

std::string Connection::query(const calls::Query& query) {
    calls::Answer answer = ask(query);
    check(answer.status);
    return std::move(answer.bytes);
}

}  // namespace pdlb::icd
