// What a device's start costs: PoCL's compiles, and a GPU's opening. The CPU is real, and the GPU beside it invented.

#include <cstring>
#include <semaphore>

#include "common/scratch.hpp"
#include "runtime/admission.hpp"
#include "runtime/cold_programs.hpp"
#include "runtime/dispatcher.hpp"
#include "runtime/local_executor.hpp"

namespace pdlb::runtime {
namespace {

class Starts : public testing::Test {
protected:
    static constexpr std::size_t cpu = 0;
    static constexpr std::size_t gpu = 1;

    static schedule::Machine cpu_and_gpu() {
        schedule::Machine made{std::vector(2, LocalExecutor::list_devices().back()), 4};
        made.devices[gpu].id = "gpu0";
        made.devices[gpu].kind = DeviceKind::gpu;
        made.devices[gpu].platform = "Another";
        made.properties.gpu_opening_s = 1000;
        return made;
    }

    Submission filling(std::size_t local, int* last = nullptr) const {
        const Launch launch{"fill", {{64, 1, 1}, 1}, {{local, 1, 1}, 1}, {}, {BufferArgument{0}}};
        return {JobSpec{.name = "fill",
                        .program = program,
                        .buffers = {{"to", DataType{Scalar::i32}, 256, Filled{}, false, true}},
                        .steps = {launch},
                        .deliver = [last](Outputs outputs) { std::memcpy(last, outputs[0].last(4).data(), 4); }}};
    }

    /// Admits the jobs, which take these times.
    void prepare(const LocalJobs& jobs, double cpu_s, double gpu_s) {
        Admission(machine, home, predictor, nullptr).prepare(jobs, [](const LocalJobs&) {});
        for (const auto& job : jobs) {
            if (job->outcome.predicted.at(cpu)) job->outcome.predicted[cpu] = {.kernel_s = cpu_s};
            if (job->outcome.predicted.at(gpu)) job->outcome.predicted[gpu] = {.kernel_s = gpu_s};
        }
    }

    std::shared_ptr<LocalJob> reviewed(ColdPrograms& cold, Submission submission, double cpu_s, double gpu_s) {
        auto job = std::make_shared<LocalJob>(std::move(submission));
        prepare({job}, cpu_s, gpu_s);
        cold.review({job}, 0);
        return job;
    }

    bool may_go_to_cpu(const std::shared_ptr<LocalJob>& job) const { return task_for(*job, machine).runs_on(cpu); }

    const test::Scratch folder;
    const test::ScopedVariable own_home{"PDLB_HOME", folder.path().c_str()};
    const Home home = Home::from_environment();
    const schedule::Machine machine = cpu_and_gpu();
    predict::Predictor predictor{machine.devices, {.learn = false}};
    const std::shared_ptr<const ProgramSource> program = assemble_program(
        {.parts = {{"fill.cl", "kernel void fill(global int* to) { to[get_global_id(0)] = get_local_size(0); }"}}});
    std::counting_semaphore<> compiles{0};
    const std::function<void()> count_compile = [this] { compiles.release(); };
};

TEST_F(Starts, AJobGoesToPoclOnceItsLaunchesHaveBeenCompiledInTheBackground) {
    ColdPrograms cold(machine, home, count_compile);
    const auto job = reviewed(cold, filling(16), 0.01, 0.02);
    ASSERT_EQ(job->work->cold_on.size(), 1);
    compiles.acquire();
    EXPECT_TRUE(may_go_to_cpu(job));

    ColdPrograms next_run(machine, home, count_compile);
    EXPECT_TRUE(reviewed(next_run, filling(16), 0.01, 0.02)->work->cold_on.empty());
    EXPECT_EQ(reviewed(next_run, filling(32), 0.01, 0.02)->work->cold_on.size(), 1);
    compiles.acquire();
    EXPECT_THAT(
        device::precompiled_for(machine.devices[cpu], home, *job->work->program_on(cpu).source_for(job->work->job())),
        testing::SizeIs(2));

    LocalExecutor executor({.devices = {machine.devices[cpu].id}});
    int last = 0;
    EXPECT_EQ(executor.submit({filling(32, &last)}).front()->wait().status, Status::done);
    EXPECT_EQ(last, 32);
}

TEST_F(Starts, ACompileThatHasBegunOutlastsItsPool) {
    std::shared_ptr<const ProgramSource> source;
    {
        const auto job = std::make_shared<LocalJob>(filling(16));
        prepare({job}, 1, 1);
        source = job->work->program_on(cpu).source;
        device::LastingCompile(machine.devices[cpu], home, *source, {"16-1-1"}).release();
    }
    for (int tenths = 0; tenths < 1200 && device::precompiled_for(machine.devices[cpu], home, *source).empty();
         ++tenths)
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    EXPECT_THAT(device::precompiled_for(machine.devices[cpu], home, *source), testing::ElementsAre("16-1-1"));
}

TEST_F(Starts, AColdJobKeepsFromPoclUnlessItMustGoThereOrGainsMoreThanTheCompile) {
    ColdPrograms cold(machine, home, count_compile);
    cold.close();
    EXPECT_FALSE(may_go_to_cpu(reviewed(cold, filling(16), 0.01, 0.1)));
    EXPECT_TRUE(may_go_to_cpu(reviewed(cold, filling(16), 0.01, 10)));
    Submission named = filling(16);
    named.job.device = "cpu";
    EXPECT_TRUE(may_go_to_cpu(reviewed(cold, std::move(named), 0.01, 0.1)));
    const auto refused = reviewed(cold, filling(16), 0.01, 0.1);
    refused->work->refusals[gpu] = "it was lost";
    EXPECT_TRUE(may_go_to_cpu(refused));
}

TEST_F(Starts, AGpuOpensOnlyForMoreWorkThanItsOpeningAndClosingTake) {
    for (const auto& [cpu_s, is_needed] : {std::pair(1900.0, false), std::pair(2100.0, true)}) {
        Dispatcher dispatcher(machine, {}, nullptr);
        const LocalJobs jobs = dispatcher.submit({filling(16), filling(16)});
        prepare(jobs, cpu_s / 2, 1);
        dispatcher.accept(jobs);
        EXPECT_TRUE(dispatcher.wait_until_needed(cpu));
        dispatcher.cancel_all();
        dispatcher.close();
        EXPECT_EQ(dispatcher.wait_until_needed(gpu), is_needed);
    }
}

TEST_F(Starts, TheCpuTakesTheJobsOfAGpuThatStaysClosed) {
    Dispatcher dispatcher(machine, {}, nullptr);
    const LocalJobs jobs = dispatcher.submit({filling(16)});
    prepare(jobs, 1, 0.001);
    dispatcher.accept(jobs);
    EXPECT_EQ(dispatcher.wait_for_batch(cpu, 0).value().jobs, jobs);
}

TEST_F(Starts, AProcessThatNobodyWaitsForOpensItsGpuAtOnce) {
    Dispatcher dispatcher(machine, {.opens_gpus_at_once = true}, nullptr);
    dispatcher.close();
    EXPECT_TRUE(dispatcher.wait_until_needed(gpu));
}

TEST_F(Starts, AGpuOpensWhileAPoolWaitsForItsFirstJobs) {
    EXPECT_TRUE(Dispatcher(machine, {}, nullptr).wait_until_needed(gpu));
}

}  // namespace
}  // namespace pdlb::runtime
