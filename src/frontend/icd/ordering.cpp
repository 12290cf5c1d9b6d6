#include "frontend/icd/ordering.hpp"

#include <csignal>
#include <cstdio>
#include <deque>
#include <list>
#include <thread>

#include "frontend/icd/connection.hpp"

namespace pdlb::icd {
namespace {

using EventPointer = std::shared_ptr<_cl_event>;
using Callbacks = std::vector<std::function<void()>>;

/// A write up to this size travels in its message, and needs no wait.
constexpr std::uint64_t most_inline_bytes = 16384;
constexpr std::chrono::microseconds shortest_poll{50};
constexpr std::chrono::microseconds longest_poll{1000};

struct Commands {
    std::uint64_t sent = 0;
    std::uint64_t ended = 0;
    std::uint64_t last_reaching_host = 0;
    std::uint64_t believed_ended = 0;  // Up to a blocking write that has returned without a wait.
    std::list<EventPointer> held;
    std::deque<EventPointer> in_flight;  // Those whose end matters.

    /// The program may change its own memory whenever it has learned that commands have ended, which starts an epoch.
    std::uint64_t epoch = 1;
    std::vector<std::shared_ptr<_cl_mem>> newer_on_device;  // Than the program's memory, with which they are coherent.

    Callbacks due;            // Before the call at hand returns.
    Callbacks due_elsewhere;  // A call that does not wait must not run these, as its caller may hold their locks.
    bool thread_is_calling = false;
    std::uint64_t watched = 0;  // The thread polls until this command has ended.
    bool has_thread = false;
};

Commands& commands() {
    static auto* const state = new Commands;
    return *state;
}

thread_local bool is_callback_thread = false;

/// With the lock released.
void run_callbacks(Callbacks& waiting) {
    std::mutex& mutex = Connection::get().mutex;
    while (!waiting.empty()) {
        const Callbacks callbacks = std::exchange(waiting, {});
        mutex.unlock();
        for (const std::function<void()>& callback : callbacks) callback();
        mutex.lock();
    }
}

void set_status(_cl_event& event, cl_int status, Callbacks& due) {
    event.status = status;
    std::erase_if(event.callbacks, [&](_cl_event::Callback& callback) {
        if (status > callback.status) return false;
        due.emplace_back([kept = event.shared_from_this(), call = std::move(callback.call),
                          given = status < CL_COMPLETE ? status : callback.status] { call(given); });
        return true;
    });
}

/// Puts a small write's data into its message, unless an earlier command may still change that data.
bool take_inline(calls::Transfer& write) {
    const Commands& state = commands();
    if (state.last_reaching_host > state.ended || !state.newer_on_device.empty()) return false;
    if (write.region[0] > most_inline_bytes || write.region[1] * write.region[2] != 1) return false;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    write.bytes.assign(reinterpret_cast<const char*>(write.host.start), write.region[0]);
    return true;
}

void send_transfer(calls::Transfer transfer) {
    ++commands().sent;
    if (transfer.bytes.empty()) commands().last_reaching_host = commands().sent;
    Connection::get().send(calls::Command{std::move(transfer)});
}

void download_coherent_memory() {
    for (std::shared_ptr<_cl_mem>& memory : std::exchange(commands().newer_on_device, {})) {
        send_transfer(memory->whole_transfer(memory->host, false));
        const EventPointer& keeper = commands().in_flight.emplace_back(std::make_shared<_cl_event>());
        keeper->number = commands().sent;
        keeper->uses = {{std::move(memory)}};
    }
}

/// Memory that the program has lent is uploaded at its first use. If it is coherent, that is in each epoch.
void upload_lent_memory(const Use& use) {
    if (use.memory->host == nullptr) return;
    const bool is_view = use.memory->image && use.memory->parent;
    _cl_mem* memory = is_view ? use.memory->parent.get() : use.memory.get();
    const bool coherent = is_coherent(*memory);
    if (!coherent && memory->parent) memory = memory->parent.get();
    Commands& state = commands();
    if (memory->uploaded_in_epoch < (coherent ? state.epoch : 1)) {
        const auto overlaps = [&](const auto& other) { return other->id == memory->id; };
        if (std::ranges::any_of(state.newer_on_device, overlaps)) download_coherent_memory();
        send_transfer(memory->whole_transfer(memory->host, true));
        memory->uploaded_in_epoch = state.epoch;
    }
    if (coherent && use.writes &&
        std::ranges::count(state.newer_on_device, memory, &std::shared_ptr<_cl_mem>::get) == 0)
        state.newer_on_device.push_back(memory->shared_from_this());
}

/// Gives the driver's status for a launch that `is_answered`.
cl_int send_command(const EventPointer& event) {
    Commands& state = commands();
    auto& work = event->command.work;
    const auto* launch = std::get_if<calls::Launch>(&work);
    const bool is_answered = launch != nullptr && launch->is_answered;
    const bool is_marker = std::holds_alternative<calls::Marker>(work);
    const bool is_map = event->type == CL_COMMAND_MAP_BUFFER || event->type == CL_COMMAND_MAP_IMAGE;
    for (const Use& use : event->uses) {
        if (!is_marker) upload_lent_memory(use);
        // A map of coherent memory has nothing of its own to send, but later commands may use the mapped bytes.
        if (is_marker && is_map && is_coherent(*use.memory)) download_coherent_memory();
        // Nor has an unmap.
        if (is_marker && use.writes && is_coherent(*use.memory)) ++state.epoch;
    }
    auto* transfer = std::get_if<calls::Transfer>(&work);
    if (transfer != nullptr && transfer->is_write && !event->uses.front().memory->image) take_inline(*transfer);
    const bool reaches_host = transfer != nullptr && transfer->bytes.empty();
    event->command.is_profiled = event->is_profiled;
    if (event->is_profiled) event->times[1] = calls::now_ns();
    const calls::Call call(std::move(event->command));
    cl_int status = CL_SUCCESS;
    is_answered ? void(status = Connection::get().ask(call).status) : Connection::get().send(call);

    event->number = event->queue->last_command = ++state.sent;
    if (reaches_host) state.last_reaching_host = state.sent;
    event->after.clear();
    event->program.reset();
    std::erase_if(event->uses, [&](const Use& use) { return !reaches_host && use.memory->host == nullptr; });
    if (event.use_count() > 1 || !event->uses.empty()) state.in_flight.push_back(event);
    set_status(*event, CL_SUBMITTED, state.due);
    if (!event->callbacks.empty()) watch_sent_commands();
    return status;
}

bool is_open(const EventPointer& event) {
    return event->number == 0 && event->status > CL_COMPLETE;
}

bool has_failed(const EventPointer& event) {
    return event->status < CL_COMPLETE;
}

void fail(_cl_event& event) {
    event.after.clear();
    event.uses.clear();
    event.program.reset();
    set_status(event, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, commands().due);
}

/// Each waits only for earlier ones, so one pass is enough.
void send_held_commands() {
    std::list<EventPointer>& held = commands().held;
    for (auto entry = held.begin(); entry != held.end();) {
        const EventPointer event = *entry;
        const bool follows_failure = std::ranges::any_of(event->after, has_failed);
        if (!follows_failure && std::ranges::any_of(event->after, is_open)) {
            ++entry;
            continue;
        }
        follows_failure ? fail(*event) : void(send_command(event));
        entry = held.erase(entry);
    }
    Connection::get().changed.notify_all();
}

/// Adds the held commands of its queue that it must follow.
void follow_queue(_cl_event& event, bool waits_for_all) {
    const bool is_in_order = (event.queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
    const std::list<EventPointer>& held = commands().held;
    for (auto earlier = held.rbegin(); earlier != held.rend(); ++earlier) {
        const bool is_barrier = is_in_order || (*earlier)->type == CL_COMMAND_BARRIER;
        if ((*earlier)->queue != event.queue || !(is_barrier || waits_for_all)) continue;
        event.after.push_back(*earlier);
        if (is_in_order) return;
    }
}

void print_for_kernels(const std::string& text) {
    // PoCL writes past the program's own buffer, and other drivers through it.
    if (!driver_is_pocl()) {
        std::fwrite(text.data(), 1, text.size(), stdout);
        return;
    }
    for (std::size_t done = 0; done < text.size();) {
        const ssize_t count = TEMP_FAILURE_RETRY(write(STDOUT_FILENO, &text[done], text.size() - done));
        done += count > 0 ? std::size_t(count) : text.size();
    }
}

/// Learns which commands have ended, and unless it `only_polls`, waits for all that have been sent. Their callbacks are
/// left to the thread that calls back.
void synchronize(bool only_polls) {
    Connection& connection = Connection::get();
    Commands& state = commands();
    const std::uint64_t awaited = state.sent;
    if (only_polls && !connection.has_turn()) return;
    connection.wait_for_turn();
    if (state.ended >= awaited) return;
    download_coherent_memory();
    const calls::Answer progress = connection.ask(calls::Wait{only_polls}, true);
    if (progress.ended == 0) return;
    state.ended = progress.ended;
    ++state.epoch;
    for (const auto& [command, start, end] : progress.times) {
        const auto event = std::ranges::lower_bound(state.in_flight, command, {}, &_cl_event::number);
        if (event == state.in_flight.end() || (*event)->number != command) continue;
        std::array<cl_ulong, 4>& times = (*event)->times;
        times[2] = std::max<cl_ulong>(start, times[1]);
        times[3] = times[2] + (end - start);
    }
    while (!state.in_flight.empty() && state.in_flight.front()->number <= state.ended) {
        const EventPointer event = std::move(state.in_flight.front());
        state.in_flight.pop_front();
        set_status(*event, CL_COMPLETE, state.due_elsewhere);
        event->uses.clear();
    }
    if (!state.due_elsewhere.empty()) connection.changed.notify_all();
    if (!progress.printed.empty()) print_for_kernels(progress.printed);
}

void poll_and_call_back() {
    is_callback_thread = true;
    Connection& connection = Connection::get();
    Commands& state = commands();
    for (std::chrono::microseconds pause = shortest_poll;; pause = std::min(pause * 2, longest_poll)) {
        const ApiCall call;
        const auto has_work = [&] { return state.ended < state.watched || !state.due_elsewhere.empty(); };
        if (has_work()) {
            connection.changed.wait_for(connection.mutex, pause);
        } else {
            connection.changed.wait(connection.mutex, has_work);
            pause = shortest_poll;
        }
        synchronize(true);
        state.thread_is_calling = true;
        run_callbacks(state.due_elsewhere);
        state.thread_is_calling = false;
        connection.changed.notify_all();
    }
}

/// A program counts on an event's callbacks having run when its wait returns.
void settle_callbacks() {
    constexpr std::chrono::milliseconds patience{200};  // A callback may be waiting for a lock of this thread's.
    Commands& state = commands();
    std::ranges::move(std::exchange(state.due_elsewhere, {}), std::back_inserter(state.due));
    Connection& connection = Connection::get();
    if (state.thread_is_calling && !is_callback_thread)
        connection.changed.wait_for(connection.mutex, patience, [&] { return !state.thread_is_calling; });
}

}  // namespace

ApiCall::ApiCall() {
    Connection::get().mutex.lock();
}

ApiCall::~ApiCall() {
    run_callbacks(commands().due);
    Connection::get().mutex.unlock();
}

DestructorCallbacks::~DestructorCallbacks() {
    std::for_each(rbegin(), rend(), call_back);
}

bool is_coherent(const _cl_mem& memory) {
    if (memory.host == nullptr) return false;
    const bool is_unified = device_value<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE;
    // Left to itself, a program that takes any device may have got a CPU, and may count on what that does.
    static const bool is_so = is_unified || !wants_only_gpus();
    return is_so;
}

void call_back(std::function<void()> callback) {
    commands().due.push_back(std::move(callback));
}

void watch_sent_commands() {
    Commands& state = commands();
    state.watched = state.sent;
    Connection::get().changed.notify_all();
    if (std::exchange(state.has_thread, true)) return;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);  // The program's signals are for its own threads.
    std::thread(poll_and_call_back).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

bool enqueue(_cl_command_queue& queue, Order order, const Waits& waits) {
    require((waits.count == 0) == (waits.events == nullptr), CL_INVALID_EVENT_WAIT_LIST);
    const auto event = std::make_shared<_cl_event>();
    for (cl_event earlier : std::span(waits.events, waits.count)) {
        require(_cl_event::exists(earlier), CL_INVALID_EVENT_WAIT_LIST);
        require(earlier->context == queue.context, CL_INVALID_CONTEXT);
        event->after.push_back(earlier->shared_from_this());
    }
    for (const Use& use : order.uses) {
        require(use.memory->context == queue.context, CL_INVALID_CONTEXT);
        is_coherent(*use.memory);  // The first time, this asks the worker, which may let other threads in.
    }
    auto* launch = std::get_if<calls::Launch>(&order.work);
    if (launch != nullptr && launch->is_answered) Connection::get().wait_for_turn();
    event->context = queue.context;
    event->queue = queue.shared_from_this();
    event->type = order.type;
    event->is_profiled = waits.made != nullptr && (queue.properties & CL_QUEUE_PROFILING_ENABLE) != 0;
    if (event->is_profiled) event->times[0] = calls::now_ns();
    follow_queue(*event, waits.count == 0 && (order.type == CL_COMMAND_MARKER || order.type == CL_COMMAND_BARRIER));
    const bool is_held = std::ranges::any_of(event->after, is_open);
    const bool follows_failure = std::ranges::any_of(event->after, has_failed);
    if (launch != nullptr && (is_held || follows_failure)) launch->is_answered = false;
    const bool is_answered = launch != nullptr && launch->is_answered;
    event->command.work = std::move(order.work);
    event->uses = std::move(order.uses);
    event->program = std::move(order.program);

    const EventPointer observer = waits.made != nullptr || order.blocks ? event : nullptr;
    Commands& state = commands();
    if (follows_failure) {
        fail(*event);
    } else if (is_held) {
        state.held.push_back(event);
    } else {
        check(send_command(event));
    }
    const bool was_inline =
        order.type == CL_COMMAND_WRITE_BUFFER && event->number != 0 && state.last_reaching_host <= state.ended;
    if (order.blocks && (!was_inline || waits.made != nullptr)) wait_for(*event);
    if (order.blocks && was_inline) state.believed_ended = event->number;
    require(!order.blocks || !has_failed(event), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    if (waits.made != nullptr) *waits.made = event->hand_out();
    return is_answered;
}

void run_at_once(calls::Transfer transfer, bool is_to_image) {
    const bool is_inline = !is_to_image && take_inline(transfer);
    send_transfer(std::move(transfer));
    if (!is_inline) synchronize(false);
}

void wait_for(_cl_event& awaited) {
    const EventPointer event = awaited.shared_from_this();
    Connection& connection = Connection::get();
    run_callbacks(commands().due);  // One of them may be what ends the wait.
    connection.changed.wait(connection.mutex, [&] { return !is_open(event); });
    if (event->status > CL_COMPLETE) synchronize(false);
    settle_callbacks();
}

void finish(_cl_command_queue& awaited) {
    const std::shared_ptr<_cl_command_queue> queue = awaited.shared_from_this();
    std::vector<EventPointer> held;
    std::ranges::copy_if(commands().held, std::back_inserter(held),
                         [&](const EventPointer& event) { return event->queue == queue; });
    Connection& connection = Connection::get();
    connection.changed.wait(connection.mutex, [&] { return std::ranges::none_of(held, is_open); });
    if (queue->last_command > commands().ended) synchronize(false);
    settle_callbacks();
}

void refresh(_cl_event& event) {
    if (event.number != 0 && event.status > CL_COMPLETE) synchronize(event.number > commands().believed_ended);
}

void set_user_status(_cl_event& event, cl_int status) {
    set_status(event, status, commands().due);
    ++commands().epoch;
    send_held_commands();
}

void add_callback(_cl_event& event, _cl_event::Callback callback) {
    event.callbacks.push_back(std::move(callback));
    set_status(event, event.status, commands().due);
    if (event.number != 0 && !event.callbacks.empty()) watch_sent_commands();
}

}  // namespace pdlb::icd
