#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "report/run_report.hpp"
#include "supervise/messages.hpp"

namespace pdlb::core {

/// The current worker is the one that is given jobs. Background workers only finish those that they have.
using WorkerId = unsigned;
constexpr WorkerId current_worker = 0;

/// How far each job has come, and what a worker must be told to run it. A buffer that passes between jobs dies with
/// its worker: it is then read from where it was saved, or else its job runs again.
class JobTable {
public:
    /// Hears of each job as it ends. The record is null unless the job was done in this run.
    using Listener = std::function<void(JobIndex, const JobReport&, const JobRecord*)>;

    /// Fills in `report.jobs`, which must outlive this, as must the entries.
    JobTable(const std::vector<JobEntry>& entries, RunReport& report, Listener listener);

    /// For when the entries have grown.
    void note_new_entries();
    /// For a job that was done earlier or elsewhere.
    void set_resumed(JobIndex job, JobEnd result);
    /// Makes jobs wait for their turn, unless they have ended. What they need must have been submitted or resumed, and
    /// the jobs that start from a job's buffers must be submitted with it.
    void submit(std::span<const JobIndex> jobs);
    /// Undoes `submit` for a group that no other job needs, none of which has started or ended since. The worker must
    /// have given up those that were sent.
    void withdraw(std::span<const JobIndex> jobs);
    /// All that the worker has, and has not ended, waits again.
    void forget_worker(WorkerId worker = current_worker);
    /// The worker has given up these jobs, which wait again.
    void take_back(std::span<const JobIndex> jobs);
    /// The current worker, with the jobs that it has, becomes this background worker.
    void move_to_background(WorkerId worker);

    bool is_waiting(JobIndex job) const { return jobs_[job].stage == Stage::waiting; }
    bool is_sent(JobIndex job, WorkerId worker = current_worker) const {
        return job < jobs_.size() && jobs_[job].stage == Stage::sent && jobs_[job].worker == worker;
    }
    bool is_in_background(JobIndex job) const { return jobs_[job].stage == Stage::sent && !is_sent(job); }
    /// Whether it has yet to end, and all that it needs has.
    bool is_ready(JobIndex job) const;
    bool has_ended(JobIndex job) const { return jobs_[job].stage == Stage::ended; }
    /// Passes over the jobs that need one in the background.
    std::optional<JobIndex> first_waiting();
    std::size_t size() const { return jobs_.size(); }
    /// To the current worker.
    std::size_t sent() const { return sent_; }
    std::size_t in_background() const { return in_background_; }
    std::size_t unfinished() const { return unfinished_; }

    /// Adds a waiting job to the batch, behind the waiting jobs that it needs. It is skipped if one of those it needs
    /// has gone wrong.
    void send(JobIndex job, const std::string& device, JobBatch& batch);
    void end(JobEnd result);
    /// Tells the worker what it can forget.
    void close_batch(JobBatch& batch);

private:
    /// A `blocked` job waits, but cannot be sent until a job in the background has ended.
    enum class Stage : std::uint8_t { held, waiting, blocked, sent, ended };

    struct Job {
        Stage stage = Stage::held;
        bool in_worker = false;            // The worker has its products, or will have.
        std::uint32_t waiting_takers = 0;  // Buffers of waiting jobs that start from them.
        WorkerId worker = current_worker;  // While it is sent.
    };

    bool succeeded(JobIndex job) const;
    std::optional<JobIndex> failed_need(JobIndex job) const;
    void set_waiting(JobIndex job);
    void stop_waiting(JobIndex job);
    void leave_worker(JobIndex job);
    void unblock();
    void revive_makers(std::vector<JobIndex> takers);
    void send_one(JobIndex job, const std::string& device, JobBatch& batch);
    void store(JobEnd& result);

    const std::vector<JobEntry>& entries_;
    RunReport& report_;
    Listener listener_;
    std::vector<Job> jobs_;
    std::map<JobIndex, std::vector<Product>> products_;  // Of jobs that have succeeded.
    JobIndex cursor_ = 0;                                // No job before it is waiting.
    std::size_t sent_ = 0;
    std::size_t in_background_ = 0;
    std::vector<JobIndex> blocked_;
    std::size_t unfinished_ = 0;
    std::vector<JobIndex> ended_;
    std::vector<JobIndex> released_;
};

}  // namespace pdlb::core
