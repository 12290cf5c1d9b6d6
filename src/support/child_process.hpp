#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace pdlb::inline support {

/// The path of one of pdlb's own programs, which stand beside this program or library. Just `name` if it is not there.
std::string locate_program(const std::string& name);

/// A copy that cannot be mistaken for a standard stream, even in a process that has closed those. It is empty if
/// `descriptor` is not open.
Descriptor duplicate(int descriptor);

/// A file with no name, for a child's input or output. Throws std::system_error.
Descriptor file_in_memory(std::string_view contents);

/// A file that processes lock to take turns. It is made, with its folders, if it is missing. Throws Error.
File open_lock_file(const std::filesystem::path& path);

struct ProcessExit {
    int signal = 0;
    int status = -1;  ///< Negative if it is not known, as where SIGCHLD is ignored.
    // With the children that it has waited for.
    double cpu_s = 0;
    std::size_t peak_bytes = 0;  ///< Of the largest of those processes.
};

/// With the options of wait4. None if the child still runs.
std::optional<ProcessExit> reap_child(pid_t child, int options);
/// As exec takes its arguments. They point into `texts`.
std::vector<char*> null_terminated(std::vector<std::string>& texts);
/// "signal 11, Segmentation fault".
std::string describe_exit(ProcessExit exit);
/// This process's variables, each as "NAME=VALUE".
std::vector<std::string> this_environment();
/// Replaces or adds a variable in such a list. With no value, it removes it.
void set_variable(std::vector<std::string>& environment, std::string_view name, std::optional<std::string_view> value);

/// Safe in a process that has threads or ignores SIGCHLD. It is killed when this object goes.
class ChildProcess {
public:
    struct Start {
        std::string path;  ///< A bare name is looked for on the PATH.
        std::vector<std::string> arguments;
        /// These become its descriptors from 0 on, with /dev/null for any that is not open. It gets no others.
        std::vector<int> descriptors;
        std::vector<std::string> environment;  ///< Empty for this process's.
        std::vector<int> blocked_signals;
        std::filesystem::path folder;  ///< Empty for this process's.
        /// With a group or a session of its own, it also gets the default action of every signal.
        enum class Leads { nothing, group, session } leads = Leads::nothing;
    };

    /// Throws std::system_error.
    explicit ChildProcess(Start start);
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;
    ~ChildProcess() { end(); }

    pid_t id() const { return id_; }
    /// Kills it, unless it has ended, and waits for it.
    ProcessExit end();
    /// It has ended, or is about to. This waits for that.
    ProcessExit wait();
    /// It ends by itself, and a thread waits for that. `end` and `wait` then report a success at once. If it
    /// `holds_up_exit`, `exit` waits for it too.
    void reap_in_background(bool holds_up_exit = false);
    /// It goes on by itself.
    void detach() { id_ = 0; }

private:
    bool reap(int options);

    pid_t id_ = 0;
    ProcessExit exit_;
};

/// Starts a process that is no child of this one, so that no SIGCHLD and no `wait` tells of it. That needs
/// `can_start_orphans`. Throws std::system_error.
pid_t start_orphan(ChildProcess::Start start);
/// False if this process would adopt them, as the first process of a container does.
bool can_start_orphans();

}  // namespace pdlb::inline support
