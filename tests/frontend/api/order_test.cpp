// Jobs that touch the same memory. These tests hold for any driver, and for one device or more.

#include <random>
#include <thread>

#include "frontend/api/fixture.hpp"

namespace pdlb::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using Numbers = std::vector<std::uint32_t>;

constexpr std::chrono::milliseconds a_moment{20};
constexpr std::chrono::seconds long_wait{120};

const Program& integer_kernels() {
    static const Program program = Program::from_source(R"(
        kernel void blend(global const uint* from, uint count, global uint* to, uint salt) {
            size_t i = get_global_id(0);
            to[i] = to[i] * 31 + from[i % count] + salt;
        }
        kernel void raise(global uint* a) { a[get_global_id(0)] += 1; }
        kernel void look(global uint* a, global uint* seen) { seen[get_global_id(0)] = a[get_global_id(0)]; })");
    return program;
}

/// With a local size, since PoCL would otherwise compile for each global one.
template <class... Arguments>
Job launching(const char* kernel, std::size_t items, const Arguments&... arguments) {
    return std::move(Job(integer_kernels()).launch(kernel, Range{items}.local(1), arguments...));
}

Job copying(const Argument& from, const Argument& to) {
    return std::move(Job().copy(from, to));
}

Job filling(const Argument& buffer, int number) {
    return std::move(Job().fill(buffer, number));
}

template <class... Memories>
Job failing(const Memories&... memory) {
    return std::move(Job().name("bad").host([] { throw std::runtime_error("it diverged"); }, memory...));
}

class Order : public testing::Test {
protected:
    ~Order() override { open(); }

    void open() {
        if (!std::exchange(is_open_, true)) opening_.set_value();
    }
    Job gate() {
        return std::move(Job().name("gate").host([opened = opened_] { opened.wait(); }));
    }
    /// Submits a job that cannot start until `open`, and that leaves every device of `pool_` free meanwhile.
    JobHandle submit_late(Job job) {
        JobHandle first = other_pool_.submit(gate());
        JobHandle late = other_pool_.submit(std::move(job.after(first)));
        first.detach();
        return late;
    }
    Shared kept_zeros(std::size_t count) {
        Job job;
        Shared kept = job.keep(job.scratch<std::uint32_t>(count));
        pool_.submit(std::move(job)).get();
        return kept;
    }
    Numbers contents_of(const Shared& data, std::size_t count) {
        Numbers numbers(count);
        pool_.submit(copying(data, out(numbers))).get();
        return numbers;
    }

    Numbers a_ = Numbers(8, 1);
    Numbers b_ = Numbers(8, 2);
    Numbers c_ = Numbers(8, 3);
    bool is_open_ = false;
    std::promise<void> opening_;
    const std::shared_future<void> opened_ = opening_.get_future();
    const ScopedVariable stand_in_{"PDLB_TREAT_AS_GPU", "cpu1"};
    Pool pool_;
    Pool other_pool_;
};

TEST_F(Order, AReadFollowsAWrite) {
    submit_late(filling(out(a_), 7)).detach();
    const JobHandle reader = pool_.submit(copying(in(a_), out(b_)));
    EXPECT_FALSE(reader.wait_for(a_moment));
    open();
    reader.get();
    EXPECT_THAT(b_, Each(7));
}

TEST_F(Order, AWriteFollowsAReadAndAWrite) {
    submit_late(copying(in(a_), out(b_))).detach();
    const JobHandle after_read = pool_.submit(filling(out(std::span(a_).last(1)), 7));
    const JobHandle after_write = pool_.submit(filling(out(std::span(b_).first(1)), 9));
    EXPECT_FALSE(after_read.wait_for(a_moment) || after_write.ready());
    open();
    pool_.wait_all();
    EXPECT_THAT(b_, ElementsAre(9, 1, 1, 1, 1, 1, 1, 1));
}

