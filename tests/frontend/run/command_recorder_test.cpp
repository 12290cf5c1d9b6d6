#include "frontend/run/command_recorder.hpp"

#include <future>

#include "common/scratch.hpp"

namespace pdlb::test {
namespace {

using testing::ElementsAre;

const std::string first_kernel = "kernel void first() {}";
const std::string second_kernel = "kernel void second() {}";

class CommandRecords : public testing::Test {
protected:
    CommandRecords() {
        folder.write("bin/solve", std::string("\0named.cl\0", 10) + "kernel void embedded() {}");
        folder.write("bin/named.cl", "kernel void $NAME() {}");
        folder.write("kernels/first.cl", "\xEF\xBB\xBF" + first_kernel + "\r\n");
        folder.write("unused.cl", "kernel void unused() {}");
        folder.write("second.txt", second_kernel);
        folder.write("mesh", "1");
        command->spec = {.words = {"bin/solve", "--kernel=second.txt"}, .folder = root};
    }

    /// The watched files, or "incomplete". `meanwhile` stands for what happens while the command runs.
    std::vector<std::string> record(
        std::vector<std::string> sources, Route route = Route::shared, const std::function<void()>& meanwhile = [] {}) {
        const auto watched = std::make_shared<run::WatchedCommand>(run::WatchedCommand{command});
        recorder.note_start(*watched);
        std::this_thread::sleep_for(std::chrono::milliseconds(15));  // Past a tick of the files' clock.
        meanwhile();
        watched->job.sources = std::move(sources);
        const auto made = std::make_shared<std::promise<io::JobRecord>>();
        recorder.record(watched, route, [made](io::JobRecord record) { made->set_value(std::move(record)); });
        const io::JobRecord record = made->get_future().get();
        if (!record.complete) return {"incomplete"};
        std::vector<std::string> paths;
        paths.reserve(record.watched.size());
        for (const io::WatchedFile& file : record.watched) paths.push_back(file.path);
        return paths;
    }

    Scratch folder;
    std::filesystem::path root = std::filesystem::canonical(folder.path());
    std::shared_ptr<io::FileCommand> command = std::make_shared<io::FileCommand>();
    run::CommandRecorder recorder{root};
};

TEST_F(CommandRecords, WatchTheFilesWhoseTextWasBuilt) {
    EXPECT_THAT(record({}), ElementsAre("bin/solve"));
    EXPECT_THAT(record({"#define N 1\n" + first_kernel, second_kernel}),
                ElementsAre("bin/solve", "kernels/first.cl", "second.txt"));
    EXPECT_THAT(record({"kernel void embedded() {}"}), ElementsAre("bin/solve"));
}

TEST_F(CommandRecords, WatchTheNamedFilesIfTheTextIsUnknown) {
    EXPECT_THAT(record({"kernel void filled_in() {}"}), ElementsAre("bin/solve", "bin/named.cl", "second.txt"));
    EXPECT_THAT(record({}, Route::direct), ElementsAre("bin/solve", "bin/named.cl", "second.txt"));
    EXPECT_THAT(record({}, Route::direct, [&] { folder.write("second.txt", "a result"); }),
                ElementsAre("bin/solve", "bin/named.cl"));
}

TEST_F(CommandRecords, AreSharedOnlyByCommandsThatNeedTheSameFiles) {
    command->spec.words = {"bin/solve"};
    EXPECT_THAT(record({}), ElementsAre("bin/solve"));
    EXPECT_THAT(record({}), ElementsAre("bin/solve"));
    EXPECT_THAT(record({}, Route::direct), ElementsAre("bin/solve", "bin/named.cl"));
    command->spec.words = {"./mesh"};
    EXPECT_THAT(record({}), ElementsAre("mesh"));
}

TEST_F(CommandRecords, NoticeAChangeDuringTheRun) {
    command->inputs = {root / "mesh"};
    command->spec.outputs = {root / "result"};
    EXPECT_THAT(record({}, Route::shared, [&] { folder.write("mesh", "2"); }), ElementsAre("incomplete"));
    EXPECT_THAT(
        record({first_kernel + second_kernel}, Route::shared, [&] { folder.write("kernels/first.cl", "edited"); }),
        ElementsAre("incomplete"));
    EXPECT_THAT(record({}, Route::shared, [&] { folder.write("result", "3"); }),
                ElementsAre("bin/solve", "mesh", "result"));
}

}  // namespace
}  // namespace pdlb::test
