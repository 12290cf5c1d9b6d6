#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

#include "frontend/icd/api.hpp"
#include "worker/channel.hpp"
#include "worker/service/greeting.hpp"

namespace pdlb::icd {

/// Says why on stderr, and ends the process. Many programs ignore OpenCL's errors, and would save wrong results.
[[noreturn]] void end_program(const std::string& reason);

/// This process's connection to its worker, and the lock that all calls hold.
class Connection {
public:
    /// It is never destroyed. A forked child gets a new one.
    static Connection& get();

    /// Asks the service where this process's calls go. None if they go to a worker. Throws Error.
    std::optional<worker::service::Driver> attach(bool needs_driver);

    /// A new object's id. From the first on, a forked child cannot use OpenCL.
    calls::ObjectId new_id();
    /// For a call that has no answer.
    void send(const calls::Call& call);
    /// Releases an object of the worker's. It does nothing in a forked child.
    void release(calls::ObjectId id) noexcept;
    /// Lets go of the lock until no other thread waits for an answer.
    void wait_for_turn();
    bool has_turn() const { return !is_waiting_; }
    /// Waits for its turn, and then for the answer. If it `may_take_long`, other threads may send calls meanwhile.
    calls::Answer ask(const calls::Call& call, bool may_take_long = false);
    /// The bytes of the answer. Throws its status.
    std::string query(const calls::Query& query);

    std::mutex mutex;
    /// For a turn, for the status of an event, and for work for the thread that calls back.
    std::condition_variable_any changed;

private:
    static void leave_parent();
    worker::Channel& channel();
    calls::Answer receive();

    std::optional<worker::Channel> channel_;
    calls::ObjectId last_id_ = 0;
    bool is_waiting_ = false;
    bool has_parents_objects_ = false;
};

}  // namespace pdlb::icd