TEST_F(Order, ReadersAndNeighboursDoNotWait) {
    const std::span b(b_);
    submit_late(copying(in(std::span(a_).first(2)), out(b.subspan(2, 2)))).detach();
    EXPECT_TRUE(pool_.submit(copying(in(a_), out(c_))).wait_for(long_wait));
    EXPECT_TRUE(pool_.submit(copying(in(b.first(2)), out(b.subspan(4, 2)))).wait_for(long_wait));
    EXPECT_TRUE(pool_.submit(filling(out(b.subspan(3, 0)), 5)).wait_for(long_wait));
}

TEST_F(Order, RandomJobsOnOverlappingViewsGiveWhatALoopGives) {
    std::mt19937 random(1);
    Numbers actual(200);
    Numbers expected = actual;
    std::vector<Job> batch;
    for (std::uint32_t salt = 0; salt < 1500; ++salt) {
        const auto size = [&] { return std::size_t{1} + random() % (random() % 8 == 0 ? 90 : 6); };
        const std::size_t read = size();
        const std::size_t written = size();
        const std::size_t from = random() % (actual.size() - read);
        const std::size_t to = random() % (actual.size() - written);
        if (from < to + written && to < from + read) continue;
        for (std::size_t i = 0; i < written; ++i)
            expected[to + i] = expected[to + i] * 31 + expected[from + i % read] + salt;
        Pool& pool = salt / 100 % 3 == 0 ? other_pool_ : pool_;
        const std::vector<DeviceDescription> devices = pool.devices();
        batch.push_back(launching("blend", written, in(std::span(actual).subspan(from, read)), read,
                                  inout(std::span(actual).subspan(to, written)), salt));
        batch.back().device(devices[random() % devices.size()].id);
        if (random() % 4 != 0) continue;
        for (JobHandle& handle : pool.submit(std::exchange(batch, {}))) handle.detach();
    }
    static_cast<void>(pool_.submit(std::move(batch)));
    pool_.wait_all();
    other_pool_.wait_all();
    EXPECT_EQ(actual, expected);
}

TEST_F(Order, ManyWideReadsAmongManyNarrowWritesSeeTheirTurn) {
    constexpr std::uint32_t count = 300;
    Numbers cells(count);
    Numbers sums(2 * count);
    const auto submit_sum = [&](std::span<const std::uint32_t> part, std::uint32_t& sum) {
        const auto add_up = [part, &sum] { sum = std::accumulate(part.begin(), part.end(), 0U); };
        pool_.submit(std::move(Job().host(add_up, in(part)))).detach();
    };
    submit_late(filling(out(cells), 0)).detach();
    for (std::uint32_t cell = 0; cell < count; ++cell) {
        pool_.submit(filling(out(std::span(cells).subspan(cell, 1)), 1)).detach();
        submit_sum(std::span(cells).first(cell + 1), sums[cell]);
    }
    for (std::uint32_t cell = 0; cell < count; ++cell) {
        pool_.submit(filling(out(std::span(cells).subspan(cell, 1)), 2)).detach();
        submit_sum(std::span(cells).subspan(cell), sums[count + cell]);
    }
    open();
    pool_.wait_all();
    for (std::uint32_t cell = 0; cell < count; ++cell) {
        ASSERT_EQ(sums[cell], cell + 1);
        ASSERT_EQ(sums[count + cell], count - cell + 1);
    }
}

TEST_F(Order, ThreadsThatUpdateOneArrayLoseNothingThoughThePoolIsFull) {
    Pool narrow({.max_unfinished = 1});
    std::vector<std::jthread> threads;
    threads.reserve(3);
    for (int thread = 0; thread < 3; ++thread) {
        threads.emplace_back([&] {
            for (int job = 0; job < 50; ++job) narrow.submit(launching("raise", 8, inout(a_))).detach();
        });
    }
    threads.clear();
    narrow.wait_all();
    EXPECT_THAT(a_, Each(151));
}

