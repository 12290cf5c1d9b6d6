#include "frontend/api/file_batch.hpp"

#include <cmath>
#include <cstdio>

#include "io/jobfile/file_job.hpp"
#include "runtime/command_job.hpp"
#include "support/dependency_graph.hpp"

namespace pdlb::api {
namespace {

/// Holds the jobs that follow a command until its printing has been checked.
class CommandFollowers {
public:
    explicit CommandFollowers(runtime::Executor& executor) : executor_(executor) {}

    /// Before the jobs are submitted.
    void add(std::size_t command, std::size_t follower) { graph_.add_edge(command, follower); }

    void note_submitted(runtime::JobHandles handles) {
        std::unique_lock lock(mutex_);
        handles_ = std::move(handles);
        release(lock);
    }

    /// `why_skipped` is empty if the command is done.
    void note_end(std::size_t command, const std::string& why_skipped) {
        std::unique_lock lock(mutex_);
        for (const std::size_t job : why_skipped.empty() ? graph_.finish(command) : graph_.fail(command))
            due_.emplace_back(job, why_skipped);
        release(lock);
    }

private:
    void release(std::unique_lock<std::mutex>& lock) {
        if (handles_.empty() || due_.empty()) return;
        std::vector<runtime::Release> releases;
        for (auto& [job, why] : std::exchange(due_, {})) releases.push_back({handles_[job], std::move(why)});
        lock.unlock();
        executor_.release(releases);
    }

    runtime::Executor& executor_;
    std::mutex mutex_;
    DependencyGraph<std::size_t> graph_;
    runtime::JobHandles handles_;
    std::vector<std::pair<std::size_t, std::string>> due_;
};

/// Returns why it could not be printed, or nothing.
std::string print_captured(const CapturedOutput& text, std::FILE* stream) {
    if (text.empty()) return "";
    std::string error;
    flockfile(stream);
    try {
        text.read([&](std::string_view piece) {
            if (std::fwrite(piece.data(), 1, piece.size(), stream) != piece.size() || std::fflush(stream) != 0)
                throw Error("what it printed cannot be written");
        });
    } catch (const Error& thrown) {
        error = thrown.what();
    }
    funlockfile(stream);
    return error;
}

Outcome conclude_command(const runtime::CommandJob& job, Outcome outcome) {
    std::string error = print_captured(job.out, stdout);
    print_captured(job.err, stderr);
    if (outcome.status != Status::done || error.empty()) return outcome;
    outcome.status = Status::failed;
    outcome.error = std::move(error);
    return outcome;
}

}  // namespace

void submit_job_file(const io::JobFile& file, Batch& batch, runtime::Executor& executor, bool is_isolated) {
    std::vector<io::FileJob> jobs = io::file_jobs_of(file);
    if (is_isolated) io::pin_files(file, jobs);
    const auto followers = std::make_shared<CommandFollowers>(executor);
    for (std::size_t position = 0; position < jobs.size(); ++position) {
        io::JobEntry& entry = jobs[position].entry;
        runtime::Submission submission{.job = {.name = entry.name, .timeout_s = entry.timeout_s},
                                       .after_in_batch = {entry.needs.begin(), entry.needs.end()}};
        for (const io::JobIndex need : entry.needs) {
            if (!is_isolated || !file.entries[need].command) continue;
            followers->add(need, position);
            submission.is_held = true;
        }
        if (is_isolated && entry.error.empty()) entry.error = io::check_start(entry);
        if (!is_isolated || !entry.command || !entry.error.empty()) {
            submission.file_job = std::make_shared<io::FileJob>(std::move(jobs[position]));
            batch.add(std::move(submission));
            continue;
        }
        submission.job.device = entry.device;
        submission.job.tune = entry.command->tune;
        const auto job = submission.command =
            std::make_shared<runtime::CommandJob>(runtime::CommandJob{entry.command->spec});
        runtime::Submission& added = batch.add(std::move(submission));
        added.on_finish = [=, name = entry.name, finish = std::move(added.on_finish)](const Outcome& ended) {
            const Outcome outcome = conclude_command(*job, ended);
            finish(outcome);
            followers->note_end(position,
                                outcome.status == Status::done ? "" : runtime::explain_skip(name, outcome.status));
        };
    }
    executor.wait_for_room(HUGE_VAL);
    followers->note_submitted(batch.submit_to(executor));
}

}  // namespace pdlb::api
