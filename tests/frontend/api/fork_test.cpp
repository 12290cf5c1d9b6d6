// This test holds for any driver, and for one device or more.

#include <sys/wait.h>
#include <unistd.h>

#include <optional>

#include "frontend/api/fixture.hpp"

namespace pdlb::test {
namespace {

TEST(Fork, EveryUseInTheChildGivesAnErrorAndDestroyingReturns) {
    std::vector<float> values(4);
    std::optional<Pool> pool(std::in_place);
    std::optional<Shared> data = shared(std::vector<float>(4));
    std::optional<Pinned<float>> pinned = pool->pinned<float>(4);
    pool->submit(std::move(Job(kernels()).launch("copy", {4}, *data, out(values)))).get();
    Gate gate;
    JobHandle running = gate.close_on(*pool, "");
    pdlb_queue* queue = detail::create<pdlb_queue>(pdlb_queue_create);

    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
        alarm(60);
        std::uint64_t tag = 0;
        const std::vector<std::function<void()>> uses{
            [&] { pool->submit(adding(values, 1)).get(); },
            [&] { static_cast<void>(pool->submit_file("jobs.json")); },
            [&] { pool->wait_all(); },
            [&] { pool->cancel_all(); },
            [&] { pool->wait_until_open(); },
            [&] { pool->pinned<int>(1); },
            [&] { running.get(); },
            [&] { running.ready(); },
            [&] { running.cancel(); },
            [&] { running.on_completion([](const JobResult&) {}); },
            [&] { detail::check(pdlb_queue_take(queue, 1e6, &tag)); },
            [] { Pool(); },
            [] { list_devices(); },
        };
        for (std::size_t use = 0; use < uses.size(); ++use) {
            if (error_from(uses[use]).find("does not survive a fork") == std::string::npos) _exit(int(use) + 1);
        }
        running = {};
        data.reset();
        pinned.reset();
        pool.reset();
        pdlb_queue_destroy(queue);
        _exit(0);
    }
    int status = -1;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
    gate.open();
    pdlb_queue_destroy(queue);
    pool->submit(adding(values, 1)).get();
    EXPECT_THAT(values, testing::Each(1));
}

}  // namespace
}  // namespace pdlb::test
