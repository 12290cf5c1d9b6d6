#include "io/formats/random.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "common/arrays.hpp"
#include "common/scratch.hpp"

namespace pdlb::io {
namespace {

using test::elements_from;
using testing::ElementsAre;

std::vector<Number> draw(Scalar scalar, Number min, std::optional<Number> max, std::size_t count = 4001) {
    const auto bytes = elements_from<std::byte>(*random_source(scalar, 7, min, max), count * size_of(scalar));
    std::vector<Number> numbers(count);
    for (std::size_t at = 0; at < count; ++at) numbers[at] = decode_scalar(scalar, &bytes[at * size_of(scalar)]);
    return numbers;
}

// The values come from a separate implementation of SplitMix64. Users' results depend on them.
TEST(Random, TheNumbersOfASeedNeverChange) {
    EXPECT_THAT(elements_from<std::uint64_t>(*random_source(Scalar::u64, 1, 0, {}), 2),
                ElementsAre(6791897765849424158U, 17405687883870564846U));
    EXPECT_THAT(elements_from<float>(*random_source(Scalar::f32, 1, 0, {}), 3),
                ElementsAre(6177195 * 0x1p-24F, 3760414 * 0x1p-24F, 15830380 * 0x1p-24F));
    EXPECT_THAT(elements_from<double>(*random_source(Scalar::f64, 1, 0, {}), 1),
                ElementsAre(3316356330981164 * 0x1p-53));
}

TEST(Random, EveryTypeFillsItsRangeEvenly) {
    for (int index = 0; index <= int(Scalar::f64); ++index) {
        const auto scalar = Scalar(index);
        const std::vector<Number> numbers = draw(scalar, 10, 20);
        EXPECT_GE(std::ranges::min(numbers), 10) << index;
        EXPECT_LT(std::ranges::max(numbers), 20) << index;
        for (int bin = 10; bin < 20; ++bin) {
            const auto hits = std::ranges::count_if(numbers, [&](Number number) { return std::floor(number) == bin; });
            EXPECT_NEAR(double(hits), 400, 80) << index;
        }
    }
}

TEST(Random, RoundingNeverReachesTheMax) {
    EXPECT_LT(std::ranges::max(draw(Scalar::f32, 16777214, 16777216)), 16777216);
    EXPECT_LT(std::ranges::max(draw(Scalar::f16, 2046, 2048)), 2048);
    EXPECT_TRUE(std::isfinite(std::ranges::min(draw(Scalar::f32, -3e38, 3e38))));
}

TEST(Random, IntegersWithNoMaxReachTheirTypesLargest) {
    const std::vector<Number> numbers = draw(Scalar::i8, -128, {});
    EXPECT_EQ(std::set(numbers.begin(), numbers.end()).size(), 256U);
}

TEST(Random, APieceEqualsThatPartOfTheWhole) {
    const auto source = random_source(Scalar::f32, 3, -1, 1);
    const auto whole = elements_from<float>(*source, 1027);
    EXPECT_EQ(elements_from<float>(*source, 3, 1024), std::vector(whole.begin() + 1024, whole.end()));
    for (std::ptrdiff_t at = 0; at < 1024; at += 2)  // Such short pieces are never drawn by vectors.
        ASSERT_EQ(elements_from<float>(*source, 2, std::size_t(at)), std::vector(&whole[at], &whole[at + 2]));
    EXPECT_NE(elements_from<float>(*random_source(Scalar::f32, 4, -1, 1), 1027), whole);
}

TEST(Random, ARangeThatIsEmptyOrDoesNotFitIsRefused) {
    EXPECT_THAT(test::error_from([] { random_source(Scalar::f32, 0, 2, {}); }), test::Mentions("2 and 1"));
    EXPECT_THAT(test::error_from([] { random_source(Scalar::u8, 0, 0, 300); }), test::Mentions("uchar"));
}

}  // namespace
}  // namespace pdlb::io
