#include <cmath>

#include "common/arrays.hpp"
#include "io/formats/npy.hpp"
#include "io/jobfile/job_folder.hpp"

namespace pdlb::io {
namespace {

using test::Mentions;
using testing::ElementsAre;

class Buffers : public test::JobFolder {
protected:
    PreparedJob job_of(const std::string& buffers) { return job_with(R"("buffers": {)" + buffers + "}"); }

    /// Hands the job `result` for each of its buffers.
    static std::string deliver(const PreparedJob& job, const std::vector<float>& result) {
        const std::vector outputs(job.spec.buffers.size(), std::as_bytes(std::span(result)));
        return job.error.empty() ? test::error_from([&] { job.spec.deliver(outputs); }) : job.error;
    }

    const std::string accepted = "nothing was thrown";
};

TEST_F(Buffers, ListedValuesGiveTheirShapeAndMayBeExpressions) {
    const PreparedJob job = job_of(R"("a": {"type": "int3", "values": [[1, 2, 3], [4, 5, "a.size * 3"]]})");
    EXPECT_EQ(job.layouts.at(0), (ArrayLayout{{Scalar::i32, 3}, {2}}));
    const Source& source = *std::get<std::shared_ptr<const Source>>(job.spec.buffers[0].contents);
    EXPECT_THAT(test::elements_from<int>(source, 8), ElementsAre(1, 2, 3, 0, 4, 5, 6, 0));
}

TEST_F(Buffers, AFillIsOneElement) {
    const PreparedJob job =
        job_of(R"("a": {"type": "int2", "shape": 4, "fill": [1, 2]}, "b": {"type": "int2", "shape": 4, "fill": 7})");
    EXPECT_THAT(test::elements_in<int>(std::get<Filled>(job.spec.buffers.at(0).contents).pattern), ElementsAre(1, 2));
    EXPECT_THAT(test::elements_in<int>(std::get<Filled>(job.spec.buffers.at(1).contents).pattern), ElementsAre(7, 7));
}

TEST_F(Buffers, AValueThatDoesNotFitItsTypeFailsTheJob) {
    EXPECT_THAT(job_of(R"("a": {"type": "uchar", "values": [1, 256]})").error,
                Mentions("jobs.json:1:", "256", "uchar"));
    EXPECT_THAT(job_of(R"("a": {"type": "int", "shape": 1, "fill": 0.5})").error, Mentions("0.5", "int"));
    EXPECT_THAT(job_of(R"("a": {"type": "int", "shape": 3, "values": [1, 2]})").error, Mentions("[2]", "[3]"));
    EXPECT_THAT(job_of(R"("a": {"type": "int", "shape": ["2^40", "2^40"]})").error, Mentions("more elements"));
}

TEST_F(Buffers, OnlyWhatIsWantedIsBroughtBack) {
    const PreparedJob job =
        job_of(R"("a": {"type": "int", "shape": 1}, "b": {"type": "int", "shape": 1, "output": true})");
    EXPECT_FALSE(job.spec.buffers.at(0).delivered);
    EXPECT_TRUE(job.spec.buffers.at(1).delivered);
}

TEST_F(Buffers, EqualReadOnlyInputsAreSharedUntilTheirLastJobGoes) {
    folder.write("in.txt", "1 2 3");
    auto jobs = load(R"([{"sweep": {"i": [0, 1, 2]}, "buffers": {
        "f": {"type": "int", "file": "in.txt", "readonly": true},
        "r": {"type": "int", "shape": 9, "random": {"seed": "i % 2"}, "readonly": true}}}])");
    const auto shared = [&](std::size_t job, std::size_t buffer) {
        return std::get<std::shared_ptr<SharedData>>(jobs.at(job).spec.buffers.at(buffer).contents);
    };
    EXPECT_EQ(shared(0, 0), shared(1, 0));
    EXPECT_EQ(shared(0, 1), shared(2, 1));
    EXPECT_NE(shared(0, 1), shared(1, 1));
    const std::weak_ptr<SharedData> watched = shared(0, 0);
    for (PreparedJob& job : jobs) job.spec = {};
    EXPECT_TRUE(watched.expired());
}

TEST_F(Buffers, ResultsAreSavedBelowOutAndReported) {
    options.out = folder / "out";
    const PreparedJob job = job_of(R"("a": {"type": "float", "shape": [2, 1], "save": "new/a.txt", "report": true})");
    EXPECT_EQ(deliver(job, {0.1F, 2}), accepted);
    EXPECT_EQ(folder.read("out/new/a.txt"), "0.1\n2\n");
    EXPECT_THAT(test::elements_in<float>(job.reported->at(0).bytes), ElementsAre(0.1F, 2));
}

TEST_F(Buffers, NothingIsSavedUnlessEveryCheckAndEveryWriteSucceeds) {
    const std::string first =
        R"("a": {"type": "float", "shape": 1, "save": "a.npy"}, "b": {"type": "float", "shape": 1, )";
    EXPECT_THAT(deliver(job_of(first + R"("expect": {"values": [2]}})"), {1}), Mentions("b[0] is 1, not 2"));
    EXPECT_THAT(deliver(job_of(first + R"("save": "/dev/full"})"), {1}), Mentions("No space left"));
    EXPECT_FALSE(std::filesystem::exists(folder / "a.npy"));
}

TEST_F(Buffers, AnExpectationIsExactUnlessGivenATolerance) {
    const auto check = [&](const std::string& tolerance, const std::vector<float>& result) {
        return deliver(
            job_of(R"("a": {"type": "float", "shape": 3, "expect": {"values": [0.1, 100, "nan"])" + tolerance + "}}"),
            result);
    };
    EXPECT_EQ(check("", {0.1F, 100, NAN}), accepted);
    EXPECT_THAT(check("", {0.1F, 100.5F, NAN}), Mentions("1 of 3", "a[1] is 100.5, not 100"));
    EXPECT_EQ(check(R"(, "rtol": 0.01)", {0.1F, 100.5F, NAN}), accepted);
    EXPECT_THAT(check(R"(, "rtol": 0.01)", {0.2F, 100, NAN}), Mentions("a[0]"));
    EXPECT_THAT(check(R"(, "atol": 1e30)", {NAN, HUGE_VALF, 0}), Mentions("3 of 3"));
}

TEST_F(Buffers, AReferenceFileMayBeInDoublePrecisionButNotOfAnotherShape) {
    std::vector<double> reference(140000, 0.1);
    reference.back() = 5;
    folder.write("ref.npy", format_npy_header(Scalar::f64, {2, 70000}) + test::text_of_elements(reference));
    const std::vector<float> result(reference.size(), 0.1F);
    EXPECT_THAT(
        deliver(job_of(R"("a": {"type": "float", "shape": [2, 70000], "expect": {"file": "ref.npy"}})"), result),
        Mentions("1 of 140000", "a[1, 69999] is 0.1, not 5"));
    EXPECT_THAT(job_of(R"("a": {"type": "float", "shape": [70000, 2], "expect": {"file": "ref.npy"}})").error,
                Mentions("[2, 70000]"));
}

}  // namespace
}  // namespace pdlb::io
