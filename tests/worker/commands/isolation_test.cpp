// Programs stay apart.

#include <random>

#include "commands_fixture.hpp"

namespace pdlb::worker {
namespace {

using Isolation = CommandsFixture;

INSTANTIATE_TEST_SUITE_P(Device, Isolation, testing::Values("cpu", "gpu"));

TEST_P(Isolation, ATenthOfTwoHundredProgramsMisbehaveAndTheOthersAreRight) {
    // Nothing is to be compiled within a timeout.
    for (const char* behaviour : {"mix", "stray"}) start(sample(behaviour)).handle->wait();
    const std::array<std::string, 5> faults{"crash", "stray", "die-in-transfer", "hang", "spin"};
    std::mt19937 random(18);
    std::vector<std::string> behaviours(200, "mix");
    for (std::size_t index = 0; index < 20; ++index)
        behaviours[index] = faults.at(index < 16 ? index % 3 : 3 + index % 2);
    std::ranges::shuffle(behaviours, random);
    std::vector<std::pair<unsigned, Ran>> all;
    for (const std::string& behaviour : behaviours) {
        const unsigned number = random() % 100000;
        all.emplace_back(number, start(sample(behaviour, number), behaviour == "hang" || behaviour == "spin" ? 1 : 0));
    }
    for (std::size_t index = 0; index < all.size(); ++index) {
        const auto& [number, ran] = all[index];
        const bool is_well_behaved = behaviours[index] == "mix";
        EXPECT_EQ(ran->status == Status::done, is_well_behaved) << behaviours[index] << ": " << ran->error;
        EXPECT_EQ(ran.out(), is_well_behaved ? mixed(number) : "");
    }
}

TEST_P(Isolation, AnEndlessKernelSparesAProgramThatIsUnderWay) {
    const Ran other = start(sample("ready", 1));
    wait_for_file("ready1");
    for (const char* endless : {"spin", "crawl"}) EXPECT_EQ(start(sample(endless), 1.5)->status, Status::timeout);
    folder.write("go", "");
    EXPECT_EQ(other.out(), mixed(1)) << other->error;
}

TEST_P(Isolation, AStrayFailsACommandThatIgnoresIt) {
    const Ran ran = start(shell(PDLB_BINARY_DIR "/tests/sample_program stray 3; true"));
    EXPECT_EQ(ran->status, Status::failed);
    EXPECT_EQ(ran->command->exit_code, 0);
    EXPECT_THAT(ran->error, Mentions("kernel 'poke' writes outside argument 'a'", "<source>:3", "index 67"));
    EXPECT_EQ(ran.out(), "");
}

TEST_P(Isolation, AKernelWithNoGuardsCrashesAlone) {
    const Ran other = start(sample("ready", 1));
    wait_for_file("ready1");
    const Ran tame = start(sample("unguarded", 0));
    EXPECT_EQ(tame.out().substr(0, 4), "217 ");
    EXPECT_EQ(tame->command->route, Route::private_worker);
    EXPECT_THAT(start(sample("unguarded", 2000000000))->error, Mentions("its worker has died", "no guards"));
    folder.write("go", "");
    EXPECT_EQ(other.out(), mixed(1));
    executor->close();
    EXPECT_THAT(warnings, Mentions("runs without guards"));
}

TEST_P(Isolation, AMisalignedAccessSparesTheOthers) {
    const Ran other = start(sample("ready", 1));
    wait_for_file("ready1");
    start(sample("misalign", 1)).handle->wait();  // Whether it crashes depends on the processor.
    folder.write("go", "");
    EXPECT_EQ(other.out(), mixed(1)) << other->error;
}

TEST_P(Isolation, AProgramThatMovesKeepsTheHeadersThatItWasBuiltWith) {
    start(sample("mix")).handle->wait();  // So that the worker is not new.
    EXPECT_EQ(start(sample("header")).out(), "1 " + mixed(0));
}

TEST_P(Isolation, FreshMemoryHoldsNothingOfAnEarlierProgram) {
    for (int run = 0; run < 3; ++run) EXPECT_EQ(start(sample("snoop")).out(), "27500 " + mixed(0));
}

TEST_P(Isolation, ProgramsThatHoldMemoryAndWantMoreAllEnd) {
    open(std::size_t{50} << 20U);
    // Each takes 20 MiB twice. Only a family that has not been seen starts together.
    std::vector<Ran> all;
    for (const char* name : {"one", "two", "three"}) {
        std::filesystem::copy(PDLB_BINARY_DIR "/tests/sample_program", folder / name);
    }
    for (const std::string name : {"one", "two", "three"}) all.push_back(start(command({"./" + name, "grow", "20"})));
    for (const Ran& ran : all) EXPECT_EQ(ran.out(), "right\n" + mixed(20)) << ran->error;
    for (int run = 0; run < 3; ++run) EXPECT_EQ(start(sample("leak", 40))->status, Status::done);
    EXPECT_THAT(start(sample("grow", 30))->error, Mentions("more than one process may have", "--memory"));
}

TEST_P(Isolation, AWrongPointerOrAForkedChildEndsWithAReason) {
    EXPECT_THAT(start(sample("wrong-pointer"))->error, Mentions("cannot reach 4 bytes at 0x8"));
    const Ran forked = start(sample("fork", 2));
    EXPECT_EQ(forked.out(), "child 70 " + mixed(2));
    EXPECT_THAT(forked->error, Mentions("forked child"));
}

TEST_P(Isolation, TheDeathOfAWorkerOrTheServiceFailsOnlyWhatWasUnderWay) {
    const std::string service = "$(pgrep -P " + std::to_string(getpid()) + " -x pdlb-service)";
    for (const std::string& victims : {"$(pgrep -P " + service + ")", service}) {
        std::filesystem::remove(folder / "go");
        std::filesystem::remove(folder / "ready1");
        const Ran ran = start(shell(PDLB_BINARY_DIR "/tests/sample_program ready 1; true"));
        wait_for_file("ready1");
        ASSERT_EQ(folder.shell("kill -KILL " + victims), 0);
        folder.write("go", "");
        EXPECT_EQ(ran->status, Status::failed);
        EXPECT_THAT(ran->error, Mentions("lost", "died"));
        EXPECT_EQ(start(sample("mix", 2)).out(), mixed(2));
    }
}

}  // namespace
}  // namespace pdlb::worker
