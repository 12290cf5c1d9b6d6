#include <unistd.h>

#include <csignal>
#include <fstream>

#include "frontend/api/fixture.hpp"

namespace pdlb::test {
namespace {

using testing::Each;
using testing::IsEmpty;

const Program& faulty_kernels() {
    static const Program program = Program::from_source(R"(
        kernel void crash(global float* a) { __builtin_trap(); }
        kernel void spin(global volatile float* a) { while (a[0] == 0) {} })");
    return program;
}

std::vector<pid_t> workers() {
    std::vector<pid_t> found;
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
        pid_t process = 0;
        pid_t parent = 0;
        std::string name;
        std::string state;
        std::ifstream(entry.path() / "stat") >> process >> name >> state >> parent;
        if (name == "(pdlb-worker)" && parent == getpid()) found.push_back(process);
    }
    return found;
}

void kill_workers() {
    for (const pid_t worker : workers()) kill(worker, SIGKILL);
}

class Isolation : public testing::TestWithParam<const char*> {
protected:
    JobHandle submit(Job job) { return pool_.submit(std::move(job.device(GetParam()))); }
    Job faulty(const char* kernel) { return std::move(Job(faulty_kernels()).launch(kernel, {1}, inout(zero_))); }

    const ScopedVariable stand_in_{"PDLB_TREAT_AS_GPU", "cpu1"};
    std::vector<float> zero_{0};
    Pool pool_{{.isolated = true}};
};

INSTANTIATE_TEST_SUITE_P(Pool, Isolation, testing::Values("cpu0", "gpu0"));

TEST_P(Isolation, ACrashAndATimeoutFailAloneAndNoOtherJobRunsTwice) {
    std::vector<std::vector<float>> arrays(60, std::vector<float>(20'000));
    std::vector<Job> jobs;
    jobs.reserve(arrays.size());
    for (std::vector<float>& array : arrays) jobs.push_back(adding(array, 1));
    jobs.insert(jobs.begin() + 20, std::move(faulty("crash").device(GetParam())));
    const std::vector<JobHandle> handles = pool_.submit(std::move(jobs));
    EXPECT_THAT(handles[20].wait().error, Mentions("crashed", GetParam()));
    EXPECT_EQ(submit(std::move(faulty("spin").timeout(0.1))).wait().status, Status::timeout);
    pool_.wait_all();
    EXPECT_THAT(arrays, Each(Each(1)));
    EXPECT_EQ(submit(adding(zero_, 2)).wait().error, "");
    EXPECT_EQ(zero_[0], 2);
}

TEST_P(Isolation, KeptAndSharedBuffersOutliveTheWorker) {
    const std::vector<float> ones(5, 1);
    const Shared input = shared(ones);
    Job first(kernels());
    const ScratchBuffer sum = first.scratch<float>(5);
    const Shared kept = first.launch("saxpy", {5}, 1, input, sum).keep(sum);
    submit(std::move(first)).get();
    for (int kills = 0; kills < 2; ++kills) {
        kill_workers();
        submit(std::move(Job(kernels()).launch("saxpy", {5}, 10, input, kept))).get();
    }
    std::vector<float> result(5);
    submit(std::move(Job().copy(kept, out(result)))).get();
    EXPECT_THAT(result, Each(21));
}

TEST_P(Isolation, HostCodeGoesOnAfterACrashAndNeverRunsTwice) {
    std::vector<float> values(3);
    int passes = 0;
    const auto goes_on = [&] {
        if (passes == 3) kill_workers();
        values[0] += 10;
        return passes++ < 5;
    };
    Job job(kernels());
    job.repeat_while(
        goes_on, 100, [&] { job.launch("add", {3}, inout(values), 1); }, inout(values));
    EXPECT_EQ(submit(std::move(job)).wait().error, "");
    EXPECT_EQ(passes, 6);
    EXPECT_THAT(values, testing::ElementsAre(65, 5, 5));
}

TEST_P(Isolation, AJobThatWritesItsSharedInputRunsAgainFromWhatThatHeld) {
    std::vector<float> values{1};
    std::vector<float> copy{0};
    Job job(kernels());
    job.launch("copy", {1}, shared(values), out(copy));
    const auto overwrite = [&] {
        values[0] = 100;
        kill_workers();
    };
    EXPECT_EQ(submit(std::move(job.host(overwrite, inout(values)))).wait().error, "");
    EXPECT_EQ(copy[0], 1);
    EXPECT_EQ(values[0], 100);
}

TEST_P(Isolation, HostCodeIsNotContinuedOnOtherValuesThanItSaw) {
    std::vector<float> input{1};
    std::vector<float> seen{0};
    Job job(kernels());
    job.launch("copy", {1}, in(input), out(seen));
    const auto change_what_a_second_try_reads = [&] {
        input[0] = 2;
        kill_workers();
    };
    job.host(change_what_a_second_try_reads, in(seen)).launch("add", {1}, inout(seen), 1);
    EXPECT_THAT(submit(std::move(job)).wait().error, Mentions("other values than its host code had seen"));
}

TEST_P(Isolation, AbortStopsARunningJobAndLeavesNoWorker) {
    std::promise<void> started;
    Job job(faulty_kernels());
    job.host([&] { started.set_value(); }).launch("spin", {1}, inout(zero_));
    const JobHandle endless = submit(std::move(job));
    started.get_future().wait();
    pool_.abort();
    EXPECT_THAT(workers(), IsEmpty());
    EXPECT_EQ(endless.wait().status, Status::cancelled);
    EXPECT_EQ(submit(adding(zero_, 2)).wait().error, "");
}

TEST(Timeout, APoolThatIsNotIsolatedWarnsOfIt) {
    std::string warning;
    std::vector<float> values(1);
    Pool pool({.on_warning = [&](const std::string& text) { warning += text; }});
    pool.submit(std::move(adding(values, 1).timeout(60))).get();
    EXPECT_THAT(warning, Mentions("timeout", "isolated"));
    EXPECT_THAT(error_from([] { Job().timeout(0); }), Mentions("more than 0"));
}

}  // namespace
}  // namespace pdlb::test
