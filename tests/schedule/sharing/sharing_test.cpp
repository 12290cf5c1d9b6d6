#include <deque>

#include "common/scratch.hpp"
#include "frontend/sim/cluster_simulator.hpp"
#include "schedule/sharing/sharer.hpp"
#include "schedule/sharing/uptime.hpp"

namespace pdlb::schedule {
namespace {

using Kind = Note::Kind;
using Lengths = std::vector<std::uint32_t>;

/// Nodes whose notes arrive when the test says so.
struct Circle {
    Circle(std::string_view method, Roster given, SharingOptions options = {}) : roster(std::move(given)) {
        for (NodeId id = 0; id < roster.size(); ++id) nodes.emplace_back(id, roster, method, options, 1);
    }

    void arrive(NodeId node, const std::vector<double>& works, Abilities needs = 0) {
        std::vector<JobGroup> groups;
        groups.reserve(works.size());
        for (const double work : works) groups.push_back({next_group++, 0, work, needs});
        nodes[node].arrive(groups);
    }
    /// Before any sharing: as if the node had come by them long ago.
    void fill(const Lengths& lengths) {
        for (NodeId node = 0; node < lengths.size(); ++node) {
            Note note{.kind = Kind::presence, .from = NodeId((node + 1) % nodes.size())};
            while (note.groups.size() < lengths[node]) note.groups.push_back({next_group++, 9, 1});
            nodes[node].handle(note);
        }
    }
    void run_one(NodeId node) {
        const JobGroup group = *nodes[node].node().oldest();
        nodes[node].start(group);
        nodes[node].finish(group.id);
    }
    void collect(NodeId node) {
        for (Note& note : nodes[node].settle()) {
            ++sent[note.kind];
            notes.push_back(std::move(note));
        }
    }
    /// Until nobody has more to say at this time. Returns the queues' lengths.
    Lengths talk(double now_s = 0) {
        sent.clear();
        for (NodeId node = 0; node < nodes.size(); ++node) {
            nodes[node].set_clock(now_s);
            collect(node);
        }
        for (; !notes.empty(); notes.pop_front()) {
            nodes[notes.front().to].handle(notes.front());
            collect(notes.front().to);
        }
        Lengths lengths;
        for (const Sharer& node : nodes) lengths.push_back(node.node().length());
        return lengths;
    }

