#pragma once

#include <array>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "support/settings.hpp"

// Drivers change process-wide state. These guards give them what they need for a while, and then restore it.

namespace pdlb::device {

/// Drivers built on LLVM put their own handlers on 15 signals when they start, and give the thread another stack for
/// them. This puts the earlier ones back. Signals that the process handles or ignores wait meanwhile.
class SignalHandlersKept {
public:
    explicit SignalHandlersKept(int except);
    SignalHandlersKept(const SignalHandlersKept&) = delete;
    SignalHandlersKept& operator=(const SignalHandlersKept&) = delete;
    ~SignalHandlersKept();

private:
    static constexpr int standard_signals = 32;
    std::array<struct sigaction, standard_signals> handlers_{};
    stack_t stack_{};
    sigset_t blocked_{};
    int except_;
};

/// PoCL runs a linker whenever it compiles, and aborts if an ignored SIGCHLD has discarded its exit status. While any
/// of these exists, children leave their statuses. The last one to be destroyed reaps the rest.
class ChildStatusesKept {
public:
    ChildStatusesKept();
    ChildStatusesKept(const ChildStatusesKept&) = delete;
    ChildStatusesKept& operator=(const ChildStatusesKept&) = delete;
    ~ChildStatusesKept();
};

/// PoCL keeps the private variables of a whole work-group on a thread's stack. While this exists, new threads have room
/// for what guards add to those of the largest group, beyond `thread_stack_bytes`.
class StackRoomForGuards {
public:
    StackRoomForGuards();
    StackRoomForGuards(const StackRoomForGuards&) = delete;
    StackRoomForGuards& operator=(const StackRoomForGuards&) = delete;
    ~StackRoomForGuards();
};

/// The variables that PoCL reads when it starts, where its own choice would be wrong: it has no device unless it can
/// write its cache, and it starts a thread for each of the host's cores, however few it may use. On an ordinary host
/// this changes nothing.
class PoclEnvironment {
public:
    PoclEnvironment();
    PoclEnvironment(const PoclEnvironment&) = delete;
    PoclEnvironment& operator=(const PoclEnvironment&) = delete;
    ~PoclEnvironment();

private:
    void set(EnvironmentVariable variable, const std::string& value);

    std::vector<std::pair<const char*, std::optional<std::string>>> earlier_;
};

/// Makes the driver in this file the only one of a process with this environment.
void choose_driver(std::vector<std::string>& environment, const std::string& file);

/// Likewise for this process, if the loader's first call comes meanwhile. Later children find all drivers again.
class LoneDriver {
public:
    explicit LoneDriver(const std::string& file);
    LoneDriver(const LoneDriver&) = delete;
    LoneDriver& operator=(const LoneDriver&) = delete;
    ~LoneDriver();

private:
    const char* vendors_;
    const char* filenames_;
};

}  // namespace pdlb::device
