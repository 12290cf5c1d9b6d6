#include "formats/number_table.hpp"

#include "support/arrays.hpp"
#include "support/scratch.hpp"

namespace pdlb::core {
namespace {

using test::Mentions;
using testing::ElementsAre;

std::string table_refusal(const std::string& text, Scalar scalar = Scalar::f64) {
    return test::error_from([&] { parse_number_table(text, scalar, "t.csv"); });
}

TEST(NumberTable, ReadsAlikeHoweverItWasSaved) {
    for (const char* text : {
             "1.5,2\n-3,4000\n",
             "1.5,2\r\n-3,4000",
             "1.5,2\r-3,4000\r",
             " 1.5 , +2 \n -3, 4e3\n",
             "\"1.5\",\"2\"\n\"-3\",\"4000\"\n",
             "x,y\n1.5,2\n-3,4000\n",
             "Run 3 results,\n,\nx (m),y (m)\n1.5,2\n,\n\n-3,4000\n,\n",
             "sep=;\n1,5;2\n-3;4000\n",
             "\"1,5\",2\n-3,4000\n",
             "1.5,2,\n-3,4000,\n",
             "1.5\t2\n-3\t4000\n",
             "x,y\n-,m/s\n1.5,2\n−3,4000\n",
             "# x y\n   1.5    2\n  -3.0 4.0D+03  # the last\n# end\n",
         }) {
        const NumberTable table = parse_number_table(text, Scalar::f64, "t.csv");
        EXPECT_THAT(table.shape, ElementsAre(2, 2)) << text;
        EXPECT_THAT(test::elements_in<double>(table.scalars), ElementsAre(1.5, 2, -3, 4000)) << text;
    }
}

TEST(NumberTable, OneRowOrOneColumnIsAVector) {
    EXPECT_THAT(parse_number_table("1 2 3", Scalar::i32, "").shape, ElementsAre(3));
    EXPECT_THAT(parse_number_table("count\n1\n2.0\n3e0\n", Scalar::i32, "").shape, ElementsAre(3));
}

TEST(NumberTable, WholeNumbersKeepAllTheirBits) {
    const NumberTable table = parse_number_table("18446744073709551615 9007199254740993 0xD0", Scalar::u64, "");
    EXPECT_THAT(test::elements_in<std::uint64_t>(table.scalars), ElementsAre(UINT64_MAX, 9007199254740993U, 208));
}

TEST(NumberTable, AMissingOrMistypedNumberIsNeverTakenForAHeader) {
    EXPECT_THAT(table_refusal("1O\n2\n"), Mentions("t.csv:1", "'1O'"));
    EXPECT_THAT(table_refusal("１．５\n2\n"), Mentions("t.csv:1", "not a number"));
    EXPECT_THAT(table_refusal("1\n\"\"\n2\n"), Mentions("t.csv:2", "empty"));
    EXPECT_THAT(table_refusal("NA\n2\n"), Mentions("t.csv:1", "'NA'"));
    EXPECT_THAT(table_refusal("a,1\n2,3\n"), Mentions("t.csv:1", "'a'"));
    EXPECT_THAT(table_refusal("1\n#N/A\n2\n"), Mentions("t.csv:2", "#N/A"));
    EXPECT_THAT(table_refusal("1,2,3\n4,,6\n"), Mentions("t.csv:2", "empty"));
    EXPECT_THAT(table_refusal("x,y\n1,\n2,\n"), Mentions("t.csv:2", "empty"));
    EXPECT_THAT(table_refusal("1,2\n3,4\nthe end\n"), Mentions("t.csv:3", "'the end'"));
    EXPECT_THAT(table_refusal("1,2\n3,4\nTotal,6\n"), Mentions("t.csv:3", "'Total'"));
}

TEST(NumberTable, WhatIsAmbiguousOrDoesNotFitIsRefused) {
    EXPECT_THAT(table_refusal("1,234;2\n3;4\n"), Mentions("t.csv:1", "1,234", "thousands"));
    EXPECT_THAT(table_refusal("1,5;2\n1.234;4\n"), Mentions("t.csv:2", "both"));
    EXPECT_THAT(table_refusal("1,2\n3\n4,5\n"), Mentions("t.csv:2", "1 numbers"));
    EXPECT_THAT(table_refusal("1\n2.5\n", Scalar::i32), Mentions("t.csv:2", "2.5", "int"));
    EXPECT_THAT(table_refusal("x,y\n"), Mentions("no row"));
}

}  // namespace
}  // namespace pdlb::core
