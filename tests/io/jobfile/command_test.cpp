#include <fmt/ranges.h>

#include "io/jobfile/command_lines.hpp"
#include "io/jobfile/job_stream.hpp"
#include "job_folder.hpp"

namespace pdlb::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class Commands : public JobFolder {
protected:
    io::JobFile read(const std::string& text) { return io::read_job_file(folder.write("jobs.json", text), options); }
    io::FileCommand command_with(const std::string& keys) { return *read("[{" + keys + "}]").entries.at(0).command; }
    std::string refusal_of(const std::string& keys) { return refusal("[{" + keys + "}]"); }
    std::filesystem::path at(const std::string& name) const { return std::filesystem::canonical(folder.path()) / name; }

    io::JobFile read_lines(const std::string& text) {
        return io::read_command_file(folder.write("list", text), options);
    }
};

TEST_F(Commands, KeepEachParameterOneWordAsItWasTyped) {
    folder.write("cases.csv", "id,title\n1.10,a b; $(x)\n");
    options.settings = {{"day", "2024-01-05"}};
    const io::JobFile file = read(R"([{"table": "cases.csv", "sweep": {"n": [512]}, "env": {"B": "{n}", "A": 1.0},
        "command": ["./solve", "{n}", "{id}", "{title}", "{day}", 7, 0.50, "", "{{print $1}}", "{\"a\": {\"b\": {n}}}"]}])");
    EXPECT_EQ(file.entries[0].name, "solve-1-512");
    EXPECT_THAT(file.entries[0].command->spec.words,
                ElementsAre("./solve", "512", "1.10", "a b; $(x)", "2024-01-05", "7", "0.50", "", "{print $1}",
                            R"({"a": {"b": 512}})"));
    EXPECT_THAT(file.entries[0].command->spec.variables, ElementsAre(Pair("A", "1.0"), Pair("B", "512")));
}

TEST_F(Commands, StartTheirPathsAtTheirFolderAndTheirStreamsAtOut) {
    const std::string keys = R"("command": ["x"], "cwd": "work", "stdin": "i", "stdout": "log", "stderr": "./log",
                                "inputs": "a", "outputs": ["b"], "retries": 2, "route": "private")";
    const io::FileCommand command = command_with(keys);
    EXPECT_EQ(command.spec.folder, at("work"));
    EXPECT_THAT(command.inputs, ElementsAre(at("work/a"), at("work/i")));
    EXPECT_THAT(command.written_files(), ElementsAre(at("work/b"), at("work/log")));
    EXPECT_EQ(command.spec.retries, 2U);
    EXPECT_EQ(command.spec.route, Route::private_worker);
    options.out = folder / "out";
    EXPECT_THAT(command_with(keys).written_files(), ElementsAre(at("work/b"), at("out/log")));
}

TEST_F(Commands, MergeTheirVariablesWithThoseOfTheJobThatTheyUse) {
    const io::JobFile file = read(R"([{"name": "a", "command": ["x"], "env": {"A": 1, "B": 2}},
                                      {"use": "#a", "env": {"B": null, "C": 3}}])");
    EXPECT_THAT(file.entries[1].command->spec.variables, ElementsAre(Pair("A", "1"), Pair("C", "3")));
}

TEST_F(Commands, AreRefusedWithThePlaceAndTheFix) {
    EXPECT_THAT(refusal_of(R"("command": "ls -l")"), Mentions("jobs.json:1:14", "list of words", R"(["sh", "-c")"));
    EXPECT_THAT(refusal_of(R"("command": [])"), Mentions("needs a program"));
    EXPECT_THAT(refusal_of(R"("command": ["x", true])"), Mentions("text in quotes, or a number"));
    EXPECT_THAT(refusal_of(R"("command": ["x\u0000"])"), Mentions("NUL"));
    EXPECT_THAT(refusal_of(R"("command": ["awk", "{print}"])"), Mentions("doubled", "{{print $1}}"));
    EXPECT_THAT(refusal_of(R"("command": ["x"], "args": [1])"), Mentions(R"(in the list of "command")"));
    EXPECT_THAT(refusal_of(R"("command": ["x"], "source": "k.cl")"), Mentions("for a job of kernels"));
    EXPECT_THAT(refusal_of(R"("command": ["x"], "env": {"A=B": 1})"), Mentions("variable's name"));
    EXPECT_THAT(refusal_of(R"("command": ["x"], "route": "fast")"), Mentions("shared", "direct"));
    EXPECT_THAT(refusal_of(R"(LAUNCH, "retries": 1)"), Mentions(R"(for a job that has a "command")"));
    EXPECT_THAT(refusal(R"([{"name": "a", "command": ["x"]}, {"buffers": {"b": {"from": "a.b"}}}])"),
                Mentions("job 'a' is a command"));
}

