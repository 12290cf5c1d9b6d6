#include "worker/service/command_history.hpp"

#include "common/scratch.hpp"
#include "worker/service/command_key.hpp"

namespace pdlb::worker::service {
namespace {

CommandKey key(const std::vector<std::string>& words) {
    return key_of(words, "/nonexistent");
}

TEST(CommandKey, NamesTheProgramOrTheScriptAndKeepsTheNumbers) {
    const CommandKey plain = key({"./solve", "--size=512", "out/7.dat"});
    EXPECT_THAT(plain.numbers, testing::ElementsAre(512, 7));
    const CommandKey in_shell = key({"/bin/sh", "-c", "N=4 timeout 5 ./solve --size=64 out/12.dat"});
    EXPECT_EQ(std::pair(in_shell.family, in_shell.words), std::pair(plain.family, plain.words));
    EXPECT_NE(key({"python3", "a.py"}).family, key({"python3", "b.py"}).family);
    EXPECT_EQ(key({"python3", "-u", "a.py", "1"}).family, key({"/usr/bin/python3.11", "a.py", "2"}).family);

    EXPECT_EQ(key({"sh", "-c", "export A=1; cd sub && ./solve 1"}).family, key({"sub/solve"}).family);

    const test::Scratch folder;
    folder.write("mesh2.dat", "12345");
    EXPECT_THAT(key_of(std::vector<std::string>{"./solve", "mesh2.dat"}, folder.path()).numbers,
                testing::ElementsAre(5));
}

TEST(CommandHistory, ScalesBySizesAndNotBySeedsAndLastsBetweenRuns) {
    const test::Scratch folder;
    const auto solving = [](int size, int seed) {
        return key({"./solve", std::to_string(size), std::to_string(seed)});
    };
    CommandHistory first({folder.path()});
    EXPECT_FALSE(first.predict(solving(100, 1)));
    for (const int size : {100, 200, 400}) {
        for (const int seed : {1, 50}) {
            const double cells = double(size) * size;
            first.add({solving(size, seed), {0.1, 1, 1e6, 4 * cells, {{7, {.kernel_s = 1e-9 * cells * size}}}}});
        }
    }
    EXPECT_TRUE(first.knows_well(solving(200, 50)));
    EXPECT_FALSE(first.knows_well(solving(300, 50)));
    first.save();
    const Demand larger = CommandHistory({folder.path()}).predict(solving(1600, 9999)).value();
    EXPECT_NEAR(larger.devices.at(0).second.kernel_s, 4.096, 0.5);
    EXPECT_NEAR(larger.device_bytes, 4 * 1600 * 1600, 1e6);
    EXPECT_NEAR(larger.host_s, 0.1, 1e-3);
}

}  // namespace
}  // namespace pdlb::worker::service
