#include "kernel/analysis/analysis_json.hpp"
#include "kernel/features/analyzed.hpp"

namespace pdlb::test {
namespace {

using namespace kernel;

class FeaturesCommand : public testing::Test {
protected:
    FeaturesCommand() {
        scratch.write("my headers/real.h", "typedef TYPE real;");
        scratch.write("k.cl", "#include \"real.h\"\nkernel void one(real x) {}\nkernel void two(real x) {}");
    }

    int shell(const std::string& line) const { return scratch.shell(line); }

    Scratch scratch;
};

TEST_F(FeaturesCommand, TakesBuildOptionsAsWordsOrAsOneString) {
    for (const std::string options :
         {"-I 'my headers' '-DTYPE=unsigned short'", "\"-I 'my headers' -D TYPE=ushort\""}) {
        ASSERT_EQ(shell("pdlb-features k.cl --kernel two -- " + options), 0) << scratch.read("err");
        const ProgramAnalysis analysis = analysis_from_json(scratch.read("out"));
        ASSERT_EQ(analysis.kernels.size(), 1);
        EXPECT_EQ(analysis.kernels[0].signature.name, "two");
        EXPECT_EQ(analysis.kernels[0].signature.parameters.at(0).type, DataType{Scalar::u16});
    }
}

TEST_F(FeaturesCommand, JoinsFilesInOrder) {
    scratch.write("first.cl", "#define TYPE float");
    ASSERT_EQ(shell("pdlb-features first.cl k.cl -- -I 'my headers'"), 0) << scratch.read("err");
    EXPECT_EQ(analysis_from_json(scratch.read("out")).kernels.size(), 2);
}

TEST_F(FeaturesCommand, UsesItsOwnOpenCLHeaderWhereverItRuns) {
    scratch.write("opencl-c-base.h", "#error a stranger");
    EXPECT_EQ(shell("pdlb-features k.cl -- -I 'my headers' -DTYPE=uint"), 0) << scratch.read("err");
}

TEST_F(FeaturesCommand, ShowsTheCompilersTextWithTheUsersFileAndLine) {
    EXPECT_EQ(shell("pdlb-features k.cl -- -I 'my headers'"), 1);
    EXPECT_THAT(scratch.read("err"), Mentions("k.cl does not compile", "real.h:1:", "TYPE"));
    EXPECT_EQ(scratch.read("out"), "");
}

TEST_F(FeaturesCommand, AWrongCallExitsWithTwoAndSaysWhy) {
    EXPECT_EQ(shell("pdlb-features k.cl --kernel three -- -I 'my headers' -DTYPE=int"), 2);
    EXPECT_THAT(scratch.read("err"), Mentions("three", "one, two"));
    EXPECT_EQ(shell("pdlb-features absent.cl"), 2);
    EXPECT_THAT(scratch.read("err"), Mentions("absent.cl"));
    EXPECT_EQ(shell("pdlb-features"), 2);
    EXPECT_EQ(shell("pdlb-features k.cl -DTYPE=int"), 2);
    EXPECT_THAT(scratch.read("err"), Mentions("after --"));
}

TEST_F(FeaturesCommand, HasHelpAndAVersion) {
    EXPECT_EQ(shell("pdlb-features --help && pdlb-features --version"), 0);
    EXPECT_THAT(scratch.read("out"), testing::ContainsRegex("--kernel.*pdlb-features [0-9]+\\.[0-9]+"));
}

TEST_F(FeaturesCommand, ABusyBatchEndsWhenItsReaderGoes) {
    // Its input never ends, and `timeout` would exit with 124.
    shell("mkfifo in; { timeout 60 pdlb-features --batch <>in; echo $? >status; } | head -n 1");
    EXPECT_EQ(scratch.read("status"), "1\n");
}

TEST(FeaturesBatch, AProgramThatCrashesClangCostsOnlyItsOwnAnalysis) {
    const auto program = [](const std::string& code) { return assemble_program({.parts = {{"k.cl", code}}}); };
    const std::array owners{program("kernel void a() {}"), program("#pragma clang __debug crash"), program("wrong"),
                            program("kernel void d() {}")};
    const std::array programs{owners[0].get(), owners[1].get(), owners[2].get(), owners[3].get()};
    const auto results = Analyzer(Home{}).analyze(programs);
    EXPECT_NE(results[0]->find("a"), nullptr);
    EXPECT_THAT(results[1]->error, Mentions("ended without an answer"));
    EXPECT_THAT(results[2]->error, Mentions("k.cl:1:1: error"));
    EXPECT_NE(results[3]->find("d"), nullptr);
}

}  // namespace
}  // namespace pdlb::test
