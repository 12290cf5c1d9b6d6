#include "frontend/run/run_folder.hpp"

namespace pdlb::test {
namespace {

namespace fs = std::filesystem;

class Overwriting : public RunFolder {
protected:
    Overwriting() {
        for (const auto& [name, contents] : inputs) folder.write(name, contents);
    }

    void expect_inputs_unchanged() const {
        for (const auto& [name, contents] : inputs) EXPECT_EQ(folder.read(name), contents) << name;
    }

    const std::string job =
        R"({"source": "main.cl", "table": "cases.csv", "kernel": "k", "global": "n", "args": ["a"], )"
        R"("buffers": {"a": {"type": "int", "file": "data.txt", "expect": {"file": "right.txt"}}}})";
    const std::map<std::string, std::string> inputs{
        {"main.cl", "#include \"inc/outer.h\"\nkernel void k(global int* a) { a[0] = N; }"},
        {"inc/outer.h", "#include \"inner.h\""},
        {"inc/inner.h", "#define N 2"},
        {"cases.csv", "n\n1\n"},
        {"data.txt", "1"},
        {"right.txt", "2"}};
};

TEST_F(Overwriting, NoReportOrOutputReplacesAnInputByAnyName) {
    for (const auto& [name, contents] : inputs) {
        SCOPED_TRACE(name);
        write_jobs(job);
        fs::create_symlink(name, folder / "soft");
        fs::create_hard_link(folder / name, folder / "hard");
        EXPECT_EQ(run({"--trace", "soft"}).status, 2);
        EXPECT_EQ(run({"--html", "hard"}).status, 2);
        write_jobs(job + R"(, {"buffers": {"b": {"type": "int", "shape": 1, "save": "hard"}}})");
        EXPECT_EQ(run().status, 2);
        fs::remove(folder / "soft");
        fs::remove(folder / "hard");
    }
    write_jobs(job);
    EXPECT_THAT(run({"--model", "right.txt", "--report", "right.txt"}).err, Mentions("right.txt is an input"));
    fs::create_symlink("data.txt", folder / "jobs.journal");
    EXPECT_EQ(run().status, 2);
    expect_inputs_unchanged();
}

TEST_F(Overwriting, NorTheModel) {
    write_jobs(R"({"buffers": {"b": {"type": "int", "shape": 1, "save": "right.txt"}}})");
    EXPECT_THAT(run({"--model", "right.txt"}).err, Mentions("right.txt is an input"));
    expect_inputs_unchanged();
}

TEST_F(Overwriting, NorTheInputOfAJobThatCannotRun) {
    write_jobs(
        R"({"name": "{bad}", "params": {"bad": "1 / 0"}, "buffers": {"a": {"type": "int", "file": "data.txt"}}})");
    EXPECT_EQ(run({"--report", "data.txt"}).status, 2);
    expect_inputs_unchanged();
}

TEST_F(Overwriting, NorOneThatALineOfStdinNames) {
    const std::string saves = R"({"buffers": {"b": {"type": "int", "shape": 1, "save": "NAME"}}})";
    std::string lines = job + "\n";
    for (const auto& [name, contents] : inputs) lines += std::string(saves).replace(saves.find("NAME"), 4, name) + "\n";
    folder.write("lines", lines);
    EXPECT_EQ(folder.shell("pdlb-run - < lines"), 1);
    EXPECT_THAT(folder.read("err"), Mentions("stdin:7", "an earlier line reads"));

    folder.write("lines", R"({"bufers": {"a": {"file": "data.txt"}}})");
    EXPECT_EQ(folder.shell("pdlb-run - --report data.txt < lines"), 1);
    folder.write("lines", job);
    EXPECT_EQ(folder.shell("pdlb-run - --report data.txt --html main.cl --trace inc/inner.h < lines"), 1);
    EXPECT_THAT(folder.read("err"), Mentions("main.cl is an input"));
    EXPECT_EQ(folder.shell("pdlb-run - --report lines < lines"), 2);
    EXPECT_EQ(folder.read("lines"), job);
    expect_inputs_unchanged();
}

}  // namespace
}  // namespace pdlb::test
