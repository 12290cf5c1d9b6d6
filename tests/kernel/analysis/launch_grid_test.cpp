#include "kernel/analysis/launch_grid.hpp"

#include <gtest/gtest.h>

#include <random>

namespace pdlb::test {
namespace {

using namespace kernel;

TEST(LaunchGrid, SamplesLieInTheRangeAndStandForAllOfIt) {
    std::mt19937 random(1);
    for (int trial = 0; trial < 2000; ++trial) {
        Launch launch;
        launch.global.dimensions = launch.local.dimensions = 1 + random() % 3;
        for (std::size_t axis = 0; axis < launch.global.dimensions; ++axis) {
            launch.local.sizes.at(axis) = 1 + random() % 12;
            launch.global.sizes.at(axis) = launch.local.sizes.at(axis) * (1 + random() % (1U << (random() % 12)));
        }
        const LaunchGrid grid(launch);
        double total = 0;
        for (const ItemSample& sample : grid.sample(random() % variable::arguments)) {
            total += sample.share;
            for (std::size_t axis = 0; axis < 3; ++axis) {
                ASSERT_LT(sample.item.local.at(axis), grid.local.at(axis));
                ASSERT_LT(sample.item.group.at(axis), grid.groups(axis));
            }
        }
        ASSERT_NEAR(total, 1, 1e-12);
    }
}

}  // namespace
}  // namespace pdlb::test
