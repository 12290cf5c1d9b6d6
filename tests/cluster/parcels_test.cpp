#include "cluster/parcels.hpp"

#include "cluster/dealer.hpp"
#include "support/scratch.hpp"

namespace pdlb::core {
namespace {

using Groups = std::vector<JobGroup>;

JobEntry after(std::vector<JobIndex> needs) {
    return {.needs = std::move(needs)};
}

JobEntry taking(JobIndex maker, std::vector<JobIndex> needs) {
    return {.needs = std::move(needs), .from = {{maker, 0}}};
}

TEST(Parcels, OnlyDataInMemoryKeepsJobsTogether) {
    EXPECT_EQ(group_jobs({{}, {}, after({0, 1}), taking(0, {0}), taking(3, {1, 3})}), (Groups{{0, 3, 4}, {1}, {2}}));
}

TEST(Parcels, AJobThatStandsBetweenTwoOfAGroupJoinsIt) {
    EXPECT_EQ(group_jobs({{}, after({0}), taking(0, {0, 1}), after({2})}), (Groups{{0, 1, 2}, {3}}));
}

TEST(Parcels, ASplitHoldsAsManyWholePicturesAsFitABlock) {
    std::vector<JobEntry> entries(300, {.reads_picture = true});
    entries[1].reads_picture = false;
    entries[2].needs = {1};
    const auto splits = [&](std::size_t nodes) {
        return group_pictures(
            group_jobs(entries), entries, [](JobIndex) { return 4'200'000; }, std::nullopt, nodes);
    };
    EXPECT_EQ(splits(2)[0], (JobGroup{0, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}));
    EXPECT_EQ(splits(2)[2], JobGroup{2});
    EXPECT_EQ(splits(2)[3].size(), 15);
    EXPECT_EQ(splits(30)[3].size(), 2);
    EXPECT_EQ(splits(1000).size(), 300);
}

TEST(Dealer, AParcelGoesOutOnceWhatItNeedsIsFinishedToARankWithItsDevice) {
    const std::vector<JobEntry> entries{{}, {.device = "gpu"}, after({0, 1})};
    const Roster roster{{}, {.abilities = 1}};
    const ClusterOptions options{.first_nodes = {0}};
    RunReport report{.jobs = std::vector<JobReport>(3)};
    const JobIdentities identities(entries);
    Dealer dealer(entries, group_jobs(entries), roster, {"gpu"}, options);
    dealer.begin(false);
    const std::vector<Shipment> first = dealer.take_ready(report, identities);
    ASSERT_EQ(first.size(), 2);
    EXPECT_EQ(first[1].note.to, 1);
    EXPECT_EQ(first[1].manifests.at(0).jobs, JobGroup{1});

    dealer.note_finished(0);
    EXPECT_TRUE(dealer.take_ready(report, identities).empty());
    report.jobs[1].outcome.status = Status::failed;
    dealer.note_finished(1);
    EXPECT_EQ(dealer.take_ready(report, identities).at(0).manifests.at(0).needs.at(1).status, Status::failed);
    EXPECT_FALSE(dealer.is_over());
    dealer.note_finished(2);
    EXPECT_TRUE(dealer.is_over());
}

}  // namespace
}  // namespace pdlb::core
