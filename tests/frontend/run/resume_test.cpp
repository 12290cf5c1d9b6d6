#include <csignal>
#include <random>

#include "frontend/run/run_folder.hpp"
#include "support/clock.hpp"

namespace pdlb::test {
namespace {

namespace fs = std::filesystem;

class Resume : public RunFolder {
protected:
    /// The jobs that --resume runs.
    std::string rerun(Arguments arguments = {}) {
        arguments.emplace_back("--resume");
        return run(arguments).all_but("resumed");
    }

    /// The saved arrays, by name.
    std::map<std::string, std::string> outputs() const {
        std::map<std::string, std::string> files;
        if (!exists("out")) return files;
        for (const auto& entry : fs::directory_iterator(folder / "out")) {
            if (entry.path().extension() == ".npy") files[entry.path().filename()] = folder.read(entry.path());
        }
        return files;
    }

    const std::string load =
        R"({ADD, "name": "load", "buffers": {"a": {"type": "int", "file": "in.txt", "save": "load.npy"}}})";
    const std::string pass = R"({ADD, "name": "pass", "buffers": {"a": {"from": "load.a"}}})";
    const std::string last =
        R"({ADD, "name": "last", "params": {"v": "w"}, "buffers": {"a": {"from": "pass.a", "save": "last.txt", "report": true}}})";
    const std::string apart =
        R"({ADD, "name": "apart", "buffers": {"a": {"type": "int", "shape": 2, "save": "apart.bin"}}})";

    void run_pipeline() {
        folder.write("in.txt", "1 2");
        write_jobs(load + "," + pass + "," + last + "," + apart);
        ASSERT_EQ(run({"--set", "w=1"}).all_but("done"), "");
    }
};

TEST_F(Resume, KnowsJobsByContentAndCarriesTheirValues) {
    run_pipeline();
    write_jobs(apart + "," + last + "," + pass + "," + load);
    folder.write("in.txt", "1 2");
    folder.write("last.txt", folder.read("last.txt"));
    const RunResult result = run({"--set", "w=1", "--resume"});
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.all_but("resumed"), "");
    EXPECT_EQ(result.job("last")["values"].dump(), R"({"a":[4,5]})");
    EXPECT_EQ(result.job("last")["params"]["w"], 1);
    EXPECT_THAT(result.job("last")["device"].get<std::string>(), Mentions("cpu"));
}

TEST_F(Resume, TuningIsNoPartOfAJobsIdentity) {
    run_pipeline();
    EXPECT_EQ(rerun({"--set", "w=1", "--tune", "off"}), "");
    write_jobs(R"({"tune": false, )" + load.substr(1) + "," + pass + "," + last + "," + apart);
    EXPECT_EQ(rerun({"--set", "w=1"}), "");
}

TEST_F(Resume, AChangedInputRerunsItsJobAndAllThatNeedIt) {
    run_pipeline();
    const auto written = fs::last_write_time(folder / "in.txt");
    fs::last_write_time(folder.write("in.txt", "7 8"), written);
    EXPECT_EQ(rerun({"--set", "w=1"}), "load done, pass done, last done");
    EXPECT_EQ(folder.read("last.txt"), "10\n11\n");
}

TEST_F(Resume, AJobIsNotDoneIfWhatItNeedsWasRunAgainWithoutIt) {
    run_pipeline();
    folder.write("in.txt", "7 8");
    write_jobs(load);
    EXPECT_EQ(rerun(), "load done");
    write_jobs(load + "," + pass + "," + last);
    EXPECT_EQ(rerun({"--set", "w=1"}), "pass done, last done");
    EXPECT_EQ(folder.read("last.txt"), "10\n11\n");
}

TEST_F(Resume, AChangedJobGetsItsBuffersFromFilesOrFromARerun) {
    run_pipeline();
    EXPECT_EQ(rerun({"--set", "w=100"}), "pass done, last done");
    EXPECT_EQ(folder.read("last.txt"), "103\n104\n");
    EXPECT_EQ(rerun({"--set", "w=1"}), "pass done, last done");
    EXPECT_EQ(folder.read("last.txt"), "4\n5\n");
}

TEST_F(Resume, AMissingShortenedOrAlteredOutputRerunsOnlyItsJob) {
    run_pipeline();
    fs::remove(folder / "load.npy");
    fs::resize_file(folder / "apart.bin", 4);
    EXPECT_EQ(rerun({"--set", "w=1"}), "load done, apart done");
    folder.write("apart.bin", "12345678");
    EXPECT_EQ(rerun({"--set", "w=1"}), "apart done");
}

TEST_F(Resume, AnEditedHeaderIsNeverServedStale) {
    write_jobs(R"({"name": "k", "code": "#include \"n.h\"\nkernel void k(global int* a) { a[0] = N; }", "kernel": "k",
                   "global": 1, "args": ["a"], "buffers": {"a": {"type": "int", "shape": 1, "save": "a.txt"}}})");
    for (const std::string number : {"1", "2"}) {
        folder.write("n.h", "#define N " + number);
        EXPECT_EQ(rerun(), "k done");
        EXPECT_EQ(folder.read("a.txt"), number + "\n");
    }
}