    Roster roster;
    std::deque<Sharer> nodes;
    std::deque<Note> notes;
    std::map<Kind, int> sent;
    GroupId next_group = 0;
};

TEST(Sharing, RandomPassesAnArrivalOnAtMostTwice) {
    Circle circle("random", Roster(2));
    circle.fill({1, 1});
    circle.arrive(0, {1});
    EXPECT_EQ(circle.talk(), (Lengths{2, 1}));
    EXPECT_EQ(circle.sent[Kind::transfer], 2);
}

TEST(Sharing, ThresholdPollsUpToItsLimitAndShortestTakesTheShortestQueue) {
    Circle busy("threshold", Roster(9), {.poll_limit = 3});
    busy.fill(Lengths(9, 1));
    busy.arrive(0, {1});
    EXPECT_EQ(busy.talk()[0], 2);
    EXPECT_EQ(busy.sent[Kind::offer], 3);

    Circle shortest("shortest", Roster(4), {.threshold = 3});
    shortest.fill({3, 2, 0, 1});
    shortest.arrive(0, {1});
    EXPECT_EQ(shortest.talk(), (Lengths{3, 2, 1, 1}));
}

TEST(Sharing, AReceiverThatFindsNothingTriesAgainAfterAWhile) {
    Circle circle("receiver", Roster(2), {.retry_s = 1});
    circle.talk();
    circle.arrive(0, {1, 1, 1});
    EXPECT_EQ(circle.talk(0.5), (Lengths{3, 0}));
    EXPECT_EQ(circle.nodes[1].due_s(), 1);
    EXPECT_EQ(circle.talk(1), (Lengths{2, 1}));
}

TEST(Sharing, StableSendersStopPollingBusyNodesUntilOneSaysThatItIsFree) {
    Circle circle("stable-sender", Roster(3));
    circle.fill({1, 1, 1});
    circle.arrive(0, {1});
    circle.talk();
    EXPECT_EQ(circle.sent[Kind::offer], 2);
    circle.arrive(0, {1});
    circle.talk();
    EXPECT_EQ(circle.sent[Kind::offer], 0);
    circle.run_one(2);
    circle.talk();
    EXPECT_EQ(circle.sent[Kind::report], 1);
    circle.arrive(0, {1});
    EXPECT_EQ(circle.talk(), (Lengths{3, 1, 1}));
}

TEST(Sharing, AboveAverageRaisesItsEstimateUntilSomeNodeIsBelowIt) {
    Circle circle("above-average", Roster(3), {.retry_s = 1});
    circle.fill({6, 3, 3});
    EXPECT_EQ(circle.talk(), (Lengths{6, 3, 3}));
    for (int second = 1; second < 6; ++second) circle.talk(second);
    EXPECT_EQ(circle.talk(6), (Lengths{4, 4, 4}));
    circle.talk(60);
    EXPECT_TRUE(circle.sent.empty());
}

TEST(Sharing, SeasAssignsInProportionToUptimeTimesSpeed) {
    Circle circle("seas", {{1, 0, 100}, {2, 0, 100}, {1, 0, 300}});
    circle.arrive(1, std::vector<double>(60, 1));
    EXPECT_EQ(circle.talk(), (Lengths{10, 20, 30}));
}

TEST(Sharing, ASeasThiefPicksItsVictimByRankAndMayDoubleItsTake) {
    const auto after_three_thefts = [](std::string_view method) {
        Circle circle(method, {{1, 0, 1}, {1, 0, 100}, {1, 0, 10'000}});
        circle.fill({1, 20, 20});
        circle.talk();
        for (int theft = 0; theft < 3; ++theft) {
            while (circle.nodes[0].node().waiting() > 0) circle.run_one(0);
            circle.talk();
        }
        return circle.talk();
    };
    EXPECT_EQ(after_three_thefts("seas"), (Lengths{0, 20, 20}));
    EXPECT_EQ(after_three_thefts("seas-best"), (Lengths{1, 20, 17}));
    EXPECT_EQ(after_three_thefts("seas-worst-doubling"), (Lengths{4, 13, 20}));
}

TEST(Sharing, AutoWeighsSecondsAndSpeedsAndNotQueueLengths) {
    Circle circle("auto", Roster(2));
    circle.arrive(0, {10, 1, 1, 1, 1, 1, 1});
    EXPECT_EQ(circle.talk(), (Lengths{1, 6}));

    Circle unequal("auto", {{10}, {1}});
    unequal.arrive(0, {10, 10, 10});
    EXPECT_EQ(unequal.talk(), (Lengths{3, 0}));
}

TEST(Sharing, AutoShedsWhatABatteryWillNotLastFor) {
    Circle circle("auto", {{1, 0, 3.5}, {1}});
    circle.fill({10, 10});
    EXPECT_EQ(circle.talk(), (Lengths{3, 17}));
}

TEST(Sharing, ANodeNearEmptyHandsBackAllThatOthersCanRunAndGetsNoMore) {
    for (const std::string& method : sharing_names()) {
        SCOPED_TRACE(method);
        Circle circle(method, {{}, {.abilities = 1}, {}});
        circle.fill({0, 6, 0});
        circle.nodes[1].set_battery(10, true);
        EXPECT_EQ(circle.talk()[1], 0);
        circle.arrive(0, std::vector<double>(20, 1));
        circle.arrive(1, {1});
        EXPECT_EQ(circle.talk(1)[1], 0);
        if (has_proxy(method)) continue;
        circle.arrive(1, {1}, 1);
        EXPECT_EQ(circle.talk(2)[1], 1);
    }
}

TEST(Sharing, WhenAllAreNearEmptyJobGroupsComeToRest) {
    Circle circle("none", Roster(3));
    circle.fill({4, 4, 4});
    for (Sharer& node : circle.nodes) node.set_battery(10, true);
    const Lengths lengths = circle.talk();
    EXPECT_EQ(lengths[0] + lengths[1] + lengths[2], 12);
}

TEST(Sharing, NoMethodMovesAJobGroupToANodeWithoutItsDevice) {
    for (const std::string& method : sharing_names()) {
        Circle circle(method, {{.abilities = 1}, {100}, {.abilities = 1}});
        circle.arrive(0, std::vector<double>(10, 1), 1);
        circle.talk();
        EXPECT_EQ(circle.talk(1)[1], 0) << method;
    }
}

TEST(Sharing, EveryMethodFinishesEveryJobOfAnyCluster) {
    std::mt19937_64 random(1);
    const auto pick = [&](std::vector<double> choices) { return choices[random() % choices.size()]; };
    for (const std::string& method : sharing_names()) {
        for (int trial = 0; trial < 6; ++trial) {
            const sim::Scenario scenario{.sharing = method,
                                         .threshold = 1 + std::uint32_t(random() % 3),
                                         .seed = random(),
                                         .nodes = 1 + random() % 6,
                                         .spread = pick({1, 5}),
                                         .sources = random() % 3,
                                         .jobs = 40,
                                         .noise = pick({0, 1}),
                                         .load = pick({0, 0.7}),
                                         .delay_s = pick({0, 0.01, 1}),
                                         .message_cost_s = pick({0, 0.001}),
                                         .battery_s = pick({0, 0, 15})};
            const sim::ScenarioResult result = sim::simulate_cluster(scenario);
            SCOPED_TRACE(method + ", trial " + std::to_string(trial));
            EXPECT_FALSE(result.is_unstable);
            EXPECT_EQ(result.finished + (scenario.battery_s > 0 ? result.lost : 0), 40);
            EXPECT_LE(result.efficiency, 1);
        }
    }
}

TEST(Uptime, IsTheMeanOfTheEndTimesThatTheFallsGiveLessTheTimeNow) {
    UptimeEstimate estimate;
    EXPECT_EQ(estimate.uptime_s(0), HUGE_VAL);
    estimate.note(0.53, 0);
    estimate.note(0.52, 1);
    estimate.note(0.52, 5);
    estimate.note(0.51, 11);  // Empty at 521.
    estimate.note(0.50, 31);  // Empty at 1,031.
    EXPECT_NEAR(estimate.uptime_s(40), 776 - 40, 1e-9);
    estimate.note(0.75, 50);
    EXPECT_EQ(estimate.uptime_s(50), 3 * 3600);
}

}  // namespace
}  // namespace pdlb::schedule
