#pragma once

#include "frontend/icd/objects.hpp"

// Queues and events. The worker runs commands in the order in which they are sent, which satisfies every wait list and
// every kind of queue. So a command is sent at once, unless it must follow a user event that is still open.

namespace pdlb::icd {

/// The last three arguments of a function that queues a command.
struct Waits {
    cl_uint count = 0;
    const cl_event* events = nullptr;
    cl_event* made = nullptr;
};

struct Order {
    cl_command_type type = 0;
    decltype(calls::Command::work) work;
    std::vector<Use> uses;
    bool blocks = false;
    std::shared_ptr<_cl_program> program;
};

/// Checks the wait list and the contexts of what it uses. True if the driver has accepted a launch that `is_answered`.
bool enqueue(_cl_command_queue& queue, Order order, const Waits& waits);
/// For a write that belongs to no queue. It returns once the program's memory has been read.
void run_at_once(calls::Transfer transfer, bool is_to_image);

void wait_for(_cl_event& event);
void finish(_cl_command_queue& queue);
/// Brings its status up to date. It waits only if a blocking call has let the program believe that it has ended.
void refresh(_cl_event& event);
/// Also calls back, and sends the commands that were held for it.
void set_user_status(_cl_event& event, cl_int status);
void add_callback(_cl_event& event, _cl_event::Callback callback);

/// Calls one of the program's functions once the lock is free, before the call at hand returns.
void call_back(std::function<void()> callback);
/// Sees to it that the commands so far are found to have ended, even if the program never waits.
void watch_sent_commands();

/// Whether the device is to act as if it worked on the program's own memory, so that each sees the other's changes with
/// no map.
bool is_coherent(const _cl_mem& memory);

}  // namespace pdlb::icd
