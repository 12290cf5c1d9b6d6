#include "support/dependency_graph.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <set>

namespace pdlb {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Task = unsigned long;

TEST(DependencyGraph, ATaskIsReadyWhenItsLastNeedFinishesAndItsHoldIsReleased) {
    DependencyGraph<Task> graph;
    for (const Task needed : {0, 0, 1}) graph.add_edge(needed, 2);
    graph.hold(2);
    EXPECT_TRUE(graph.is_ready(0));
    EXPECT_TRUE(graph.has_followers(0));
    EXPECT_FALSE(graph.has_followers(2));
    EXPECT_THAT(graph.finish(0), IsEmpty());
    EXPECT_FALSE(graph.release(2));
    EXPECT_FALSE(graph.is_ready(2));
    EXPECT_THAT(graph.finish(1), ElementsAre(2));
    EXPECT_TRUE(graph.is_ready(2));
}

TEST(DependencyGraph, TheFollowersOfAFailedTaskNeverBecomeReady) {
    DependencyGraph<Task> graph;
    graph.add_edge(0, 2);
    graph.add_edge(1, 2);
    EXPECT_THAT(graph.fail(0), ElementsAre(2));
    EXPECT_THAT(graph.finish(1), IsEmpty());
    EXPECT_FALSE(graph.is_ready(2));
}

TEST(DependencyGraph, ATaskThatEndsEarlyIsNotHeardOfAgain) {
    DependencyGraph<Task> graph;
    graph.add_edge(0, 2);
    graph.add_edge(1, 2);
    graph.hold(2);
    graph.fail(2);
    EXPECT_THAT(graph.finish(0), IsEmpty());
    EXPECT_THAT(graph.fail(1), IsEmpty());
    EXPECT_FALSE(graph.release(2));
}

TEST(DependencyGraph, InAnyOrderEachTaskBecomesReadyOnceAndAfterAllThatItNeeds) {
    for (unsigned seed = 0; seed < 100; ++seed) {
        std::mt19937 random(seed);
        DependencyGraph<Task> graph;
        std::vector<std::set<Task>> needs(40);
        std::vector<Task> ready;
        for (Task task = 0; task < needs.size(); ++task) {
            for (auto edges = task > 0 ? random() % 4 : 0; edges > 0; --edges)
                graph.add_edge(*needs[task].insert(random() % task).first, task);
            if (graph.is_ready(task)) ready.push_back(task);
        }
        std::set<Task> finished;
        while (!ready.empty()) {
            std::ranges::shuffle(ready, random);
            const Task task = ready.back();
            ready.pop_back();
            ASSERT_TRUE(std::ranges::includes(finished, needs[task]));
            ASSERT_TRUE(finished.insert(task).second);
            std::ranges::copy(graph.finish(task), std::back_inserter(ready));
        }
        ASSERT_EQ(finished.size(), needs.size());
    }
}

}  // namespace
}  // namespace pdlb
