#include "schedule/invented.hpp"

namespace pdlb::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

TEST(Scheduler, ATaskWaitsForRoomOnItsDeviceAndIsNotOvertaken) {
    Scheduler scheduler({{invented("gpu0", 3, 100)}}, "fcfs");
    scheduler.add({task(0, {1}, 60), task(1, {1}, 60), task(2, {1}, 10)}, 0);
    EXPECT_THAT(scheduler.take(0, 0, 0), SizeIs(1));
    EXPECT_THAT(scheduler.take(0, 1, 0), IsEmpty());
    scheduler.finish(0, 0);
    EXPECT_EQ(scheduler.take(0, 1, 1).at(0).task, 1);
}

TEST(Scheduler, TinyTasksShareALaneAndOthersDoNot) {
    Scheduler scheduler({{invented("gpu0", 4)}}, "fcfs");
    std::vector<Task> tasks;
    for (TaskId id = 0; id < 5; ++id) tasks.emplace_back(task(id, {id == 3 ? 1 : 1e-6})).batchable = true;
    scheduler.add(tasks, 0);
    EXPECT_THAT(scheduler.take(0, 0, 0), SizeIs(3));
    EXPECT_THAT(scheduler.take(0, 1, 0), SizeIs(1));
}

TEST(Scheduler, AWithdrawnTaskIsNeverTaken) {
    Scheduler scheduler(cpu_and_gpu(), "pdlb");
    scheduler.add({task(0, {1, 2}), task(1, {1, 3})}, 0);
    EXPECT_TRUE(scheduler.withdraw(1));
    EXPECT_FALSE(scheduler.withdraw(1));
    EXPECT_THAT(drain(scheduler, 1), ElementsAre(0));
}

TEST(Scheduler, NewEstimatesMoveQueuedTasks) {
    for (const char* policy : {"auto", "pdlb"}) {
        Scheduler scheduler(cpu_and_gpu(), policy);
        scheduler.add({task(0, {1, 2})}, 0);
        EXPECT_EQ(scheduler.owner_of(0), 0);
        scheduler.revise([](Task& queued) { queued.estimates[0]->kernel_s = 50; }, 0);
        EXPECT_EQ(scheduler.owner_of(0), 1);
    }
}

TEST(Scheduler, ALostDevicesTasksMoveOrAreReturned) {
    for (const std::string& policy : policy_names()) {
        Scheduler scheduler(cpu_and_gpu(), policy);
        scheduler.add({task(0, {100, 1}), task(1, {never, 1})}, 0);
        EXPECT_THAT(scheduler.lose(1, 0), ElementsAre(1)) << policy;
        EXPECT_THAT(drain(scheduler, 1), IsEmpty()) << policy;
        EXPECT_THAT(drain(scheduler, 0), ElementsAre(0)) << policy;
    }
}

}  // namespace
}  // namespace pdlb::test
