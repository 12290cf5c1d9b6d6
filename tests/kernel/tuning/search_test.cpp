#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <set>

#include "kernel/tuning/kernel_record.hpp"

// The search on invented times. No kernel runs here.

namespace pdlb::kernel {
namespace {

using Slowness = std::function<double(const Variant&)>;

class Tuning : public testing::Test {
protected:
    static constexpr double seconds_of_operation = 1e-9;
    static constexpr double compile_s = 0.1;

    Tuning() { kernel.signature.sees_group = false; }

    SearchSpace space(bool specializes = false) const {
        return {kernel, device, launch, work, {true, true, specializes, true}};
    }
    double written_s() const { return seconds_of_operation * work.operations * work.work_items; }
    Search& search() { return record.search_of(SizeClass::of(space()), space()); }

    /// One job of one launch. Returns its seconds.
    double run(const Slowness& slowness, bool is_noisy = false) {
        const auto trials = search().next_trials(space(), 1, [](const Variant&) { return true; });
        const Variant variant = trials.empty() ? search().best : trials.front();
        tried += trials.size();
        const Sample sample{variant, written_s() * slowness(variant), work.operations * work.work_items};
        search().learn({&sample, 1}, 1, is_noisy);
        return sample.seconds;
    }

    /// Groups of 16 are best, and `restrict` halves the time.
    static double valley(const Variant& variant) {
        const double width = variant.group[0] != 0 ? double(variant.group[0]) : 256;
        return (1 + std::abs(std::log2(width / 16))) / 5 / (variant.code.restricts ? 2 : 1);
    }