TEST_F(Order, HostCodeIsOrderedAndKeepsWhatItDoesNotWrite) {
    for (const DeviceDescription& device : pool_.devices()) {
        Job writer;
        writer.device(device.id).fill(out(a_), 5).host([&] { a_[0] = 6; }, out(a_));
        pool_.submit(std::move(writer)).detach();
        pool_.submit(std::move(Job().host([&] { b_ = a_; }, in(a_)))).get();
        EXPECT_THAT(b_, ElementsAre(6, 5, 5, 5, 5, 5, 5, 5));
        std::ranges::fill(a_, 0);
    }
}

TEST_F(Order, AFailureSkipsOnlyTheJobsThatReadWhatWasToBeWritten) {
    Numbers input(8, 4);
    Numbers copy(8);
    submit_late(failing(in(input), out(a_))).detach();
    const JobHandle reader = pool_.submit(std::move(copying(in(a_), out(b_)).name("reader")));
    const JobHandle indirect = pool_.submit(copying(in(b_), out(c_)));
    const JobHandle reuser = pool_.submit(filling(inout(input), 5));
    const JobHandle rewriter = pool_.submit(filling(out(a_), 6));
    const JobHandle later_reader = pool_.submit(copying(in(a_), out(copy)));
    open();
    EXPECT_THAT(error_from([&] { reader.get(); }), Mentions("skipped", "job 'bad', which failed", "to write"));
    EXPECT_THAT(indirect.wait().error, Mentions("job 'reader'", "was skipped"));
    EXPECT_EQ(reuser.wait().error + rewriter.wait().error + later_reader.wait().error, "");
    EXPECT_THAT(copy, Each(6));
    EXPECT_THAT(c_, Each(3));
}

TEST_F(Order, AFailureCountsUntilItIsSeenHoweverSoonItComes) {
    const JobHandle failed = pool_.submit(failing(out(a_)));
    pool_.submit(std::move(Job().after(failed))).wait();
    const JobHandle reader = pool_.submit(copying(in(a_), out(b_)));
    EXPECT_EQ(failed.wait().status, Status::failed);
    const JobHandle retry = pool_.submit(copying(in(a_), out(c_)));
    EXPECT_EQ(reader.wait().status, Status::skipped);
    EXPECT_EQ(retry.wait().error, "");
}

TEST_F(Order, ACallbackMayRetryItsJob) {
    const JobHandle failed = submit_late(failing(inout(a_)));
    failed.on_completion([&](const JobResult&) { pool_.submit(launching("raise", 8, inout(a_))).detach(); });
    open();
    other_pool_.wait_all();
    pool_.wait_all();
    EXPECT_THAT(a_, Each(2));
}

TEST_F(Order, ACancelledJobStillKeepsItsNeighboursApart) {
    submit_late(filling(out(a_), 7)).detach();
    const JobHandle middle = pool_.submit(filling(out(a_), 8));
    const JobHandle reader = pool_.submit(copying(in(a_), out(b_)));
    EXPECT_TRUE(middle.cancel());
    const JobHandle last = pool_.submit(launching("raise", 8, inout(a_)));
    EXPECT_FALSE(last.wait_for(a_moment));
    open();
    last.get();
    EXPECT_THAT(a_, Each(8));
    EXPECT_THAT(reader.wait().error, Mentions("was cancelled"));
}

