#include "frontend/offload/kept_arrays.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace pdlb::offload {
namespace {

class Keeping : public testing::Test {
protected:
    static constexpr std::size_t slice = KeptArrays::least_bytes;

    void SetUp() override {
        if (!arrays_.is_available()) GTEST_SKIP() << "this system does not tell which pages are written";
    }

    /// As a call of its own.
    std::weak_ptr<KeptArray> find(std::size_t first, std::size_t count = 1) {
        MemoryMap map;
        arrays_.begin_call();
        return arrays_.find(std::span(bytes).subspan(first * slice, count * slice), map);
    }

    std::vector<std::byte> bytes = std::vector<std::byte>(100 * slice);

private:
    KeptArrays arrays_;
};

TEST_F(Keeping, WatchingAnOverlapHidesNoWrite) {
    const auto first = find(0, 2);
    ASSERT_FALSE(first.expired());
    bytes[slice * 3 / 2] = std::byte{1};
    const auto second = find(1, 2);
    EXPECT_TRUE(find(0, 2).expired());
    EXPECT_TRUE(first.expired());
    EXPECT_EQ(find(1, 2).lock(), second.lock());
    EXPECT_FALSE(second.expired());
}

TEST_F(Keeping, AnArrayThatHasChangedIsWatchedAgainLater) {
    find(0);
    bytes[slice / 2] = std::byte{1};
    int calls = 0;
    while (calls < 100 && find(0).expired()) ++calls;
    EXPECT_GT(calls, 1);
    EXPECT_LT(calls, 100);
}

TEST_F(Keeping, SlicesThatAreUsedOnceDoNotPileUp) {
    const auto reused = find(0);
    find(0);
    const auto early = find(1);
    for (std::size_t first = 2; first < 100; ++first) find(first);
    EXPECT_TRUE(early.expired());
    EXPECT_FALSE(reused.expired());
}

}  // namespace
}  // namespace pdlb::offload
