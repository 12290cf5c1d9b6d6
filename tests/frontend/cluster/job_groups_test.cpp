#include "frontend/cluster/job_groups.hpp"

#include "common/scratch.hpp"
#include "frontend/cluster/distributor.hpp"

namespace pdlb::cluster {
namespace {

using Groups = std::vector<JobList>;

io::JobEntry after(std::vector<io::JobIndex> needs) {
    return {.needs = std::move(needs)};
}

io::JobEntry taking(io::JobIndex maker, std::vector<io::JobIndex> needs) {
    return {.needs = std::move(needs), .from = {{maker, 0}}};
}

TEST(JobGroups, OnlyDataInMemoryKeepsJobsTogether) {
    EXPECT_EQ(group_jobs({{}, {}, after({0, 1}), taking(0, {0}), taking(3, {1, 3})}), (Groups{{0, 3, 4}, {1}, {2}}));
}

TEST(JobGroups, AJobThatStandsBetweenTwoOfAGroupJoinsIt) {
    EXPECT_EQ(group_jobs({{}, after({0}), taking(0, {0, 1}), after({2})}), (Groups{{0, 1, 2}, {3}}));
}

TEST(JobGroups, ASplitHoldsAsManyWholeImagesAsFitABlock) {
    std::vector<io::JobEntry> entries(300, {.reads_picture = true});
    entries[1].reads_picture = false;
    entries[2].needs = {1};
    const auto splits = [&](std::size_t nodes) {
        return group_pictures(
            group_jobs(entries), entries, [](io::JobIndex) { return 4'200'000; }, std::nullopt, nodes);
    };
    EXPECT_EQ(splits(2)[0], (JobList{0, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}));
    EXPECT_EQ(splits(2)[2], JobList{2});
    EXPECT_EQ(splits(2)[3].size(), 15);
    EXPECT_EQ(splits(30)[3].size(), 2);
    EXPECT_EQ(splits(1000).size(), 300);
}

TEST(Distributor, AJobGroupGoesOutOnceWhatItNeedsIsFinishedToARankWithItsDevice) {
    const std::vector<io::JobEntry> entries{{}, {.device = "gpu"}, after({0, 1})};
    const schedule::Roster roster{{}, {.abilities = 1}};
    const ClusterOptions options{.first_nodes = {0}};
    report::RunReport report{.jobs = std::vector<report::JobReport>(3)};
    const run::JobIdentities identities(entries);
    Distributor distributor(entries, group_jobs(entries), roster, {"gpu"}, options);
    distributor.begin(false);
    const std::vector<GroupMessage> first = distributor.take_ready(report, identities);
    ASSERT_EQ(first.size(), 2);
    EXPECT_EQ(first[1].note.to, 1);
    EXPECT_EQ(first[1].manifests.at(0).jobs, JobList{1});

    distributor.note_finished(0);
    EXPECT_TRUE(distributor.take_ready(report, identities).empty());
    report.jobs[1].outcome.status = Status::failed;
    distributor.note_finished(1);
    EXPECT_EQ(distributor.take_ready(report, identities).at(0).manifests.at(0).needs.at(1).status, Status::failed);
    EXPECT_FALSE(distributor.is_over());
    distributor.note_finished(2);
    EXPECT_TRUE(distributor.is_over());
}

}  // namespace
}  // namespace pdlb::cluster