TEST_F(Order, ALongChainIsSkippedWithoutRecursion) {
    submit_late(failing(out(a_))).detach();
    for (int job = 0; job < 10'000; ++job) pool_.submit(filling(inout(a_), 7)).detach();
    const JobHandle last = pool_.submit(filling(inout(a_), 7));
    open();
    EXPECT_EQ(last.wait().status, Status::skipped);
    EXPECT_THAT(a_, Each(1));
}

TEST_F(Order, SharedDataFollowsTheJobsThatWriteItsMemory) {
    const Shared data = shared(a_);
    std::vector<Numbers> seen;
    seen.reserve(64);
    Numbers expected;
    for (int round = 0; round < 3; ++round) {
        pool_.submit(filling(out(a_), round)).detach();
        for (const DeviceDescription& device : pool_.devices()) {
            pool_.submit(std::move(copying(data, out(seen.emplace_back(8))).device(device.id))).detach();
            expected.push_back(round);
        }
    }
    pool_.wait_all();
    for (std::size_t job = 0; job < seen.size(); ++job) EXPECT_THAT(seen[job], Each(expected[job]));
}

TEST_F(Order, AKeptBufferIsUpdatedAndEachReaderSeesItsTurn) {
    const Shared state = kept_zeros(8);
    const std::vector<DeviceDescription> devices = pool_.devices();
    std::vector<Numbers> seen(30, Numbers(8));
    for (std::size_t turn = 0; turn < seen.size(); ++turn) {
        pool_.submit(std::move(launching("raise", 8, state).device(devices[turn / 2 % devices.size()].id))).detach();
        pool_.submit(std::move(launching("look", 8, state, out(seen[turn])).device(devices[turn % devices.size()].id)))
            .detach();
    }
    pool_.wait_all();
    for (std::size_t turn = 0; turn < seen.size(); ++turn) EXPECT_THAT(seen[turn], Each(turn + 1));
}

TEST_F(Order, KernelsThatOnlyReadAKeptBufferDoNotWaitForEachOther) {
    const Shared state = kept_zeros(8);
    submit_late(filling(out(b_), 7)).detach();
    pool_.submit(launching("look", 8, state, out(b_))).detach();
    EXPECT_TRUE(pool_.submit(launching("look", 8, state, out(c_))).wait_for(long_wait));
    const JobHandle update = pool_.submit(launching("raise", 8, state));
    EXPECT_FALSE(update.wait_for(a_moment));
    open();
}

TEST_F(Order, FillsCopiesSwapsAndItsOwnMakerUpdateAKeptBuffer) {
    Job maker(integer_kernels());
    const Shared one = maker.keep(maker.scratch<std::uint32_t>(8));
    pool_.submit(std::move(maker.launch("raise", Range{8}.local(1), one))).detach();
    EXPECT_THAT(contents_of(one, 8), Each(1));
    const Shared other = kept_zeros(8);
    pool_.submit(filling(one, 5)).detach();
    pool_.submit(copying(in(c_), other)).detach();
    pool_.submit(std::move(Job().swap(one, other))).detach();
    EXPECT_THAT(contents_of(one, 8), Each(3));
    EXPECT_THAT(contents_of(other, 8), Each(5));
}

TEST_F(Order, AFailedUpdateLeavesAKeptBufferAsItWas) {
    const Shared state = kept_zeros(8);
    const JobHandle failed = pool_.submit(std::move(launching("raise", 8, state).host([] { throw Error("no"); })));
    EXPECT_EQ(pool_.submit(launching("raise", 8, state)).wait().status, Status::skipped);
    EXPECT_THAT(contents_of(state, 8), Each(0));
}

TEST_F(Order, AKeptBufferIsUpdatedOnDiskAndInParts) {
    constexpr std::size_t count = 1 << 16;
    Pool small({.memory_bytes = count * 4 * 3 / 2});
    std::vector<Shared> states;
    for (int state = 0; state < 2; ++state) {
        Job job;
        states.push_back(job.keep(job.scratch<std::uint32_t>(count)));
        small.submit(std::move(job)).get();
    }
    for (int turn = 0; turn < 6; ++turn) {
        Job job(integer_kernels());
        job.launch("raise", Range{count}.local(64), states[turn % 2]);
        small.submit(std::move(turn < 3 ? job : job.split(0, states[turn % 2]))).get();
    }
    Numbers seen(count);
    Job reader(integer_kernels());
    reader.launch("look", Range{count}.local(64), states[0], out(seen)).split(0, states[0]).split(0, out(seen));
    small.submit(std::move(reader)).get();
    EXPECT_EQ(std::ranges::count(seen, 3), count);
}

}  // namespace
}  // namespace pdlb::test
