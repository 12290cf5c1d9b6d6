#include "predict/predictor.hpp"

#include <future>

#include "common/scratch.hpp"
#include "predict/device_history.hpp"
#include "predict/model.hpp"

namespace pdlb::predict {
namespace {

using namespace test;
using Basis = Estimate::Basis;

const DeviceInfo some_cpu{.id = "cpu0", .name = "some CPU", .compute_units = 8, .shares_host_memory = true};
const DeviceInfo some_gpu{
    .id = "gpu0", .kind = DeviceKind::gpu, .platform = "NVIDIA CUDA", .compute_units = 100, .clock_mhz = 1500};

/// One launch over `items` floats, which are read and written.
JobWork sweep_of(double items, double operations, const std::string& kernel = "sweep") {
    kernel::LaunchWork launch{.work_items = items, .group_size = 64, .float_ops = operations};
    launch.operations = launch.busiest_operations = operations;
    launch.loop_share = operations > 10 ? 1 : 0;
    launch.footprint_bytes = 4 * items;
    return {{{kernel, 1, true, {}, launch}},
            {.buffers = 1, .memory = 4 * items, .borrowed_in = 4 * items, .borrowed_out = 4 * items}};
}

class Learning : public testing::Test {
protected:
    Predictor open() {
        const auto warn = [this](const std::string& text) { warnings.push_back(text); };
        return {{some_cpu, some_gpu}, {.home = {.state = home / "state"}, .warn = warn}};
    }

    static Estimate estimate(Predictor& predictor, const JobWork& job, std::size_t device = 0) {
        return predictor.estimate(*predictor.forecast(job, std::uint64_t(job.data.memory)), device);
    }
    static double modelled_s(const JobWork& job) {
        Predictor untaught({some_cpu}, {});
        return estimate(untaught, job).kernel_s;
    }
    /// The job's kernel takes `factor` times as long on the CPU as the model has it.
    static void observe(Predictor& predictor, const JobWork& job, double factor, bool contended = false) {
        const double seconds = factor * modelled_s(job);
        const Timing timing{.upload_s = 1e-5,
                            .steps_s = seconds + 1e-4,
                            .kernels = {{job.kernels[0].name, 1, seconds}},
                            .contended = contended};
        predictor.observe(*predictor.forecast(job, std::uint64_t(job.data.memory)), 0, timing);
    }
    static double factor_for(Predictor& predictor, const JobWork& job) {
        return estimate(predictor, job).kernel_s / modelled_s(job);
    }