    KernelAnalysis kernel;
    DeviceInfo device{.kind = DeviceKind::gpu, .compute_units = 100};
    Launch launch{"k", {{4096, 1, 1}, 1}, {{256, 1, 1}, 1}};
    LaunchWork work{.work_items = 4096, .operations = 1000};
    KernelRecord record;
    std::size_t tried = 0;
};

TEST_F(Tuning, ItClimbsToTheBestVariantAndThenStopsTrying) {
    for (int job = 0; job < 40; ++job) run(valley);
    EXPECT_EQ(search().best, (Variant{{.restricts = true}, {16, 1, 1}}));
    EXPECT_NEAR(search().speedup(), 10, 1e-6);
    tried = 0;
    for (int job = 0; job < 40; ++job) run(valley);
    EXPECT_EQ(tried, 0);
}

TEST_F(Tuning, TrialsLoseTheirShareOfTheTimeAndOneLaunchAtMost) {
    constexpr double worst = 5;
    double total_s = 0;
    for (int jobs = 1; jobs <= 300; ++jobs) {
        total_s += run([](const Variant& variant) { return variant == Variant{} ? 1 : worst; });
        ASSERT_LE(total_s, ((1 + Search::loss_share) * jobs + worst) * written_s());
    }
    EXPECT_GT(tried, 0);
    EXPECT_EQ(search().best, Variant{});
}

TEST_F(Tuning, TheKernelAsWrittenReplacesASuggestionThatIsNoFaster) {
    work.loads.all.count = work.loads.strided.count = 100;
    ASSERT_EQ(search().best.group[0], 32);
    for (int job = 0; job < 6; ++job) run([](const Variant&) { return 1; });
    EXPECT_EQ(search().best, Variant{});
}

TEST_F(Tuning, ALongKernelAsWrittenThatLosesClearlyIsTriedOnce) {
    work.operations = 1e6;
    work.loads.all.count = work.loads.strided.count = 100;
    int as_written = 0;
    const auto slowness = [&](const Variant& variant) {
        as_written += variant == Variant{} ? 1 : 0;
        return variant == Variant{} ? 1 : 0.25;
    };
    for (int job = 0; job < 20; ++job) run(slowness, true);
    EXPECT_EQ(as_written, 1);
}

TEST_F(Tuning, SlowFirstLaunchesDoNotMakeASlowerVariantWin) {
    work.operations = 2;
    for (int job = 0; job < 2; ++job) run([](const Variant&) { return 2; });
    for (int job = 0; job < 100; ++job) run([](const Variant& variant) { return variant == Variant{} ? 1 : 1.25; });
    EXPECT_EQ(search().best, Variant{});
}

TEST_F(Tuning, OtherJobsDoNotMakeASlowerVariantWin) {
    int slower_winners = 0;
    for (unsigned seed = 0; seed < 100; ++seed) {
        record = {};
        std::mt19937 random(seed);
        const auto disturbed = [&](const Variant& variant) {
            return (variant == Variant{} ? 1 : 1.2) * (random() % 2 == 0 ? 1 : 1 + double(random() % 100) / 25);
        };
        for (int job = 0; job < 400; ++job) run(disturbed, true);
        slower_winners += search().best != Variant{} ? 1 : 0;
    }
    EXPECT_LE(slower_winners, 2);
}

TEST_F(Tuning, ANewSizeTriesTheWinnerOfANearOneFirst) {
    for (int job = 0; job < 40; ++job) run(valley);
    const Variant winner = search().best;
    work.operations *= 2;
    for (int job = 0; job < 4; ++job) run(valley);
    EXPECT_EQ(search().best, winner);
    work.operations *= 1000;
    EXPECT_EQ(search().hint, Variant{});
}

TEST_F(Tuning, ARecordSurvivesItsTextAndADamagedOneIsEmpty) {
    for (int job = 0; job < 40; ++job) run(valley);
    const std::string text = record.to_json();
    const Variant winner = search().best;
    record = KernelRecord::from_json(text);
    EXPECT_EQ(search().best, winner);
    EXPECT_EQ(record.to_json(), text);
    record = KernelRecord::from_json(text.substr(0, text.size() / 2));
    EXPECT_EQ(search().best, Variant{});
}

TEST_F(Tuning, ARangeThatTheWinnerDoesNotDivideHasASearchOfItsOwn) {
    launch.local = {};
    search().best.group = {256, 1, 1};
    EXPECT_EQ(record.class_of(space(), {}, compile_s), SizeClass::of(space()));
    launch.global.sizes[0] += 32;
    ASSERT_EQ(search().best.group[0], 256);
    EXPECT_EQ(record.search_of(record.class_of(space(), {}, compile_s), space()).best, Variant{});
}

TEST_F(Tuning, OfAThousandSizesFewGetConstantsOfTheirOwn) {
    std::set<SizeClass> own;
    for (std::uint64_t size = 1; size <= 1000; ++size) {
        const Constants constants{{0, size}};
        for (int round = 0; round < 10; ++round) {
            const SizeClass found = record.class_of(space(), constants, compile_s);
            record.search_of(found, space());
            if (found.constants != 0) own.insert(found);
            record.add_time(constants, 100, compile_s);
        }
    }
    EXPECT_THAT(own.size(), testing::AllOf(testing::Ge(1), testing::Le(5)));
}

TEST_F(Tuning, ConstantsThatOneSizeHasRepaidServeAllSizes) {
    const Constants constants{{0, 7}};
    record.add_time(constants, 100, 2 * compile_s);
    const SizeClass first = record.class_of(space(), constants, compile_s);
    ASSERT_NE(first.constants, 0);
    Search& won = record.search_of(first, space(true));
    won.best.code.specializes = true;
    won.written_cost = 1;
    work.operations *= 2;
    const SizeClass second = record.class_of(space(), constants, compile_s);
    EXPECT_EQ(second.constants, first.constants);
    EXPECT_TRUE(record.search_of(second, space(true)).hint.code.specializes);
    EXPECT_EQ(record.class_of(space(), {{0, 8}}, compile_s).constants, 0);
}

TEST_F(Tuning, AGpuUnrollsOnlyWhereItsWorkItemsAreFew) {
    kernel.tuning.short_loops = {0};
    const Variant unrolled{{.restricts = true, .unrolls = true}};
    EXPECT_THAT(space().neighbours_of({}), testing::Contains(unrolled));
    launch.global.sizes[0] = 1U << 20U;
    EXPECT_THAT(space().neighbours_of({}), testing::Not(testing::Contains(unrolled)));
}

TEST_F(Tuning, NoNeighbourTakesAFreedomThatIsNotProven) {
    launch = {"k", {{4096, 96, 1}, 2}, {{32, 8, 1}, 2}};
    for (const DeviceKind kind : {DeviceKind::cpu, DeviceKind::gpu}) {
        device.kind = kind;
        const auto neighbours = [&](Freedom freedom) {
            return SearchSpace{kernel, device, launch, work, freedom}.neighbours_of({});
        };
        EXPECT_THAT(neighbours({}), testing::IsEmpty());
        for (const Variant& variant : neighbours({.regroups = true})) EXPECT_EQ(variant.code, KernelCode{});
        EXPECT_THAT(neighbours({.restricts = true}), testing::ElementsAre(Variant{{.restricts = true}}));
        EXPECT_THAT(neighbours({.specializes = true}), testing::ElementsAre(Variant{{.specializes = true}}));
        for (const Variant& variant : neighbours({true, true, true, true})) EXPECT_TRUE(sizes_for(variant, launch));
    }
}

}  // namespace
}  // namespace pdlb::kernel
