#include "job/profile.hpp"
#include "jobfile/load_jobs.hpp"
#include "support/scratch.hpp"

namespace pdlb::core {
namespace {

TEST(Use, EveryShippedWorkloadLoadsAndLaunchesAKernel) {
    ASSERT_GE(shipped_workloads().size(), 20U);
    for (const std::string& name : shipped_workloads()) {
        const auto jobs = load_jobs(parse_job_file(R"([{"use": ")" + name + R"("}])", "inline.json"));
        ASSERT_EQ(jobs.size(), 1U);
        EXPECT_EQ(jobs[0].error, "");
        EXPECT_EQ(jobs[0].spec.name, name);
        EXPECT_GT(rehearse(jobs[0].spec).launches, 0U) << name;
    }
}

}  // namespace
}  // namespace pdlb::core
