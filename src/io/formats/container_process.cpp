#include "io/formats/container_process.hpp"

#include <fmt/core.h>

#include <atomic>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <system_error>

#include "pdlb/error.hpp"
#include "support/child_process.hpp"
#include "worker/channel.hpp"

namespace pdlb::io {
namespace {

class ContainerProcess {
public:
    ContainerProcess() : ContainerProcess(worker::socket_pair(), worker::socket_pair()) {}

    /// None if the process has gone.
    std::optional<ContainerAnswer> ask(const ContainerRequest& request, const ContainerData& data) {
        if (data.draft != nullptr) channel_.attach(data.draft->descriptor());
        channel_.queue(request);
        channel_.flush();
        bool is_taken = true;  // If not, an answer may still say why.
        for (const SavedArray& array : data.saved) {
            visit_packed(array.layout, array.memory, [&](std::span<const std::byte> block) {
                is_taken = is_taken && send_data(data_.get(), block);
            });
        }
        for (std::span<std::byte> rest = data.out;;) {
            std::optional<ContainerReply> reply = channel_.await<ContainerReply>();
            if (!reply) break;
            if (auto* answer = std::get_if<ContainerAnswer>(&*reply)) {
                if (answer->error.empty() && !rest.empty()) throw InputError("holds less than it did");
                return std::move(*answer);
            }
            const std::size_t bytes = std::get<ContainerPiece>(*reply).bytes;
            if (bytes > rest.size()) throw InputError("holds more than it did");
            if (!receive_data(data_.get(), rest.first(bytes))) break;
            rest = rest.subspan(bytes);
        }
        return std::nullopt;
    }

    ProcessExit end() { return process_.end(); }

private:
    using Sockets = std::pair<Descriptor, Descriptor>;

    /// In a group of its own, it is spared the Ctrl-C after which running jobs are finished.
    ContainerProcess(Sockets messages, Sockets data)
        : channel_(std::move(messages.first)),
          data_(std::move(data.first)),
          process_({.path = locate_program("pdlb-files"),
                    .arguments = {"pdlb-files", worker::this_release()},
                    .descriptors = {-1, -1, -1, messages.second.get(), data.second.get()},
                    .leads = ChildProcess::Start::Leads::group}) {}

    worker::Channel channel_;
    Descriptor data_;
    ChildProcess process_;
};

/// They end by themselves after a while.
class IdleProcesses {
public:
    /// It is never destroyed, since threads may outlast `main`. A forked child gets one of its own.
    static IdleProcesses& of_this_process() {
        static std::atomic<IdleProcesses*> shared{nullptr};
        IdleProcesses* known = shared.load();
        if (known != nullptr && known->owner_ == getpid()) return *known;
        auto made = std::make_unique<IdleProcesses>();
        return shared.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
    }

    /// The one that was used last, which has the most files open. Null if there is none.
    std::unique_ptr<ContainerProcess> take() {
        const std::lock_guard lock(mutex_);
        if (processes_.empty()) return nullptr;
        std::unique_ptr<ContainerProcess> process = std::move(processes_.back());
        processes_.pop_back();
        return process;
    }

    void put(std::unique_ptr<ContainerProcess> process) {
        const std::lock_guard lock(mutex_);
        processes_.push_back(std::move(process));
    }

    void clear() {
        while (take()) continue;
    }

private:
    pid_t owner_ = getpid();
    std::mutex mutex_;
    std::vector<std::unique_ptr<ContainerProcess>> processes_;
};

std::unique_ptr<ContainerProcess> start_container_process() {
    [[maybe_unused]] static const int registered = std::atexit(end_container_processes);
    try {
        return std::make_unique<ContainerProcess>();
    } catch (const std::system_error& error) {
        const bool is_missing = error.code() == std::errc::no_such_file_or_directory;
        throw InputError(fmt::format(
            "needs pdlb-files, which cannot be started ({}){}", error.code().message(),
            is_missing
                ? ": install libhdf5-dev, libtiff-dev, libzip-dev and liblzf-dev, and build or install pdlb again"
                : ""));
    }
}

[[noreturn]] void explain_end(ProcessExit exit, const ContainerRequest& request) {
    if (exit.signal == SIGPROF) throw InputError("is damaged: its library did not get to the end of its header");
    if (exit.signal == 0 && exit.status > 0) {
        throw InputError(fmt::format(
            "needs pdlb-files, which ended with {}: run it to see if it lacks a library or is of another release",
            describe_exit(exit)));
    }
    throw InputError(fmt::format("{}: pdlb-files ended on it ({})",
                                 request.operation == ContainerRequest::Operation::write
                                     ? "could not be written"
                                     : "is damaged, or needs more memory than there is",
                                 describe_exit(exit)));
}

}  // namespace

void end_container_processes() {
    IdleProcesses::of_this_process().clear();
}

ContainerAnswer ask_container_process(const ContainerRequest& request, const ContainerData& data) {
    IdleProcesses& idle = IdleProcesses::of_this_process();
    std::unique_ptr<ContainerProcess> process = idle.take();
    std::optional<ContainerAnswer> answer = process ? process->ask(request, data) : std::nullopt;
    if (!answer) {  // An idle one may have ended, so only a new one's end says something about the file.
        process = start_container_process();
        answer = process->ask(request, data);
    }
    if (!answer) explain_end(process->end(), request);
    // A library that could not write may still hold the draft.
    if (answer->error.empty() || data.draft == nullptr) idle.put(std::move(process));
    if (!answer->error.empty()) throw InputError(answer->error);
    return std::move(*answer);
}

}  // namespace pdlb::io
