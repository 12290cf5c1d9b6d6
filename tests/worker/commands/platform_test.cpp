// Programs on pdlb's OpenCL platform, and their routes.

#include "commands_fixture.hpp"
#include "support/home.hpp"

namespace pdlb::worker {
namespace {

class Platform : public CommandsFixture {
protected:
    void expect_checks_to_pass(const std::string& filter, Route quickest, Route taken) {
        runtime::Submission checks = command({PDLB_BINARY_DIR "/tests/opencl_checks", "--gtest_filter=" + filter});
        checks.command->spec.route = quickest;
        const Ran ran = start(checks);
        ASSERT_EQ(ran->status, Status::done) << ran->error << ran.out();
        EXPECT_THAT(ran.out(), Mentions("[       OK ]"));
        EXPECT_EQ(ran->command->route, taken);
    }
};

INSTANTIATE_TEST_SUITE_P(Device, Platform, testing::Values("cpu", "gpu"));

TEST_P(Platform, DoesWhatADriverDoes) {
    // PoCL's basic device, which is the CPU here, deadlocks on any user event, and the other in an out-of-order queue.
    if (GetParam() == std::string("gpu"))
        expect_checks_to_pass("-*OutOfOrder*:Barriers.*", Route::direct, Route::direct);
    expect_checks_to_pass("OpenCl.*", Route::shared, Route::shared);
    expect_checks_to_pass("GpuProgram.*", Route::shared, Route::shared);
    expect_checks_to_pass("Linking.*", Route::shared, Route::private_worker);
    expect_checks_to_pass("Barriers.*", Route::shared, Route::private_worker);
}

TEST_P(Platform, ReportsAProgramsKernelsAndPredictsItsNextRun) {
    const Ran first = start(sample("mix", 5));
    EXPECT_EQ(first.out(), mixed(5));
    EXPECT_EQ(first->command->route, Route::shared);
    ASSERT_EQ(first->timing.kernels.size(), 1);
    EXPECT_EQ(first->timing.kernels[0].kernel, "stir");
    EXPECT_EQ(first->timing.kernels[0].launches, 3);
    EXPECT_GT(first->timing.kernels[0].seconds, 0);
    EXPECT_THAT(first.job->sources, testing::ElementsAre(Mentions("kernel void stir")));
    EXPECT_THAT(first.job->files, testing::Contains(testing::EndsWith("sample_program")));
    EXPECT_GT(start(sample("mix", 6))->predicted.at(0)->lane_s(), 2e-6);  // One that is unseen has a microsecond.
}

TEST_P(Platform, GivesEachProgramWhatItsKernelsPrint) {
    std::vector<Ran> all;
    all.reserve(6);
    for (unsigned number = 0; number < 6; ++number) all.push_back(start(sample("say", number)));
    for (unsigned number = 0; number < 6; ++number)
        EXPECT_EQ(all[number].out(), "kernel " + std::to_string(number) + "\n" + mixed(number));
}

TEST_P(Platform, GuardsItsOwnBinariesAndKeepsForeignOnesPrivate) {
    ASSERT_EQ(start(sample("save"))->status, Status::done);
    const Ran own = start(sample("load", 3));
    EXPECT_EQ(own.out(), mixed(3));
    EXPECT_EQ(own->command->route, Route::shared);
    EXPECT_THAT(own.job->sources, testing::Contains(""));

    runtime::Submission on_driver = sample("load", 4);
    on_driver.command->spec.route = Route::direct;
    EXPECT_EQ(start(on_driver).out(), mixed(4));

    std::filesystem::remove_all(Home::from_environment().cache / "sources-of-binaries-1");
    const Ran foreign = start(sample("load", 5));
    EXPECT_EQ(foreign.out(), mixed(5));
    EXPECT_EQ(foreign->command->route, Route::private_worker);
}

TEST_P(Platform, GivesTheDriverToAProgramThatLinksWhatOnlyThatHas) {
    const Ran ran = start(shell("echo started >> starts; " PDLB_BINARY_DIR "/tests/svm_program"));
    ASSERT_EQ(ran->status, Status::done) << ran->error;
    EXPECT_EQ(ran->command->route, Route::direct);
    EXPECT_EQ(ran.out(), executor->devices()[0].name + "\n");
    EXPECT_EQ(folder.read("starts"), "started\n");
}

TEST_P(Platform, LearnsThatAProgramLooksUpWhatOnlyTheDriverHas) {
    std::filesystem::copy(PDLB_BINARY_DIR "/tests/sample_program", folder / "own");
    EXPECT_THAT(start(command({"./own", "svm", "1"}))->error, Mentions("clSVMAlloc", "direct route"));
    const Ran again = start(command({"./own", "svm", "2"}));
    EXPECT_EQ(again.out(), mixed(2));
    EXPECT_EQ(again->command->route, Route::direct);
    std::filesystem::last_write_time(folder / "own", std::filesystem::file_time_type::clock::now());
    EXPECT_EQ(start(command({"./own", "mix", "2"}))->command->route, Route::shared) << "it has been built anew";
}

}  // namespace
}  // namespace pdlb::worker
