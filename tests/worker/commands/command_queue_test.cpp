#include "worker/service/command_queue.hpp"

#include "schedule/invented.hpp"

namespace pdlb::worker::service {
namespace {

class Queue : public testing::Test {
protected:
    static schedule::Machine machine() {
        schedule::Machine made{{test::invented("cpu0"), test::invented("gpu0", 6)}, 8};
        for (DeviceInfo& device : made.devices) device.name = device.id;
        return made;
    }

    void add(std::uint64_t family, std::size_t count, Request request = {}) {
        request.key.family = family;
        std::vector<std::pair<Ticket, Request>> commands;
        while (commands.size() < count) commands.emplace_back(++last, request);
        queue.add(std::move(commands), 0);
    }
    void teach(std::uint64_t family, Demand demand, double cpu_s = 0, double gpu_s = 0) {
        for (const DeviceInfo& device : cpu_s > 0 ? machine().devices : std::vector<DeviceInfo>())
            demand.devices.emplace_back(device_key(device),
                                        Estimate{.kernel_s = device.kind == DeviceKind::cpu ? cpu_s : gpu_s,
                                                 .basis = Estimate::Basis::history});
        history.add({{family}, demand});
        queue.revise(family, 0);
    }
    /// Runs all that wait, and gives how many went to each device.
    std::array<std::size_t, 2> drain() {
        std::array<std::size_t, 2> counts{};
        for (std::vector<Start> starts; !(starts = queue.take(0)).empty();) {
            for (const Start& start : starts) {
                ++counts.at(start.device);
                queue.remove(start.ticket);
            }
        }
        return counts;
    }

    CommandHistory history{{}};
    CommandQueue queue{machine(), "auto", 1, 1000, history};
    Ticket last = 0;
};

TEST(ColdCommands, GoToPoclOnlyIfThatRepaysItsCompile) {
    schedule::Machine machine{{test::invented("cpu0"), test::invented("gpu0", 6)}, 8};
    machine.devices[0].platform = pocl_platform;
    const std::uint64_t cpu = device_key(machine.devices[0]);
    CommandHistory history{{}};
    const auto device_for = [&](double gpu_s) {
        const auto on = [](double seconds) { return Estimate{.kernel_s = seconds, .basis = Estimate::Basis::history}; };
        history.add({{}, {.devices = {{cpu, on(0.01)}, {device_key(machine.devices[1]), on(gpu_s)}}}});
        CommandQueue queue(machine, "auto", 1, 1000, history);
        queue.add({{1, Request{}}}, 0);
        return queue.take(0).at(0).device;
    };
    EXPECT_EQ(device_for(0.1), 1);
    EXPECT_EQ(device_for(10), 0);
    history.note_compiled({}, cpu);
    EXPECT_EQ(device_for(0.1), 0);
}

TEST_F(Queue, SendsUnseenCommandsToTheGpuOneForEachCoreAndLearnsFromTheFirst) {
    add(1, 40);
    const std::vector<Start> first = queue.take(0);
    EXPECT_EQ(first.size(), 8);
    EXPECT_THAT(first, testing::Each(testing::Field(&Start::device, 1)));
    for (const Start& start : first) queue.remove(start.ticket);
    teach(1, {0.01}, 1, 50);
    EXPECT_GE(drain()[0], 30);
}

TEST_F(Queue, StartsMoreCommandsThanThereAreCoresOnlyIfTheyAreBrief) {
    teach(1, {0.001});
    add(1, 40);
    const std::vector<Start> brief = queue.take(0);
    EXPECT_THAT(brief.size(), testing::AllOf(testing::Gt(8), testing::Le(16)));
    teach(1, {0.01});
    for (const Start& start : brief) queue.remove(start.ticket);
    EXPECT_EQ(queue.take(0).size(), 8);
}

TEST_F(Queue, SharesASweepThatSuitsBothDevices) {
    teach(1, {0.01}, 2, 1);
    add(1, 60);
    std::vector<Request> requests(60, {.key = {1}});
    std::size_t on_cpu = 0;
    for (const auto& [id, outcome] : queue.plan(requests).outcomes) on_cpu += outcome.device == 0U ? 1 : 0;
    EXPECT_NEAR(double(on_cpu), 20, 4);
}

TEST_F(Queue, KeepsAProgramThatAsksItsDevicesTypeOnThatTypeUnlessToldOtherwise) {
    teach(1, {0.01}, 1, 50);
    history.note_kind({1}, DeviceKind::gpu);
    add(1, 5);
    add(1, 2, {.devices = {"cpu0"}});
    EXPECT_THAT(drain(), testing::ElementsAre(2, 5));
}

TEST_F(Queue, CountsThreadsAndHostMemory) {
    teach(1, {1, 3});
    add(1, 10);
    EXPECT_EQ(queue.take(0).size(), 2);
    for (Ticket ticket = 1; ticket <= last; ++ticket) queue.remove(ticket);
    teach(2, {1, 1, 300});
    add(2, 10);
    EXPECT_EQ(queue.take(0).size(), 3);
    add(2, 1, {.starts_at_once = true});
    EXPECT_EQ(queue.take(0).size(), 1);
}

TEST_F(Queue, RunsAloneWhatIsTooLargeOrWhileMemoryIsShort) {
    teach(1, {1, 100, 5000});
    add(1, 2);
    EXPECT_EQ(queue.take(0).size(), 1);
    for (Ticket ticket = 1; ticket <= last; ++ticket) queue.remove(ticket);
    add(2, 4);
    EXPECT_EQ(queue.take(0, true).size(), 1);
    EXPECT_EQ(queue.take(0, false).size(), 3);
}

}  // namespace
}  // namespace pdlb::worker::service