TEST_F(Resume, ARunWithoutItDoesNotForgetEarlierProgress) {
    write_jobs(R"({ADD, "name": "a-{v}", "sweep": {"v": [1, 2, 3]}, "buffers": {"a": {"type": "int", "shape": 2}}})");
    EXPECT_EQ(run().all_but("done"), "");
    EXPECT_EQ(run({"--set", "v=2"}).all_but("done"), "");
    EXPECT_EQ(rerun(), "");
}

TEST_F(Resume, OnlyAsManyEqualJobsAreDoneAsWereRun) {
    write_jobs(R"({ADD, "name": "a-{i}", "sweep": {"i": {"to": "n"}}, "buffers": {"a": {"type": "int", "shape": 2}}})");
    EXPECT_EQ(rerun({"--set", "n=2"}), "a-0 done, a-1 done");
    EXPECT_EQ(rerun({"--set", "n=3"}), "a-2 done");
}

TEST_F(Resume, EndsWithTheSameBytesWheneverTheRunIsKilled) {
    write_jobs(R"({ADD, "name": "a-{v}", "sweep": {"v": {"to": 10}}, "buffers": {"a": {"type": "int", "shape": 16384,
                    "random": {"seed": "v", "max": 1000}, "save": "a-{v}.npy"}}},
                  {ADD, "name": "b-{v}", "sweep": {"v": {"to": 10}}, "buffers": {"a": {"from": "a-{v}.a"}}},
                  {ADD, "name": "c-{v}", "sweep": {"v": {"to": 10}}, "params": {"w": "(v + 1) % 10"},
                   "buffers": {"a": {"from": "b-{v}.a", "save": "c-{v}.npy"}, "b": {"from": "b-{w}.a", "save": "d-{v}.npy"}}})");
    const Arguments arguments{"--out", "out", "--resume", "--devices", "cpu0"};
    ASSERT_EQ(run(arguments).status, 0);
    fs::remove_all(folder / "out");
    Stopwatch watch;
    ASSERT_EQ(run(arguments).status, 0);
    const double whole_run_s = watch.lap();
    const auto undisturbed = outputs();
    ASSERT_EQ(undisturbed.size(), 30U);

    std::mt19937 random(1);
    for (int moment = 0; moment < 50; ++moment) {
        SCOPED_TRACE(moment);
        // Starting up takes most of a run, so most moments are measured in outputs and not in seconds.
        const double at_s = now_s() + (moment % 5 == 0 ? whole_run_s * double(random() % 100) / 100 : 0);
        const auto at_files = moment % 5 == 0 ? 0 : std::ptrdiff_t(random() % 30 + 1);
        fs::remove_all(folder / "out");
        fs::create_directory(folder / "out");
        const pid_t process = start(arguments);
        eventually(
            [&] { return now_s() >= at_s && std::distance(fs::directory_iterator(folder / "out"), {}) >= at_files; });
        const pid_t worker = child_of(process);
        const bool only_worker = moment % 4 == 0 && worker > 0;
        kill(only_worker ? worker : process, moment % 4 == 1 ? SIGTERM : SIGKILL);
        const int status = finish(process).status;
        EXPECT_TRUE(eventually([&] { return worker == 0 || !is_running(worker); }));
        for (const auto& [name, bytes] : outputs()) ASSERT_TRUE(bytes == undisturbed.at(name)) << name;
        ASSERT_EQ(only_worker ? status : run(arguments).status, 0);
        ASSERT_TRUE(outputs() == undisturbed);
    }
}

}  // namespace
}  // namespace pdlb::test
