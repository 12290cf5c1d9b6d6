// Needs no file: the workloads are embedded, so this program can be carried to any machine to check its devices.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <ostream>

#include "common/scratch.hpp"
#include "io/jobfile/file_job.hpp"
#include "runtime/local_executor.hpp"
#include "system/workloads/references.hpp"

namespace pdlb::test {
namespace {

struct Workload {
    std::string name;
    NamedValues (*right_outputs)(const Problem&);
    std::vector<std::size_t> sizes;        ///< The least, one that fits no work-group, and one of many work-groups.
    double tolerance = 0;                  ///< For each value, as a share of the largest in its buffer.
    std::map<std::string, double> params;  ///< Not the defaults, to show that they reach the kernels.

    friend std::ostream& operator<<(std::ostream& out, const Workload& workload) { return out << workload.name; }
};

/// A float sum of k terms is off by about sqrt(k) times 6e-8, and k is up to 1,024 here.
constexpr double sum_tolerance = 1e-5;

std::vector<Workload> all_workloads() {
    using namespace reference;
    const std::map<std::string, double> factors{{"alpha", 0.75}, {"beta", -2.5}};
    const std::map<std::string, double> market{{"time_steps", 254}, {"rate", 0.05}, {"volatility", 0.2}};
    return {
        {"polybench/gemm", gemm, {1, 67, 128}, sum_tolerance, factors},
        {"polybench/2mm", two_mm, {1, 67, 128}, sum_tolerance, factors},
        {"polybench/3mm", three_mm, {1, 67, 128}, sum_tolerance},
        {"polybench/syrk", syrk, {1, 67, 128}, sum_tolerance, factors},
        {"polybench/syr2k", syr2k, {1, 67, 128}, sum_tolerance, factors},
        {"polybench/correlation", correlation, {2, 67, 128}, sum_tolerance},
        {"polybench/covariance", covariance, {2, 67, 128}, sum_tolerance},
        {"polybench/atax", atax, {1, 257, 1024}, sum_tolerance},
        {"polybench/bicg", bicg, {1, 257, 1024}, sum_tolerance},
        {"polybench/mvt", mvt, {1, 257, 1024}, sum_tolerance},
        {"polybench/gesummv", gesummv, {1, 257, 1024}, sum_tolerance, factors},
        {"polybench/fdtd-2d", fdtd_2d, {1, 37, 96}, sum_tolerance},
        // Rounding errors in Q grow with the condition number of A, which is some hundreds or thousands here.
        {"polybench/gramschmidt", gramschmidt, {1, 67, 128}, 5e-4},
        {"amd/matrix-multiplication", matrix_multiplication, {1, 67, 128}, sum_tolerance},
        {"amd/floyd-warshall", floyd_warshall, {1, 67, 128}, 1e-6},
        {"amd/matrix-transpose", matrix_transpose, {1, 257, 512}, 0},
        {"amd/dct", dct, {8, 56, 128}, sum_tolerance},
        // An error in the chance of a move up is repeated at each of the 254 steps.
        {"amd/binomial-option", binomial_option, {1, 37, 256}, 5e-5, market},
        {"amd/bitonic-sort", bitonic_sort, {1, 2, 64, 65536}, 0},
        {"amd/fast-walsh", fast_walsh, {1, 2, 64, 4096}, sum_tolerance},
    };
}

io::PreparedJob load_workload(const std::string& name, std::size_t n, const std::map<std::string, double>& params,
                              const std::string& device) {
    std::string settings = fmt::format(R"("n": {})", n);
    for (const auto& [key, value] : params) settings += fmt::format(R"(, "{}": {})", key, value);
    const std::string text =
        fmt::format(R"([{{"use": "{}", "device": "{}", "params": {{{}}}}}])", name, device, settings);
    return std::move(io::load_jobs(io::parse_job_file(text, "workload.json")).at(0));
}

Values widened(std::span<const std::byte> bytes) {
    std::vector<float> floats(bytes.size() / sizeof(float));
    std::memcpy(floats.data(), bytes.data(), bytes.size());
    return {floats.begin(), floats.end()};
}

NamedValues inputs_of(const JobSpec& job) {
    NamedValues inputs;
    for (const BufferSpec& buffer : job.buffers) {
        std::shared_ptr<const Source> source;
        if (const auto* own = std::get_if<std::shared_ptr<const Source>>(&buffer.contents)) source = *own;
        if (const auto* shared = std::get_if<std::shared_ptr<SharedData>>(&buffer.contents))
            source = (*shared)->source();
        if (!source) continue;
        std::vector<std::byte> bytes(buffer.bytes);
        source->read(0, bytes);
        inputs[buffer.name] = widened(bytes);
    }
    return inputs;
}

void expect_close(const Values& actual, const Values& expected, double tolerance) {
    ASSERT_EQ(actual.size(), expected.size());
    double largest = 0;
    for (const double value : expected) largest = std::max(largest, std::abs(value));
    for (std::size_t at = 0; at < actual.size(); ++at)
        ASSERT_NEAR(actual[at], expected[at], tolerance * largest) << "at element " << at;
}

class Workloads : public testing::Test {
protected:
    static void SetUpTestSuite() {
        executor_ = std::make_unique<runtime::LocalExecutor>(runtime::ExecutorOptions{.learn = false});
        for (const DeviceInfo& device : devices())
            fmt::print("running on {}: {} ({})\n", device.id, device.name, device.platform);
    }
    static void TearDownTestSuite() { executor_.reset(); }