TEST_F(Commands, FailAloneForAWrongValue) {
    folder.write("data/a", "");
    const io::JobFile file = read(R"([{"command": ["x"], "require": {"0": "no"}}, {"command": [""]},
        {"command": ["x"], "inputs": "data"}, {"command": ["x"], "retries": -1}, {"command": ["x"], "inputs": "gone"}])");
    EXPECT_THAT(file.entries[0].error, Mentions("no"));
    EXPECT_THAT(file.entries[1].error, Mentions("cannot be empty"));
    EXPECT_THAT(file.entries[2].error, Mentions("is a folder"));
    EXPECT_THAT(file.entries[3].error, Mentions("-1"));
    EXPECT_THAT(io::check_start(file.entries[4]), Mentions("cannot read its input", "gone"));
}

TEST_F(Commands, NeverWriteOverWhatIsRead) {
    folder.write("run.py", "");
    std::filesystem::create_symlink("run.py", folder / "link");
    EXPECT_THAT(refusal_of(R"("command": ["x"], "stdin": "a", "stdout": "a")"), Mentions("its own input"));
    EXPECT_THAT(refusal_of(R"("command": ["x"], "inputs": "a", "outputs": "a")"), Mentions(R"(only in "outputs")"));
    EXPECT_THAT(refusal_of(R"("command": ["./run.py"], "stderr": "link")"), Mentions("its own input"));
    EXPECT_THAT(refusal_of(R"("command": ["python3", "-u", "run.py"], "stdout": "link")"), Mentions("its own input"));
    EXPECT_THAT(refusal_of(R"("command": ["x"], "stdout": "jobs.json")"), Mentions("defines the jobs"));
    EXPECT_THAT(refusal_of(R"("command": ["x"], "sweep": {"n": [1, 2]}, "stdout": "a")"), Mentions("and so does job"));
    EXPECT_EQ(read(R"([{"command": ["x"], "sweep": {"n": [1, 2]}, "stdout": "/dev/null"}])").entries.size(), 2U);
    EXPECT_THAT(refusal(R"([{"command": ["x"], "inputs": "a"}, {"name": "w", "command": ["y"], "outputs": "a"}])"),
                Mentions(R"("after": "w")"));
    EXPECT_THAT(refusal(R"([{"name": "w", "command": ["y"], "stdout": "a"}, {"command": ["x"], "inputs": "a"}])"),
                Mentions(R"("after": "w")"));
    options.other_outputs = {folder / "link"};
    EXPECT_THAT(refusal_of(R"("command": ["./run.py"])"), Mentions("the run would write over"));
}

TEST_F(Commands, FollowTheJobsThatMakeTheirFiles) {
    const io::JobFile file = read(R"([
        {"name": "last", "command": ["x"], "stdin": "log", "after": "run"},
        {"name": "build", "command": ["cc"], "outputs": ["tool", "a.npy"], "stdout": "log"},
        {"name": "kernels", "buffers": {"a": {"file": "a.npy", "save": "b.npy"}}},
        {"name": "run", "command": ["./tool"], "inputs": "b.npy"}])");
    std::vector<std::string> order;
    order.reserve(file.entries.size());
    for (const io::JobEntry& entry : file.entries) order.push_back(fmt::format("{} {}", entry.name, entry.needs));
    EXPECT_THAT(order, ElementsAre("build []", "kernels [0]", "run [0, 1]", "last [2]"));
}

TEST_F(Commands, FollowThemBetweenLinesToo) {
    io::JobStream stream({}, folder.path());
    EXPECT_THAT(stream.add_line(1, R"({"command": ["x"], "stdout": "a", "stderr": "a"})").waits_for, IsEmpty());
    EXPECT_THAT(stream.add_line(2, R"({"command": ["y"], "stdin": "a"})").waits_for, ElementsAre(0));
    EXPECT_EQ(stream.file().entries[1].name, "y@2");
}

