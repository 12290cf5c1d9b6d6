// What both executors promise.

#include <future>

#include "common/scratch.hpp"
#include "io/jobfile/file_job.hpp"
#include "runtime/local_executor.hpp"
#include "worker/worker_executor.hpp"

namespace pdlb::worker {
namespace {

using test::error_from;
using test::Mentions;
using testing::ElementsAre;

/// Sets `value` to `to`.
runtime::Submission setting(int& value, int to) {
    const std::span pattern = std::as_bytes(std::span(&to, 1));
    return {
        {.name = "set " + std::to_string(to),
         .buffers = {{"value", DataType{Scalar::i32}, 4, Borrowed{reinterpret_cast<std::byte*>(&value), true, true}}},
         .steps = {FillStep{0, 0, 4, {pattern.begin(), pattern.end()}}}}};
}

/// Its parameter says whether the executor is a WorkerExecutor. It has one lane.
class EitherExecutor : public testing::TestWithParam<bool> {
protected:
    static std::unique_ptr<runtime::Executor> make(const runtime::ExecutorOptions& options) {
        if (GetParam()) return std::make_unique<WorkerExecutor>(WorkerOptions{options});
        return std::make_unique<runtime::LocalExecutor>(options);
    }

    /// Returns once a job has the lane, which it keeps until `open_gate`.
    runtime::JobHandle close_gate() {
        const auto wait = [this](const NativeHandles&) {
            entered_.set_value();
            opened_.get_future().wait();
        };
        runtime::JobHandle gate =
            executor->submit({{{.name = "gate", .steps = {[wait](StepRunner& runner) { runner.call(wait); }}}}})[0];
        entered_.get_future().wait();
        return gate;
    }
    void open_gate() { opened_.set_value(); }

    std::promise<void> entered_;
    std::promise<void> opened_;
    std::array<int, 4> values{};
    const std::unique_ptr<runtime::Executor> executor = make({.devices = {"cpu0"}, .keep_history = false});
};

INSTANTIATE_TEST_SUITE_P(Executor, EitherExecutor, testing::Bool());

TEST_P(EitherExecutor, NamesAWrongOption) {
    EXPECT_THROW(make({.policy = "best"})->devices(), InputError);
    EXPECT_THAT(error_from([] { make({.devices = {"gpu9"}})->devices(); }), Mentions("gpu9", "cpu0"));
}

TEST_P(EitherExecutor, ReportsAJobsEndBeforeItsFollowerStartsAndSkipsWhatFollowsAFailure) {
    std::vector<runtime::Submission> jobs{setting(values[0], 1),
                                          setting(values[0], 2),
                                          {io::failing_job("bad", "no good")},
                                          setting(values[1], 3),
                                          setting(values[2], 4)};
    jobs[0].on_finish = [&](const Outcome&) { values[3] = values[0]; };
    jobs[1].after_in_batch = {0};
    jobs[3].after_in_batch = {1, 2};
    jobs[4].after = {runtime::ended_job("earlier", Status::timeout)};
    const runtime::JobHandles handles = executor->submit(std::move(jobs));
    executor->wait_all();
    EXPECT_THAT(values, ElementsAre(2, 0, 0, 1));
    EXPECT_EQ(handles[2]->wait().error, "no good");
    EXPECT_EQ(handles[3]->wait().error, "it needs job 'bad', which failed");
    EXPECT_EQ(handles[4]->wait().status, Status::skipped);
}

TEST_P(EitherExecutor, AHeldJobWaitsForItsRelease) {
    std::vector<runtime::Submission> jobs{setting(values[0], 1), setting(values[1], 2), setting(values[2], 3)};
    jobs[0].is_held = jobs[1].is_held = true;
    const runtime::JobHandles handles = executor->submit(std::move(jobs));
    handles[2]->wait();
    EXPECT_FALSE(handles[0]->has_ended());
    executor->release({{handles[0]}, {handles[1], "its input is bad"}});
    executor->wait_all();
    EXPECT_THAT(values, ElementsAre(1, 0, 3, 0));
    EXPECT_EQ(handles[1]->wait().error, "its input is bad");
}

TEST_P(EitherExecutor, CancelsAndWithdrawsOnlyWhatHasNotStarted) {
    const runtime::JobHandle gate = close_gate();
    std::vector<runtime::Submission> jobs;
    std::atomic<int> told = 0;
    for (int& value : values) jobs.emplace_back(setting(value, 1)).on_finish = [&](const Outcome&) { ++told; };
    const runtime::JobHandles handles = executor->submit(std::move(jobs));
    while (handles[3]->estimate_s == 0) executor->refresh_estimates();
    EXPECT_EQ(executor->cancel({gate, handles[0]}), 1);
    EXPECT_THAT(executor->withdraw({{handles[1]}, {handles[2], gate}}), ElementsAre(true, false));
    open_gate();
    executor->wait_all();
    EXPECT_THAT(values, ElementsAre(0, 0, 1, 1));
    EXPECT_EQ(told, 3);
}

TEST_P(EitherExecutor, BuildsAFilesJobsAndPassesTheirBuffersOn) {
    const io::JobFile file = io::parse_job_file(R"([
        {"name": "a", "buffers": {"x": {"type": "int", "shape": 1}}, "steps": [{"fill": "x", "value": 7}]},
        {"name": "b", "buffers": {"x": {"from": "a.x"}, "y": {"type": "int", "shape": 1, "report": true}},
         "steps": [{"copy": "x", "to": "y"}]}])",
                                                "inline.json");
    std::vector<runtime::Submission> jobs;
    for (const io::FileJob& job : io::file_jobs_of(file)) {
        jobs.push_back({.job = {job.entry.name},
                        .after_in_batch = {job.entry.needs.begin(), job.entry.needs.end()},
                        .file_job = std::make_shared<io::FileJob>(job)});
    }
    const std::shared_ptr<io::FileJob> last = jobs.back().file_job;
    EXPECT_EQ(executor->submit(std::move(jobs)).back()->wait().error, "");
    EXPECT_EQ(last->result.values.at(0).bytes.at(0), std::byte{7});
}

}  // namespace
}  // namespace pdlb::worker