    static const std::vector<DeviceInfo>& devices() { return executor_->devices(); }

    /// The buffers that the job brings back to the host.
    static NamedValues outputs_of(JobSpec job) {
        NamedValues outputs;
        const std::string wanted_device = job.device;
        job.deliver = [&outputs, buffers = job.buffers](Outputs contents) {
            for (std::size_t at = 0; at < buffers.size(); ++at)
                if (buffers[at].delivered) outputs[buffers[at].name] = widened(contents[at]);
        };
        const Outcome outcome = run(std::move(job));
        EXPECT_EQ(outcome.status, Status::done) << outcome.error;
        EXPECT_EQ(outcome.device ? devices()[*outcome.device].id : "none", wanted_device);
        return outputs;
    }

    static std::string refusal(const std::string& name, std::size_t n,
                               const std::map<std::string, double>& params = {}) {
        const Outcome outcome = run(load_workload(name, n, params, devices().front().id).spec);
        EXPECT_EQ(outcome.status, Status::failed) << name << " at n = " << n;
        return outcome.error;
    }

private:
    static Outcome run(JobSpec job) {
        return executor_->submit({runtime::Submission{.job = std::move(job)}}).at(0)->wait();
    }

    static inline std::unique_ptr<runtime::LocalExecutor> executor_;
};

class EachWorkload : public Workloads, public testing::WithParamInterface<Workload> {};

TEST_P(EachWorkload, MatchesItsReferenceOnEveryDevice) {
    const Workload& workload = GetParam();
    for (const std::size_t n : workload.sizes) {
        NamedValues expected;
        for (const DeviceInfo& device : devices()) {
            SCOPED_TRACE(fmt::format("n = {} on {}", n, device.id));
            io::PreparedJob job = load_workload(workload.name, n, workload.params, device.id);
            ASSERT_EQ(job.error, "");
            if (expected.empty()) expected = workload.right_outputs({n, workload.params, inputs_of(job.spec)});
            NamedValues outputs = outputs_of(std::move(job.spec));
            EXPECT_EQ(outputs.size(), expected.size());
            for (const auto& [name, values] : expected) {
                SCOPED_TRACE("buffer " + name);
                expect_close(outputs[name], values, workload.tolerance);
            }
        }
    }
}

std::string case_name(const testing::TestParamInfo<Workload>& info) {
    std::string name = info.param.name.substr(info.param.name.find('/') + 1);
    std::replace(name.begin(), name.end(), '-', '_');
    return name;
}

INSTANTIATE_TEST_SUITE_P(, EachWorkload, testing::ValuesIn(all_workloads()), case_name);

TEST_F(Workloads, SortingPutsNanLast) {
    const std::string text = R"([{"use": "amd/bitonic-sort", "params": {"n": 4}, "device": ")" + devices().front().id +
                             R"(", "buffers": {"keys": {"values": [3, "nan", 1, 2]}}}])";
    auto jobs = io::load_jobs(io::parse_job_file(text, "workload.json"));
    EXPECT_THAT(outputs_of(std::move(jobs.at(0).spec))["keys"], testing::ElementsAre(1, 2, 3, testing::IsNan()));
}

TEST_F(Workloads, EachHasAReference) {
    std::vector<std::string> names;
    for (const Workload& workload : all_workloads()) names.push_back(workload.name);
    for (const char* name : {"canny", "gaussian-blur", "resize", "sobel"}) {
        names.push_back(fmt::format("image/{}", name));  // Their references are in tests/system/images.
    }
    EXPECT_THAT(io::shipped_workloads(), testing::UnorderedElementsAreArray(names));
}

TEST_F(Workloads, RefuseASizeBelowTheirLeast) {
    for (const Workload& workload : all_workloads())
        EXPECT_THAT(refusal(workload.name, workload.sizes.front() - 1), Mentions("n must be")) << workload;
}

TEST_F(Workloads, RefuseWhatTheirMathematicsDoesNotAllow) {
    EXPECT_THAT(refusal("amd/bitonic-sort", 1000), Mentions("n must be a power of two"));
    EXPECT_THAT(refusal("amd/fast-walsh", (1U << 29U) + 1), Mentions("n must be a power of two"));
    EXPECT_THAT(refusal("amd/dct", 12), Mentions("n must be a multiple of 8"));
    EXPECT_THAT(refusal("amd/binomial-option", 4, {{"time_steps", 256}}), Mentions("time_steps must be at most 255"));
    EXPECT_THAT(refusal("amd/binomial-option", 4, {{"volatility", 0}}), Mentions("volatility must be above 0"));
}

}  // namespace
}  // namespace pdlb::test