TEST_F(Commands, DifferByAllThatCanChangeTheirResults) {
    std::set<Digest> keys;
    for (const char* more : {"", R"(, "cwd": "a")", R"(, "env": {"A": 1})", R"(, "stdin": "a")", R"(, "stdout": "a")",
                             R"(, "stderr": "a")", R"(, "inputs": "a")", R"(, "outputs": "a")", R"(, "device": "cpu")"})
        EXPECT_TRUE(keys.insert(command_with(std::string(R"("command": ["x"])") + more).cache_key).second) << more;
    EXPECT_TRUE(keys.contains(command_with(R"("command": ["x"], "name": "n", "retries": 1, "timeout": 9)").cache_key));
}

TEST_F(Commands, ComeFromLinesAsPeopleSaveThem) {
    const io::JobFile file =
        read_lines("\xEF\xBB\xBF# all\r\n\r\n  echo {n} \r\n./a  b\tc\necho {n}\nA=/x ./a\n./a *\n");
    std::vector<std::string> jobs;
    jobs.reserve(file.entries.size());
    for (const io::JobEntry& entry : file.entries)
        jobs.push_back(fmt::format("{}: {}", entry.name, fmt::join(entry.command->spec.words, "|")));
    EXPECT_THAT(jobs,
                ElementsAre("echo {n}: /bin/sh|-c|echo {n}", "./a  b\tc: ./a|b|c", "echo {n} #2: /bin/sh|-c|echo {n}",
                            "A=/x ./a: /bin/sh|-c|A=/x ./a", "./a *: /bin/sh|-c|./a *"));
    EXPECT_NE(file.entries[0].command->cache_key, file.entries[2].command->cache_key);
    EXPECT_EQ(read_lines(folder.write("bare", "echo no first line\n").string()).entries[0].command->spec.words[0],
              "/bin/sh");
    EXPECT_THAT(error_from([&] { read_lines("a\nb \\\n c\n"); }), Mentions("list:2", "backslash"));
    EXPECT_THAT(error_from([&] { read_lines("a\rb\r"); }), Mentions("list:1", "carriage return"));
}

std::string programs_in(const std::string& line) {
    std::vector<std::string> names;
    for (const auto& program : io::CommandWords({"sh", "-c", line}).programs) names.push_back(program.name);
    return fmt::format("{}", fmt::join(std::span(names).subspan(1), "|"));
}

TEST(CommandWords, NameTheProgramsAndScriptsOfAShellLine) {
    EXPECT_EQ(programs_in("A=$B ./a x 2>&1 > log | 'b c' && \"$d\"; e # f; g"), "./a|b c|e");
    EXPECT_EQ(programs_in("env A=1 timeout 5 python3.11 -W ignore run.py x.py"), "env|timeout|python3.11|run.py");
    EXPECT_EQ(programs_in("python -c 'print(1)' x; bash -euo pipefail s.sh; sh -ec ./t"), "python|bash|s.sh|sh|./t");
    EXPECT_THAT(io::CommandWords({"sh", "-c", "a --k=k.cl -v in > out"}).arguments, ElementsAre("k.cl", "in"));
    EXPECT_EQ(programs_in("< in 2> log ./a"), "./a");
}

std::string redirections_in(const std::string& line) {
    std::string text;
    for (const auto& [mode, path] : io::CommandWords({"sh", "-c", line}).redirections)
        text += std::array{"<", ">", ">>"}.at(std::size_t(mode)) + path.string();
    return text;
}

TEST(CommandWords, NameTheFilesThatAShellOpens) {
    EXPECT_EQ(redirections_in("a<in>'o ut' 2>> log; b >| c 2>&1 <> d >1>2"), "<in>o ut>>log>c>>d>1>2");
    EXPECT_EQ(redirections_in("a '>' x \\< y > $OUT 2> /dev/stderr <&3 <<< text; diff <(b) c # > d"), "");
    EXPECT_EQ(redirections_in("a > b; (cd c && sh -c 'd < e') > f"), ">b<e<c/e>f>c/f");
}

}  // namespace
}  // namespace pdlb::test