    const Scratch home;
    std::vector<std::string> warnings;
};

TEST_F(Learning, TheModelGivesArithmeticToTheGpuAndAMerePassOverDataToTheCpu) {
    DeviceInfo reference_cpu = some_cpu;  // There, such a pass measures 0.9 ms, and 3.2 ms on the GPU.
    reference_cpu.compute_units = 16;
    Predictor predictor({reference_cpu, some_gpu}, {});
    const JobWork heavy = sweep_of(1e7, 5000);
    const JobWork light = sweep_of(1e7, 2);
    EXPECT_LT(10 * estimate(predictor, heavy, 1).total_s(), estimate(predictor, heavy, 0).total_s());
    EXPECT_LT(estimate(predictor, light, 0).total_s(), estimate(predictor, light, 1).total_s());
    EXPECT_EQ(estimate(predictor, light).basis, Basis::model);
}

TEST_F(Learning, TheRunsThatTheFirstReleaseStoredServeTheShippedModel) {
    std::filesystem::create_directories(home / "state");
    std::filesystem::copy(PDLB_SOURCE_DIR "/tests/system/compatibility/stored/d828e1a/model/history-1.sqlite",
                          home / "state");
    const DeviceInfo its_cpu{.name = "basic-skylake-avx512-Intel(R) Xeon(R) Processor @ 2.00GHz",
                             .platform = "Portable Computing Language",
                             .driver = "3.1+debian",
                             .compute_units = 1,
                             .shares_host_memory = true};
    History history(home / "state", [](const std::string& text) { ADD_FAILURE() << text; });
    const DeviceHistory past(history, its_cpu, Model::embedded());
    RunLog programs = past.load(LogKey::programs);
    ASSERT_EQ(programs.runs().size(), 1);
    EXPECT_TRUE(programs.take_new().empty());
    const std::uint64_t program = programs.runs().front().job;
    ASSERT_EQ(past.load(program).runs().size(), 1);
    EXPECT_EQ(past.load(~program).runs().size(), 1);

    ASSERT_TRUE(history.save({{{past.key(), program}, {{.job = 7}}}}));
    EXPECT_EQ(past.load(program).runs().size(), 2);
    EXPECT_TRUE(DeviceHistory(history, some_cpu, Model::embedded()).load(program).runs().empty());
}

TEST_F(Learning, AJobThatHasRunKeepsItsMeasuredTimeWhenItIsModelledOtherwise) {
    const JobWork job = sweep_of(1e7, 100);
    {
        Predictor earlier = open();
        for (int run = 0; run < 3; ++run) observe(earlier, job, 3);
    }
    const JobWork remodelled = sweep_of(1e7, 1000);
    ASSERT_GT(modelled_s(remodelled), 2 * modelled_s(job));
    Predictor later = open();
    EXPECT_NEAR(estimate(later, remodelled).kernel_s / modelled_s(job), 3, 0.1);
}

TEST_F(Learning, TimeGrowsWithTheWorkFarBeyondTheTrainingSizes) {
    EXPECT_NEAR(modelled_s(sweep_of(1e11, 5000)) / modelled_s(sweep_of(1e9, 5000)), 100, 10);
}

TEST_F(Learning, OneRunCorrectsOtherSizesOfItsProgramOnItsDeviceAtOnce) {
    Predictor predictor = open();
    observe(predictor, sweep_of(1e6, 5000), 8);
    EXPECT_NEAR(factor_for(predictor, sweep_of(4e6, 5000)), 8, 1);
    EXPECT_EQ(estimate(predictor, sweep_of(4e6, 5000), 0).basis, Basis::history);
    EXPECT_EQ(estimate(predictor, sweep_of(4e6, 5000), 1).basis, Basis::model);
}

TEST_F(Learning, AForecastThatWasMadeEarlierFollowsWhatIsLearned) {
    Predictor predictor = open();
    const auto forecast = predictor.forecast(sweep_of(4e6, 5000), 1);
    const double before_s = predictor.estimate(*forecast, 0).kernel_s;
    observe(predictor, sweep_of(1e6, 5000), 8);
    EXPECT_GT(predictor.estimate(*forecast, 0).kernel_s, 4 * before_s);
}

TEST_F(Learning, OneOutlierDoesNotSpoilAProgramsHistory) {
    Predictor predictor = open();
    for (const double items : {1e6, 2e6, 8e6}) observe(predictor, sweep_of(items, 5000), 2);
    observe(predictor, sweep_of(4e6, 5000), 100);
    observe(predictor, sweep_of(2e6, 5000), 100);
    EXPECT_NEAR(factor_for(predictor, sweep_of(4e6, 5000)), 2, 0.4);
    EXPECT_NEAR(factor_for(predictor, sweep_of(2e6, 5000)), 2, 0.4);
}

TEST_F(Learning, ACompileAtTheFirstLaunchIsNotLearned) {
    Predictor predictor = open();
    const JobWork job = sweep_of(1e4, 100);
    const double before_s = estimate(predictor, job).total_s();
    const Timing timing{.upload_s = 1e-5, .steps_s = 0.5, .kernels = {{"sweep", 1, before_s}}, .first_launch = true};
    predictor.observe(*predictor.forecast(job, 1), 0, timing);
    EXPECT_LT(estimate(predictor, job).total_s(), 3 * before_s);
}

TEST_F(Learning, ARunBesideOthersCorrectsOnlyWhatTheyCannotExplain) {
    Predictor predictor = open();
    observe(predictor, sweep_of(1e6, 5000, "crowded"), 1.7, true);
    EXPECT_NEAR(factor_for(predictor, sweep_of(1e6, 5000, "crowded")), 1, 0.05);
    observe(predictor, sweep_of(1e6, 5000, "slow"), 40, true);
    EXPECT_GT(factor_for(predictor, sweep_of(1e6, 5000, "slow")), 15);
}

TEST_F(Learning, SeveralProgramsTogetherScaleTheDeviceForAnUnseenOne) {
    Predictor predictor = open();
    for (int program = 0; program < 8; ++program) observe(predictor, sweep_of(1e6, 5000, std::to_string(program)), 3);
    EXPECT_NEAR(factor_for(predictor, sweep_of(1e6, 5000, "unseen")), 3, 0.4);
    EXPECT_EQ(estimate(predictor, sweep_of(1e6, 5000, "unseen")).basis, Basis::calibrated);
}

TEST_F(Learning, RunsThatShareAHomeAllKeepWhatTheyLearned) {
    std::vector<std::future<void>> runs(4);
    for (std::size_t run = 0; run < runs.size(); ++run) {
        runs[run] = std::async(std::launch::async, [this, run] {
            Predictor predictor = open();
            observe(predictor, sweep_of(1e6, 5000, std::to_string(run)), double(run + 2));
        });
    }
    for (auto& run : runs) run.get();
    Predictor later = open();
    for (std::size_t run = 0; run < runs.size(); ++run) {
        EXPECT_NEAR(factor_for(later, sweep_of(1e6, 5000, std::to_string(run))), double(run + 2), 0.2);
    }
    EXPECT_THAT(warnings, testing::IsEmpty());
}

TEST_F(Learning, ADamagedHistoryIsReplacedWithOneWarning) {
    home.write("state/history-1.sqlite", std::string(5000, 'x'));
    {
        Predictor predictor = open();
        observe(predictor, sweep_of(1e6, 5000), 4);
    }
    Predictor later = open();
    EXPECT_NEAR(factor_for(later, sweep_of(1e6, 5000)), 4, 0.2);
    EXPECT_THAT(warnings, testing::ElementsAre(Mentions("damaged")));
}

TEST_F(Learning, AHomeThatCannotBeWrittenStillLearnsWithinTheRun) {
    home.write("state", "a file where the folder should be");
    {
        Predictor predictor = open();
        observe(predictor, sweep_of(1e6, 5000), 4);
        EXPECT_NEAR(factor_for(predictor, sweep_of(1e6, 5000)), 4, 0.2);
    }
    EXPECT_THAT(warnings, testing::ElementsAre(Mentions("PDLB_HOME")));
}

TEST(Transfers, FollowTheLinkAndTheCoresThatFeedIt) {
    const auto seconds = [](const JobData& data, const MachineProperties& machine, unsigned cores, bool on_gpu = true) {
        Predictor predictor({on_gpu ? some_gpu : some_cpu}, {.machine = machine, .cores = cores});
        return predictor.estimate(*predictor.forecast(JobWork{.data = data}, 1), 0).host_s;
    };
    const MachineProperties fast{.link_bytes_per_s = 40e9, .threads_to_fill_link = 8, .staging_efficiency = 0.5};
    const MachineProperties slow{.link_bytes_per_s = 2e9, .threads_to_fill_link = 0.4, .staging_efficiency = 0.5};
    const JobData both_ways{.borrowed_in = 3e9, .borrowed_out = 1e9};
    EXPECT_NEAR(seconds(both_ways, fast, 32), 0.1, 1e-3);
    EXPECT_NEAR(seconds(both_ways, fast, 4), 0.4, 1e-3);
    EXPECT_NEAR(seconds(both_ways, slow, 32), 2, 1e-3);
    EXPECT_NEAR(seconds({.loaded = 4e9}, slow, 32), 2, 1e-3);
    EXPECT_NEAR(seconds({.delivered = 4e9}, slow, 32) - seconds({.delivered = 4e9}, fast, 32), 1.9, 1e-3);
    EXPECT_EQ(seconds(both_ways, slow, 32, false), seconds(both_ways, fast, 32, false));
}

TEST(ModelFile, OpensWholeOrIsRefusedWithTheReason) {
    const Scratch folder;
    const std::string bytes(Model::embedded().bytes());
    const auto error_for = [&](const std::string& contents) {
        return error_from([&] { Model::from_file(folder.write("m.model", contents)); });
    };
    EXPECT_EQ(Model::from_file(folder.write("m.model", bytes)).checksum(), Model::embedded().checksum());
    EXPECT_THAT(error_for("{}"), Mentions("m.model", "not a pdlb model", "pdlb-train fit"));
    EXPECT_THAT(error_for(bytes.substr(0, bytes.size() / 2)), Mentions("damaged"));
    EXPECT_THAT(error_for(std::string(bytes).replace(5000, 4, "oops")), Mentions("damaged"));
    EXPECT_THAT(error_for(std::string(bytes).replace(8, 1, "\x07")), Mentions("format 7"));
}

}  // namespace
}  // namespace pdlb::predict
