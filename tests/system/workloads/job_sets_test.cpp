// The job files that benchmarks and training run, which take too long to run here.

#include <gmock/gmock.h>

#include <set>

#include "io/jobfile/file_job.hpp"
#include "job/profile.hpp"

namespace pdlb::test {
namespace {

std::vector<io::PreparedJob> sound_jobs(const std::filesystem::path& file) {
    std::vector<io::PreparedJob> jobs = io::load_jobs(io::read_job_file(PDLB_SOURCE_DIR / file));
    for (const io::PreparedJob& job : jobs) {
        EXPECT_EQ(job.error, "");
        EXPECT_GT(trace_steps(job.spec).delivered, 0U) << job.spec.name;
    }
    return jobs;
}

TEST(JobSets, TheSmallPoolIsTheLargeOneAtAnEighthOfTheSize) {
    std::vector<std::string> eighths;
    for (const io::PreparedJob& job : sound_jobs("benchmarks/pools/large.json")) {
        const std::size_t size_at = job.spec.name.rfind('-') + 1;
        eighths.push_back(job.spec.name.substr(0, size_at) +
                          std::to_string(std::stoi(job.spec.name.substr(size_at)) / 8));
    }
    std::vector<std::string> small;
    for (const io::PreparedJob& job : sound_jobs("benchmarks/pools/small.json")) small.push_back(job.spec.name);
    EXPECT_EQ(small.size(), 120U);
    EXPECT_EQ(small, eighths);
}

TEST(JobSets, NoInputOfTheLargePoolIsSharedAndSoSentOnlyOnce) {
    std::set<std::shared_ptr<SharedData>> seen;
    for (const io::PreparedJob& job : sound_jobs("benchmarks/pools/large.json")) {
        for (const BufferSpec& buffer : job.spec.buffers) {
            const auto* shared = std::get_if<std::shared_ptr<SharedData>>(&buffer.contents);
            EXPECT_TRUE(!shared || seen.insert(*shared).second) << job.spec.name << ": " << buffer.name;
        }
    }
}

TEST(JobSets, TheTinyPoolHasTenThousandJobs) {
    EXPECT_EQ(sound_jobs("benchmarks/pools/tiny.json").size(), 10000U);
}

TEST(JobSets, TrainingHasTwelveSizesOfEachWorkloadThatMakesItsOwnInput) {
    const auto takes_no_picture = [](const std::string& name) { return !name.starts_with("image/"); };
    EXPECT_EQ(sound_jobs("models/training/workloads.json").size(),
              12 * std::ranges::count_if(io::shipped_workloads(), takes_no_picture));
}

#ifdef PDLB_TRAINING_JOBS
TEST(JobSets, GeneratedTrainingJobsAreSoundAndFitHalfAGigabyte) {
    const std::vector<io::PreparedJob> jobs = sound_jobs(PDLB_TRAINING_JOBS);
    EXPECT_GT(jobs.size(), 1000U);
    for (const io::PreparedJob& job : jobs) EXPECT_LE(trace_steps(job.spec).memory, 512'000'000U) << job.spec.name;
}

TEST(JobSets, ComposedTrainingJobsAreSoundAndSmall) {
    for (const char* file : {"composed-1.json", "composed-2.json", "composed-3.json", "composed-4.json"}) {
        const auto jobs = sound_jobs(std::filesystem::path(PDLB_TRAINING_JOBS).replace_filename(file));
        EXPECT_GT(jobs.size(), 300U);
        for (const io::PreparedJob& job : jobs) EXPECT_LE(trace_steps(job.spec).memory, 96U << 20U) << job.spec.name;
    }
}
#endif

}  // namespace
}  // namespace pdlb::test
