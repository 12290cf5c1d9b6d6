#include "job/data_type.hpp"

#include <cmath>

#include "common/scratch.hpp"
#include "job/arguments.hpp"

namespace pdlb::inline job {
namespace {

using namespace test;

Number stored_as(Number value, Scalar scalar) {
    std::array<std::byte, 8> bytes{};
    encode_scalar(value, scalar, bytes.data());
    return decode_scalar(scalar, bytes.data());
}

TEST(DataType, AVectorOfThreeTakesTheRoomOfFour) {
    EXPECT_EQ(DataType::parse("uchar3")->size(), 4);
    EXPECT_EQ(DataType::parse("double16")->size(), 128);
    EXPECT_EQ(DataType::parse("float5"), std::nullopt);
}

TEST(DataType, SixtyFourBitIntegersAreExactAndNothingIsCutToFit) {
    EXPECT_EQ(format_number(stored_as(18446744073709551615.0L, Scalar::u64)), "18446744073709551615");
    EXPECT_EQ(format_number(stored_as(-9223372036854775807.0L, Scalar::i64)), "-9223372036854775807");
    EXPECT_THAT(error_from([] { stored_as(-1, Scalar::u32); }), Mentions("-1 does not fit uint"));
    EXPECT_THAT(error_from([] { stored_as(2.5, Scalar::i32); }), Mentions("2.5 does not fit int"));
    EXPECT_THAT(error_from([] { stored_as(1e39, Scalar::f32); }), Mentions("too large for float"));
}

TEST(DataType, EveryHalfSurvivesARoundTripAndOthersRoundToEven) {
    for (unsigned bits = 0; bits <= 0xFFFF; ++bits) {
        const auto half = std::uint16_t(bits);
        const Number value = decode_scalar(Scalar::f16, std::as_bytes(std::span(&half, 1)).data());
        if (std::isnan(value)) continue;
        std::uint16_t again = 0;
        encode_scalar(value, Scalar::f16, std::as_writable_bytes(std::span(&again, 1)).data());
        ASSERT_EQ(again, half);
    }
    EXPECT_EQ(stored_as(2049, Scalar::f16), 2048);
    EXPECT_EQ(stored_as(2051, Scalar::f16), 2052);
    EXPECT_EQ(stored_as(4095, Scalar::f16), 4096);
}

TEST(Arguments, ScalarsMayBeReadAsVectorsButPackedTriplesMayNot) {
    const auto error_for = [](const char* stored, const char* read) {
        const JobSpec job{.buffers = {{"a", DataType::parse(stored), 48}}};
        const KernelSignature signature{"k", {{"p", Parameter::Kind::global, read, DataType::parse(read)}}};
        return error_from([&] { check_arguments({.kernel = "k", .arguments = {BufferArgument{0}}}, signature, job); });
    };
    EXPECT_EQ(error_for("float", "float4"), "nothing was thrown");
    EXPECT_EQ(error_for("uchar4", "uchar3"), "nothing was thrown");
    EXPECT_THAT(error_for("uchar", "uchar3"), Mentions("points to uchar3", "holds uchar", "vload3"));
    EXPECT_THAT(error_for("float3", "float"), Mentions("points to float", "holds float3"));
    EXPECT_THAT(error_for("int", "uint"), Mentions("points to uint", "holds int"));
}

TEST(Arguments, AValueMustHaveItsParametersTypeWidthAndSize) {
    const auto error_for = [](const Parameter& parameter, const Argument& argument) {
        return error_from([&] { check_arguments({.kernel = "k", .arguments = {argument}}, {"k", {parameter}}, {}); });
    };
    const Parameter vector{.name = "v", .type = DataType::parse("float4"), .size = 16};
    EXPECT_THAT(error_for(vector, NumberArgument{{1, 2}}), Mentions("float4", "given 2 numbers"));
    EXPECT_THAT(error_for(vector, NumberArgument{{1}, DataType::parse("int4")}), Mentions("float4", "given as int4"));
    EXPECT_THAT(error_for({.name = "item", .size = 8}, BytesArgument{std::vector<std::byte>(16)}),
                Mentions("8 bytes", "16 bytes are given"));
}

TEST(Arguments, ATypedefThatCannotBeResolvedNeedsTheNumbersType) {
    const Parameter unresolved{.name = "v", .type_name = "real"};
    EXPECT_THAT(error_from([&] { encode_argument({{2}}, unresolved); }), Mentions("real", R"({"float": 2})"));
    EXPECT_EQ(encode_argument({{2}, DataType{Scalar::f64}}, unresolved).size, 8);
}

TEST(SmallCount, IsEachWholeNumberFromPlusZeroToTheLargestIntAndNoOther) {
    for (int power = -70; power <= 70; ++power) {
        const Number base = std::ldexp(1.0L, power);
        for (const Number value : {base, base - 1, base + 1, base + 0.5L, base * 3, -base, std::nextafter(base, 0.0L),
                                   std::nextafter(base, 2 * base)}) {
            const bool is_count = value >= 0 && value <= INT32_MAX && value == std::floor(value);
            EXPECT_EQ(as_small_count(value), is_count ? std::optional(std::int32_t(value)) : std::nullopt) << value;
        }
    }
    using Limits = std::numeric_limits<Number>;
    for (const Number value : {-0.0L, Limits::infinity(), Limits::quiet_NaN(), Limits::denorm_min(), Limits::min()})
        EXPECT_EQ(as_small_count(value), std::nullopt) << value;
}

}  // namespace
}  // namespace pdlb::inline job
