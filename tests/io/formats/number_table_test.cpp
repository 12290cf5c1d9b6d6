#include "io/formats/number_table.hpp"

#include "common/arrays.hpp"
#include "common/scratch.hpp"

namespace pdlb::io {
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
             "Run 3 results,\n,\nx (m),y (m)\n1.5,2\n\n-3,4000\n,\n",
             "sep=;\n1,5;2\n-3;4000\n",
             "\"1,5\",2\n-3,4000\n",
             "1.5,2,\n-3,4000,\n",
             "1.5\t2\n-3\t4000\n",
             "x,y\n-,m/s\n1.5,2\n−3,4000\n",
             "# x y\n   1.5    2\n  -3.0 4.0D+03  # the last\n# end\n",
             "1.5|2\n-3|4000\n",
             "1.5,\t2\n-3,\t4000\n",
             " 1.5 \t 2\n-3  4000\n",
             "Results, day 1\n1,5;2\n-3;4000\n",
             "The 5\" disk\n#1,1\n#########\n#TODO\n1.5,2\r\r\n-3,4000\r\r\n",
             "Sample #1,Sample #2\n1.5,2\n-3,4000\n",
             ",a,b\n0,1.5,2.0\n1,-3.0,4000.0\n",
             ",0,1\n0,1.5,2.0\n1,-3.0,4000.0\n",
             "\"\";\"a\";\"b\"\n\"1\";1,5;2\n\"2\";-3;4000\n",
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

TEST(NumberTable, IntegersKeepAllTheirBits) {
    const NumberTable table = parse_number_table(
        "18446744073709551615 9007199254740993 0xD0 9007199254740995.0 1.0000000000000000001e19", Scalar::u64, "");
    EXPECT_THAT(test::elements_in<std::uint64_t>(table.scalars),
                ElementsAre(UINT64_MAX, 9007199254740993U, 208, 9007199254740995U, 10000000000000000001U));
}

TEST(NumberTable, AMissingOrMistypedNumberIsNeverTakenForAHeader) {
    EXPECT_THAT(table_refusal("1O\n2\n"), Mentions("t.csv:1", "'1O'"));
    EXPECT_THAT(table_refusal("１．５\n2\n"), Mentions("t.csv:1", "not a number"));
    EXPECT_THAT(table_refusal("1\n\"\"\n2\n"), Mentions("t.csv:2", "empty"));
    EXPECT_THAT(table_refusal("**** ****\n2 3\n4 5\n"), Mentions("t.csv:1", "words for numbers"));
    EXPECT_THAT(table_refusal("∞\n2\n"), Mentions("t.csv:1", "words for numbers"));
    EXPECT_THAT(table_refusal("NA\n2\n"), Mentions("t.csv:1", "'NA'"));
    EXPECT_THAT(table_refusal("a,1\n2,3\n"), Mentions("t.csv:1", "'a'"));
    EXPECT_THAT(table_refusal("1\n#N/A\n2\n"), Mentions("t.csv:2", "#N/A"));
    EXPECT_THAT(table_refusal("1,2,3\n4,,6\n"), Mentions("t.csv:2", "empty"));
    EXPECT_THAT(table_refusal("x,y\n1,\n2,\n"), Mentions("t.csv:2", "empty"));
    EXPECT_THAT(table_refusal("1,2\n3,4\nthe end\n"), Mentions("t.csv:3", "'the end'"));
    EXPECT_THAT(table_refusal("1,2\n3,4\nTotal,6\n"), Mentions("t.csv:3", "'Total'"));
}

TEST(NumberTable, ASpreadsheetsErrorIsNoComment) {
    for (const std::string error : {"#SPILL!", "#CALC!", "#NAME?", "#WERT!", "#¡VALOR!", "#ДЕЛ/0!", "#NV", "#####",
                                    "#Error", "#div/0!", "#HIÁNYZIK"}) {
        EXPECT_THAT(table_refusal("1,2\n" + error + ",4\n5,6\n"), Mentions("t.csv:2", error));
        EXPECT_THAT(table_refusal("1, " + error + ",3\n"), Mentions("t.csv:1", error));
    }
    EXPECT_THAT(table_refusal("a,b\n#BAD,4\n5,6\n"), Mentions("t.csv:2", "#BAD"));
    EXPECT_THAT(table_refusal("1 2\n##### 4\n5 6\n"), Mentions("t.csv:2", "#####"));
    EXPECT_THAT(table_refusal("x\n1.5\n#####\n2.5\n"), Mentions("t.csv:3", "#####"));
    EXPECT_THAT(table_refusal("x\n(1.5)\n2.5\n"), Mentions("t.csv:2", "(1.5)"));
    for (const char* commented : {"#rate,50\n1,2\n#3,4\n# n,7\n#######\n5,6\n", "1 2\n#Block 2\n#error in run 3\n5 6\n",
                                  "1\n2\n#\n5\n6\n#end\n"}) {
        EXPECT_THAT(test::elements_in<double>(parse_number_table(commented, Scalar::f64, "t.csv").scalars),
                    ElementsAre(1, 2, 5, 6))
            << commented;
    }
    EXPECT_THAT(table_refusal("x\nErr:502\n2\n"), Mentions("t.csv:2", "Err:502"));
}

TEST(NumberTable, WhatCanBeReadInTwoWaysNeedsAShape) {
    struct Case {
        const char* text;
        const char* cause;
        std::size_t scalars;
    };
    for (const auto& [text, cause, scalars] : {
             Case{"0,1\n0.5,7.0\n2.5,3.0\n", "1: this row may be data, or a header", 6},
             Case{"0\n0.5\n7.0\n", "1: this row may be data, or a header", 3},
             Case{"2019,2020\n5,7\n", "1: this row may be data, or a header", 4},
             Case{"1990,2000\n5,7\n", "1: this row may be data, or a header", 4},
             Case{"n\n1,200,300\n3,400,500\n", "2: this row may be several numbers", 6},
             Case{"n\n1.200,5\n3.400,25\n", "2: this row may be several numbers", 4},
             Case{"x,y\nfailed,#N/A\n5,7\n", "2: this row may be a header", 2},
             Case{"x\nerror\n5\n7\n", "2: this row may be a header", 2},
             Case{" a b\n0 5 6\n1 7 8\n", "1: this header has 2 cells", 6},
             Case{" a b\n3 1.5 2.5\n7 3.5 4.5\n", "1: this header has 2 cells", 6},
             Case{"Title,x,y\n,a,b\n0,1.5,2.5\n", "2: the first column may be data", 3},
             Case{"n\n1 200\n3 400\n", "2: '1 200' may be two numbers", 4},
             Case{"mass\nabout 2\n3\n4\n", "2: 'about 2' may be a header", 2},
             Case{"mass\n0,5\n7,75\n", "2: '0,5' may be two numbers", 4},
             Case{"3,25\n7,05\n", "1: '3,25' may be two numbers", 4},
             Case{"x,y\n1,5,2,5\n3,5,4,5\n", "1: this header has 2 cells", 8},
             Case{"\"x\" \"y\"\n\"1\" 5 6\n\"2\" 7 8\n", "1: this header has 2 cells", 6},
             Case{"x\n1\n\n3\n4\n", "3: this row is empty", 3},
             Case{"x,y\n1,2\n,\n5,6\n", "3: this row is empty", 4},
         }) {
        EXPECT_THAT(table_refusal(text), Mentions(std::string("t.csv:") + cause, "\"shape\"")) << text;
        EXPECT_EQ(parse_number_table(text, Scalar::f64, "t.csv", scalars).scalars.size(), 8 * scalars) << text;
    }
    EXPECT_THAT(table_refusal(",a\n0,1.5\n3,2.5\n"), Mentions("t.csv:3", "index=False"));
    for (const char* plain :
         {"0,1,2\n3,4,5\n", "0\n0.5\n1\n1.5\n2\n2.5\n", "a,b,c\n0,1,2\n7,8,9\n", "0 1\n5 6\n7 8\n",
          "1\n\n2\n\n3\n\n4\n\n5\n\n6\n", "n,x\n,m\n1,5\n2,6\n3,7\n", "My results\n3 1.5 2\n7 3.5 4\n"}) {
        EXPECT_EQ(count_elements(parse_number_table(plain, Scalar::f64, "t.csv").shape), 6U) << plain;
    }
}

TEST(NumberTable, WhatIsAmbiguousOrDoesNotFitIsRefused) {
    EXPECT_THAT(table_refusal("1,234;2\n3;4\n"), Mentions("t.csv:1", "1,234", "thousands"));
    EXPECT_THAT(table_refusal("1,5;2\n1.234;4\n"), Mentions("t.csv:2", "both"));
    EXPECT_THAT(table_refusal("1,2\n3\n4,5\n"), Mentions("t.csv:2", "1 numbers"));
    EXPECT_THAT(table_refusal("1\n2.5\n", Scalar::i32), Mentions("t.csv:2", "2.5", "int"));
    EXPECT_THAT(table_refusal("x,y\n"), Mentions("no row"));
}

}  // namespace
}  // namespace pdlb::io
