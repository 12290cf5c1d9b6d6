#include "io/formats/csv.hpp"

#include "common/scratch.hpp"
#include "io/formats/parameter_table.hpp"

namespace pdlb::io {
namespace {

using test::Mentions;
using testing::ElementsAre;

/// The names, then the values, with text in angle brackets.
std::string cases_in(const std::string& text) {
    const ParameterTable table = parse_parameter_table(text, "t.csv");
    std::string all;
    for (const std::string& name : table.names) all += name + " ";
    all += "=";
    for (const Value& value : table.values) {
        all += number_in(value) ? " " + format_plain_value(value) : " <" + format_value(value) + ">";
    }
    return all;
}

std::string cases_refusal(const std::string& text) {
    return test::error_from([&] { cases_in(text); });
}

TEST(ParameterTable, AQuotedCellIsNoComment) {
    EXPECT_EQ(cases_in("what,n\n\"# of runs\",2\n# gone,3\nb,4\n"), "what n = <# of runs> 2 <b> 4");
}

TEST(ParameterTable, ReadsAlikeHoweverItWasSaved) {
    for (const char* text : {
             "tag,x,n\nrun #1,1.5,2\nb,-3,4000\n",
             "tag,x,n\r\nrun #1,1.5,2\r\nb,-3,4000",
             "tag,x,n\rrun #1,1.5,2\rb,-3,4000\r",
             "tag,x,n\r\r\nrun #1,1.5,2\r\r\nb,-3,4000\r\r\n",
             " tag , x , n\n run #1 , 1.50 , +2\nb,−3,4E+03\n",
             "\"tag\",\"x\",\"n\"\n\"run #1\",\"1,5\",\"2\"\n\"b\",\"-3\",\"4000\"\n",
             "sep=;\ntag;x;n\nrun #1;1,5;2\nb;-3;4000\n",
             "tag\tx\tn\nrun #1\t1,5\t2\nb\t-3\t4000\n",
             "tag|x|n\nrun #1|1.5|2\nb|-3|4000\n",
             "Study, third try;;;\nRun;3;;\n;;;\ntag;x;n;\nrun #1;1,5;2;\n;;;\nb;-3;4000;\n;;;\n",
             "# one, two, three\ntag,x,n\nrun #1,1.5,2\n# a,0,0\nb,-3,4000\n#end\n",
             "# tag,x,n\nrun #1,1.5,2\nb,-3,4000\n",
             ",tag,x,n\n0,run #1,1.5,2\n1,b,-3,4000\n",
             "#,tag,,x,n\n1,run #1,,1.5,2\n2,b,,-3,4000\n",
             "tag,x,n\nrun #1,1.5,2\ntag,x,n\nb,-3,4000\n",
         }) {
        EXPECT_EQ(cases_in(text), "tag x n = <run #1> 1.5 2 <b> -3 4000") << text;
    }
}

TEST(ParameterTable, ALoneColumnHasNoSeparator) {
    EXPECT_EQ(cases_in("Rates\n\nx\n0,5\n1,25\n"), "x = 0.5 1.25");
    EXPECT_EQ(cases_in("file\nmy a.npy\nb.npy\n"), "file = <my a.npy> <b.npy>");
}

TEST(ParameterTable, HeadingsBecomeNamesAndCodesStayText) {
    EXPECT_EQ(cases_in("mass (kg),2nd try,größe,id,word\n1,2,,007,nan\n3,n/a,5,12,x\n6,7,8,1,y\n"),
              "mass_kg _2nd_try größe id word = 1 2 <> <007> <nan> 3 <n/a> 5 <12> <x> 6 7 8 <1> <y>");
}

TEST(ParameterTable, HeadingsMayBeNumbers) {
    EXPECT_EQ(cases_in("town,2019,2020\nUlm,1,2\n"), "town _2019 _2020 = <Ulm> 1 2");
    EXPECT_EQ(cases_in("Census\n\ntown;n;2020\nUlm;1,5;2\nHof;n/a\n"), "town n _2020 = <Ulm> 1.5 2 <Hof> <n/a> <>");
    EXPECT_EQ(cases_in("town,2020\nUlm,1\nHof,NA\n"), "town _2020 = <Ulm> 1 <Hof> <NA>");
    EXPECT_EQ(cases_in(",a,b\nx,y,5\" disk\n"), "a b = <y> <5\" disk>");
}

TEST(ParameterTable, ARowOfWordsAmongTheDataIsNoHeader) {
    EXPECT_EQ(cases_in("x,2020\nq,1\nx,none\nz,3\n"), "x _2020 = <q> 1 <x> <none> <z> 3");
    EXPECT_EQ(cases_in("id,2020\na,x\n"), "id _2020 = <a> <x>");
    EXPECT_EQ(cases_in("id\nctrl\nblank\n17\n"), "id = <ctrl> <blank> <17>");
    EXPECT_THAT(cases_refusal("a\nb\na\nc\n"), Mentions("t.csv:3", "the header again"));
    EXPECT_EQ(cases_in("Run,3\n\nid,x\na,1\n"), "id x = <a> 1");
    EXPECT_EQ(cases_in("My rates\nx\n1\nx\n2\n"), "x = 1 2");
}

TEST(ParameterTable, WhatCannotBeReadIsRefusedWithItsLine) {
    EXPECT_THAT(cases_refusal("a,b\n\"x\ny\",1\n1,5,2\n"), Mentions("t.csv:4", "3 cells"));
    EXPECT_THAT(cases_refusal("a,b\n1,2\n\"x,3\ny,4\n"), Mentions("t.csv:3", "quote"));
    EXPECT_THAT(cases_refusal("a,b\n\"x\" y,3\nz,\"w\"\n"), Mentions("t.csv:2", "quote"));
    EXPECT_THAT(cases_refusal("a;b\n1,234;2\n"), Mentions("t.csv:2", "thousands"));
    EXPECT_THAT(cases_refusal("a;b\n1,5;1.234\n"), Mentions("t.csv:2", "both"));
    EXPECT_THAT(cases_refusal("a b,a-b\n1,2\n"), Mentions("t.csv:1", "second 'a_b'"));
    EXPECT_THAT(cases_refusal("a,,b\n1,2,3\n"), Mentions("column 2 has no name"));
    EXPECT_THAT(cases_refusal("a,b\nx,1\ny,2.5\nTotal,3.5\n"), Mentions("t.csv:4", "adds up"));
    EXPECT_EQ(cases_in("a,b\nmin,1\nmax,1\nsum,1\n"), "a b = <min> 1 <max> 1 <sum> 1");
    EXPECT_THAT(cases_refusal("1,2\n3,4\n"), Mentions("no header"));
    EXPECT_THAT(cases_refusal("a,b\n"), Mentions("a row for each job"));
}

TEST(Csv, TextStaysTextInASpreadsheetAndReadsBack) {
    const Cells cells{"=1+1", "@x", "-a", "-1.5", "'q", "a,\"b\"\nc", "x;=y", "\t=1"};
    const std::string row = format_csv_row(cells);
    EXPECT_EQ(row, "'=1+1,'@x,'-a,-1.5,''q,\"a,\"\"b\"\"\nc\",\"x;=y\",\"'\t=1\"\n");
    EXPECT_EQ(parse_csv_table("a,b,c,d,e,f,g,h\n" + row, "").rows.at(0).cells, cells);
    EXPECT_THAT(parse_csv_table("a,b\n1\n", "").rows.at(0).cells, ElementsAre("1", ""));
}

}  // namespace
}  // namespace pdlb::io
