#include "worker/command/command_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <fstream>
#include <ranges>
#include <system_error>

#include "pdlb/error.hpp"
#include "support/log.hpp"
#include "support/settings.hpp"

namespace pdlb::worker {
namespace {

namespace fs = std::filesystem;

constexpr double time_to_stop_s = 0.5;
constexpr double first_sample_s = 0.04;
/// Where the kernel has no descriptor for a process, its end is looked for this often.
constexpr double exit_check_s = 2e-3;

std::array<Descriptor, 2> make_pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void make_folder_for(const fs::path& file) {
    std::error_code error;
    fs::create_directories(file.parent_path(), error);
    if (error) throw Error(fmt::format("cannot make the folder of {}: {}", file.string(), error.message()));
}

/// A named pipe with nobody at its other end must not hold up the other commands.
File open_stream(const fs::path& path, int flags) {
    if ((flags & O_CREAT) != 0) make_folder_for(path);
    File file(path, flags | O_NONBLOCK);
    set_blocking(file.descriptor(), true);
    return file;
}

bool can_run(const fs::path& path) {
    struct stat found {};
    return stat(path.c_str(), &found) == 0 && S_ISREG(found.st_mode) && access(path.c_str(), X_OK) == 0;
}

std::string explain_failed_start(const std::string& program, std::error_code code) {
    const char* advice = code == std::errc::executable_format_error
                             ? ": if it is a script, begin it with a line such as #!/bin/sh"
                         : code == std::errc::no_such_file_or_directory
                             ? ": the interpreter on its #! line is missing, or that line ends as on Windows"
                             : "";
    return fmt::format("cannot start {} ({}){}", program, code.message(), advice);
}

}  // namespace

std::string find_program(const CommandSpec& command) {
    const std::string& name = command.words.at(0);
    std::error_code ignored;
    const fs::path here = command.folder / name;
    if (name.find('/') != std::string::npos) {
        if (can_run(here)) return here;
        const std::string shown = here.lexically_normal();
        if (command.words.size() == 1 && name.find(' ') != std::string::npos && !fs::exists(here, ignored))
            throw Error(fmt::format("there is no program {}: give each argument as a word of its own", shown));
        throw Error(fs::is_regular_file(here, ignored)
                        ? fmt::format("the program {} may not be run: use chmod +x", shown)
                        : fmt::format("there is no program {}: build it, or correct the path", shown));
    }
    std::string_view folders = env::path.find() != nullptr ? env::path.value() : "/usr/bin:/bin";
    for (const auto& [variable, value] : command.variables) folders = variable == env::path.name ? value : folders;
    for (const auto folder : std::views::split(folders, ':')) {
        const fs::path path = command.folder / std::string_view(folder.begin(), folder.end()) / name;
        if (can_run(path)) return path;
    }
    throw Error(fmt::format(
        "there is no program '{}' on the PATH: {}", name,
        can_run(here) ? fmt::format("write ./{} for the one in its folder", name) : "install it, or give its path"));
}

CommandProcess::CommandProcess(runtime::CommandJob& job, std::vector<std::string> environment)
    : job_(job), sampled_at_s_(start_s_ + first_sample_s) {
    const CommandSpec& spec = job.spec;
    job.out = {};
    if (std::error_code ignored; !fs::is_directory(spec.folder, ignored))
        throw Error(fmt::format("it is to run in {}, which is no folder", spec.folder.string()));
    const std::string program = find_program(spec);
    for (const auto& [name, value] : spec.variables) set_variable(environment, name, value);
    set_variable(environment, "PWD", spec.folder.native());
    try {
        std::optional<File> in;
        if (!spec.in.empty()) in = open_stream(spec.in, O_RDONLY);
        std::ranges::for_each(spec.outputs, make_folder_for);
        std::vector<int> descriptors{in ? in->descriptor() : -1};
        std::array<std::optional<File>, 2> files;
        std::array<Descriptor, 2> write_ends;
        for (const std::size_t stream : {0, 1}) {
            const fs::path& path = stream == 0 ? spec.out : spec.err;
            if (std::error_code ignored;
                stream == 1 && files[0] && (path == spec.out || fs::equivalent(path, spec.out, ignored))) {
                descriptors.push_back(descriptors.back());
            } else if (!path.empty()) {
                descriptors.push_back(
                    files.at(stream).emplace(open_stream(path, O_WRONLY | O_CREAT | O_TRUNC)).descriptor());
            } else {
                auto [read_end, write_end] = make_pipe();
                fcntl(read_end.get(), F_SETFL, O_NONBLOCK);
                pipes_.at(stream) = std::move(read_end);
                descriptors.push_back((write_ends.at(stream) = std::move(write_end)).get());
            }
        }
        death_pipe_ = make_pipe();
        descriptors.push_back(death_pipe_[0].get());
        process_.emplace(ChildProcess::Start{program,
                                             spec.words,
                                             std::move(descriptors),
                                             std::move(environment),
                                             {},
                                             spec.folder,
                                             ChildProcess::Start::Leads::group});
    } catch (const std::system_error& error) {
        throw Error(explain_failed_start(spec.words[0], error.code()));
    }
    // The command holds this pipe's other end. When this one closes, as at any death, the kernel kills the group.
    const int watched = death_pipe_[0].get();
    if (fcntl(watched, F_SETOWN, -process_->id()) != 0 || fcntl(watched, F_SETSIG, SIGKILL) != 0 ||
        fcntl(watched, F_SETFL, O_ASYNC) != 0)
        PDLB_LOG(info, "worker", "{} would outlive this process: {}", program, std::generic_category().message(errno));
    exit_event_ = Descriptor(int(syscall(SYS_pidfd_open, process_->id(), 0)));
}

CommandProcess::~CommandProcess() {
    if (process_->id() != 0) kill(-process_->id(), SIGKILL);
}

void CommandProcess::watch(Poller& poller) const {
    for (const Descriptor& pipe : pipes_) poller.watch(pipe.get());
    poller.wake_at(killed_at_s_);
    if (has_exited_) return;
    poller.watch(exit_event_.get());
    poller.wake_at(exit_event_ ? sampled_at_s_ : now_s() + exit_check_s);
}

/// False if nothing was there.
bool CommandProcess::capture(std::size_t stream) {
    std::array<char, 65536> block;
    const ssize_t count = read(pipes_.at(stream).get(), block.data(), block.size());
    if (count == 0) pipes_.at(stream) = Descriptor();
    try {
        if (count > 0 && error_.empty()) (stream == 0 ? job_.out : job_.err).append({block.data(), std::size_t(count)});
    } catch (const std::exception& error) {
        error_ = fmt::format("what it prints cannot be kept: give it `stdout` and `stderr` files ({})", error.what());
        stop();
    }
    return count > 0;
}

/// Notes its memory, and its threads that want a core. Its time on the cores would understate those whenever other
/// commands take the cores too.
void CommandProcess::sample() {
    std::ifstream status(fmt::format("/proc/{}/status", process_->id()));
    for (std::string word; status >> word;) {
        if (std::size_t kibibytes = 0; word == "VmHWM:" && status >> kibibytes) sampled_peak_bytes_ = kibibytes * 1024;
    }
    std::error_code ignored;
    for (fs::directory_iterator thread(fmt::format("/proc/{}/task", process_->id()), ignored), end; thread != end;
         thread.increment(ignored)) {
        std::string line;
        std::getline(std::ifstream(thread->path() / "stat"), line);
        runnable_ += line.find(") R ") != std::string::npos ? 1 : 0;
    }
    ++samples_;
    sampled_at_s_ = now_s() + std::max(first_sample_s, (now_s() - start_s_) / 8);
}

bool CommandProcess::step(const Poller& poller) {
    for (const std::size_t stream : {0, 1}) {
        if (poller.is_ready(pipes_.at(stream).get())) capture(stream);
    }
    if (!has_exited_ && (!exit_event_ || poller.is_ready(exit_event_.get()))) {
        siginfo_t end{};  // It is not reaped yet, so that its group's id cannot become another's.
        has_exited_ = waitid(P_PID, id_t(process_->id()), &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid != 0;
    }
    if (!has_exited_ && now_s() >= sampled_at_s_) sample();
    if (killed_at_s_ == HUGE_VAL) return has_exited_ && !pipes_[0] && !pipes_[1];
    if (!has_exited_ && now_s() < killed_at_s_) return false;
    kill(-process_->id(), SIGKILL);
    kill(process_->id(), SIGKILL);  // It may have joined another group.
    constexpr int blocks_in_pipe = 16;
    for (const std::size_t stream : {0, 1}) {
        for (int block = 0; block < blocks_in_pipe && pipes_.at(stream) && capture(stream);) ++block;
    }
    return true;
}

void CommandProcess::stop() {
    if (killed_at_s_ != HUGE_VAL) return;
    kill(-process_->id(), SIGTERM);
    killed_at_s_ = now_s() + time_to_stop_s;
}

ProcessExit CommandProcess::finish() {
    fcntl(death_pipe_[0].get(), F_SETFL, 0);  // A daemon that it has started may stay.
    ProcessExit exit = process_->wait();
    // A new process starts with the peak of its parent, which then hides a lower one.
    rusage own{};
    getrusage(RUSAGE_SELF, &own);
    if (exit.peak_bytes <= std::size_t(own.ru_maxrss) * 1024) exit.peak_bytes = sampled_peak_bytes_;
    return exit;
}

}  // namespace pdlb::worker
