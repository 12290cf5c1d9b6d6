// Commands as processes.

#include <csignal>

#include "commands_fixture.hpp"
#include "support/host_limits.hpp"

namespace pdlb::worker {
namespace {

class Processes : public CommandsFixture {
protected:
    /// Of the process whose id is in this file.
    void expect_gone(const std::string& name) const {
        const std::string process = "/proc/" + folder.read(name).substr(0, folder.read(name).find('\n')) + "/exe";
        for (int tries = 0; tries < 2000 && std::filesystem::exists(process); ++tries) usleep(5000);
        EXPECT_FALSE(std::filesystem::exists(process));
    }

    const std::string stubborn_child = "(trap '' TERM; exec sleep 1000) & echo $! > draft; mv draft child; wait";
};

INSTANTIATE_TEST_SUITE_P(Device, Processes, testing::Values("cpu"));

TEST_P(Processes, GetTheirWordsVariablesAndStreams) {
    folder.write("in", "from stdin\n");
    runtime::Submission job = command({"sh", "-c", R"(cat; echo "$1 $WHO"; echo late >&2)", "sh", "a b; $HOME"});
    CommandSpec& spec = job.command->spec;
    spec.variables = {{"WHO", "me"}};
    spec.in = folder / "in";
    spec.out = spec.err = folder / "logs/both";
    const Ran ran = start(job);
    EXPECT_EQ(ran->status, Status::done);
    EXPECT_EQ(ran->command->route, Route::direct);
    EXPECT_EQ(folder.read("logs/both"), "from stdin\na b; $HOME me\nlate\n");
}

TEST_P(Processes, HaveAllTheirOutputCaptured) {
    const std::string out = start(shell("head -c 3000000 /dev/zero; (sleep 0.1; echo last) &")).out();
    EXPECT_TRUE(out == std::string(3000000, '\0') + "last\n") << out.size();
}

TEST_P(Processes, FailWithTheReason) {
    const Ran ran = start(shell("seq 1000 >&2; exit 3"));
    EXPECT_EQ(ran->command->exit_code, 3);
    EXPECT_THAT(ran->error, testing::AllOf(Mentions("status 3"), testing::EndsWith("999\n1000"),
                                           testing::Not(Mentions("\n500\n"))));
    EXPECT_EQ(start(shell("kill -TERM $$"))->command->exit_code, 128 + SIGTERM);
    folder.write("plain", "echo hello\n");
    EXPECT_THAT(start(command({"./absent"}))->error, Mentions("there is no program", "absent"));
    EXPECT_THAT(start(command({"./plain"}))->error, Mentions("chmod +x"));
    std::filesystem::permissions(folder / "plain", std::filesystem::perms::owner_all);
    EXPECT_THAT(start(command({"plain"}))->error, Mentions("write ./plain"));
    EXPECT_THAT(start(command({"./plain"}))->error, Mentions("#!/bin/sh"));
}

TEST_P(Processes, StartAgainOnlyAsOftenAsAllowed) {
    for (const unsigned retries : {0, 1, 5}) {
        runtime::Submission job = shell("echo >> tries; wc -l < tries; [ $(wc -l < tries) = 3 ]");
        job.command->spec.retries = retries;
        folder.write("tries", "");
        const Ran ran = start(job);
        EXPECT_EQ(ran.out(), std::to_string(std::min(retries + 1, 3U)) + "\n");
        EXPECT_EQ(ran->status, retries == 5 ? Status::done : Status::failed);
    }
}

TEST_P(Processes, EndAsAGroupAtATimeout) {
    EXPECT_EQ(start(shell(stubborn_child), 1)->status, Status::timeout);
    expect_gone("child");
}

TEST_P(Processes, EndAsAGroupAtAnAbort) {
    const Ran ran = start(shell(stubborn_child));
    wait_for_file("child");
    executor->abort();
    EXPECT_EQ(ran->status, Status::cancelled);
    expect_gone("child");
    EXPECT_EQ(start(shell("echo again")).out(), "again\n");
}

TEST_P(Processes, AreNotTakenToNeedTheMemoryOfTheirParent) {
    const std::vector<char> ballast(std::size_t{200} << 20U, 1);
    runtime::CommandJob job{{{"sleep", "0.1"}, folder.path()}};
    CommandProcess process(job, this_environment());
    for (bool has_ended = false; !has_ended;) {
        Poller poller;
        process.watch(poller);
        poller.wait();
        has_ended = process.step(poller);
    }
    EXPECT_LT(process.finish().peak_bytes, ballast.size() / 4);
}

TEST_P(Processes, NeverOutnumberTheCoresAndCanBeTakenBackWhileTheyWait) {
    std::vector<Ran> running;
    for (unsigned core = 0; core < usable_cores(); ++core) {
        running.push_back(
            start(shell("touch ready" + std::to_string(core) + "; while [ ! -e go ]; do sleep 0.01; done")));
        wait_for_file("ready" + std::to_string(core));
    }
    const Ran cancelled = start(shell("touch early"));
    const Ran last = start(shell("test -e go"));
    usleep(200000);
    EXPECT_EQ(executor->cancel({cancelled.handle, running[0].handle}), 1);
    folder.write("go", "");
    EXPECT_EQ(last->status, Status::done);
    EXPECT_FALSE(std::filesystem::exists(folder / "early"));
}

}  // namespace
}  // namespace pdlb::worker
