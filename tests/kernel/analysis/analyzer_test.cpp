#include <csignal>

#include "common/scratch.hpp"
#include "kernel/analysis/analysis_json.hpp"

namespace pdlb::test {
namespace {

using namespace kernel;
using namespace std::chrono_literals;

/// Puts a script in the place of pdlb-features. For each program it finds one kernel, named by the program's word,
/// but it dies on "crash" and sleeps on "hang".
class AnalyzerTest : public testing::Test {
protected:
    void install(const std::string& greeting = batch_greeting()) {
        std::string answer = analysis_to_json({{KernelAnalysis{{"NAME"}}}}, JsonLayout::one_line);
        answer.replace(answer.find("NAME"), 4, "'$word'");
        scratch.write("helper", "#!/bin/sh\necho >>\"$0.runs\"\necho '" + greeting + R"('
            for word in $(sed -n 's/^word //p'); do
                [ $word = crash ] && echo 'out of luck' >&2 && kill -KILL $$
                [ $word = hang ] && exec sleep 600
                echo ')" + answer + "'\ndone\n");
        std::filesystem::permissions(scratch / "helper", std::filesystem::perms::owner_all);
    }

    /// Each program's kernel, or else its error.
    static std::vector<std::string> outcomes(Analyzer&& analyzer, const std::vector<std::string>& words) {
        std::vector<std::shared_ptr<const ProgramSource>> owners;
        std::vector<const ProgramSource*> programs;
        programs.reserve(words.size());
        for (const std::string& word : words) {
            programs.push_back(owners.emplace_back(assemble_program({.parts = {{"k.cl", "word " + word}}})).get());
        }
        std::vector<std::string> found;
        for (const auto& analysis : analyzer.analyze(programs)) {
            found.push_back(analysis->kernels.empty() ? analysis->error : analysis->kernels[0].signature.name);
        }
        return found;
    }

    std::size_t runs() const { return scratch.read("helper.runs").size(); }

    Scratch scratch;
    Home home{scratch / "cache"};
    ScopedVariable helper{"PDLB_FEATURES", scratch / "helper"};
};

TEST_F(AnalyzerTest, ABatchSharesOneRunAndTheDiskSavesTheNext) {
    install();
    EXPECT_THAT(outcomes(Analyzer(home), {"a", "b", "a"}), testing::ElementsAre("a", "b", "a"));
    EXPECT_THAT(outcomes(Analyzer(home), {"b", "a"}), testing::ElementsAre("b", "a"));
    EXPECT_EQ(runs(), 1);
}

TEST_F(AnalyzerTest, ACrashCostsOnlyItsOwnProgramAndIsNotStored) {
    install();
    EXPECT_THAT(outcomes(Analyzer(home), {"a", "crash", "b"}), testing::ElementsAre("a", Mentions("out of luck"), "b"));
    EXPECT_EQ(runs(), 2);
    outcomes(Analyzer(home), {"a", "crash", "b"});
    EXPECT_EQ(runs(), 3);
}

TEST_F(AnalyzerTest, AHangCostsOnlyItsOwnProgram) {
    install();
    EXPECT_THAT(outcomes(Analyzer(home, 2s), {"a", "hang", "b"}),
                testing::ElementsAre("a", Mentions("no answer"), "b"));
}

TEST_F(AnalyzerTest, AMissingHelperIsAnErrorWithAFixThatThenWorks) {
    EXPECT_THAT(outcomes(Analyzer(home), {"a", "b"}), testing::Each(Mentions("cannot start", "PDLB_FEATURES")));
    install();
    EXPECT_THAT(outcomes(Analyzer(home), {"a"}), testing::ElementsAre("a"));
}

TEST_F(AnalyzerTest, AHelperOfAnotherReleaseIsTriedOnce) {
    install("pdlb-features batch 0");
    EXPECT_THAT(outcomes(Analyzer(home), {"a", "b"}), testing::Each(Mentions("another release")));
    EXPECT_EQ(runs(), 1);
}

TEST_F(AnalyzerTest, WorksInAProcessThatIgnoresItsChildren) {
    install();
    const auto earlier = std::signal(SIGCHLD, SIG_IGN);
    const auto found = outcomes(Analyzer(home), {"crash", "a"});
    std::signal(SIGCHLD, earlier);
    EXPECT_THAT(found, testing::ElementsAre(Mentions("ended"), "a"));
}

TEST_F(AnalyzerTest, AHelperThatReadsNothingRaisesNoSignalHere) {
    const ScopedVariable quitter("PDLB_FEATURES", "true");
    EXPECT_THAT(outcomes(Analyzer(home), {std::string(1U << 20U, 'a')}), testing::ElementsAre(Mentions("ended")));
}

}  // namespace
}  // namespace pdlb::test
