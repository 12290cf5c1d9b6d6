#include "io/jobfile/job_folder.hpp"

namespace pdlb::io {
namespace {

using test::Mentions;

class Expressions : public test::JobFolder {
protected:
    static std::string file_with(const std::string& expression) {
        return R"([{LAUNCH, "buffers": {"b": {"type": "int", "shape": [2, 3, 5]}}, "params": {"x": ")" + expression +
               R"(", "n": 49}}])";
    }
    /// Or why the job fails.
    std::string value(const std::string& expression) {
        const PreparedJob job = load(file_with(expression)).at(0);
        return job.error.empty() ? format_value(job.params.at(0).value) : job.error;
    }
};

TEST_F(Expressions, FollowTheUsualRules) {
    for (const auto& [expression, expected] :
         std::initializer_list<std::pair<const char*, const char*>>{{"1 + 2 * 3", "7"},
                                                                    {"(1 + 2) * 3", "9"},
                                                                    {"10 - 3 - 2", "5"},
                                                                    {"7 / 2", "3.5"},
                                                                    {"2^3^2", "512"},
                                                                    {"-2^2", "-4"},
                                                                    {"2^-1", "0.5"},
                                                                    {"2 * -3", "-6"},
                                                                    {"-1 % 5", "4"},
                                                                    {"7 % 4", "3"},
                                                                    {"-8 % 4", "0"},
                                                                    {"-2147483647 % 10", "3"},
                                                                    {"2147483648 % 10", "8"},
                                                                    {"7 % -4", "-1"},
                                                                    {"1e6", "1000000"},
                                                                    {".5", "0.5"},
                                                                    {"0xff", "255"},
                                                                    {"min(3, n, 2)", "2"},
                                                                    {"max(3, n)", "49"},
                                                                    {"floor(-0.5)", "-1"},
                                                                    {"ceil(n / 8)", "7"},
                                                                    {"abs(-2)", "2"},
                                                                    {"roundup(1000, 64)", "1024"},
                                                                    {"roundup(64, 64)", "64"},
                                                                    {"n >= 49 && n != 3", "1"},
                                                                    {"1 || 1 && 0", "1"},
                                                                    {"!n", "0"},
                                                                    {"0 && 1 / 0", "0"},
                                                                    {"-inf", "-inf"},
                                                                    {"b.size", "30"},
                                                                    {"b.dim0", "2"},
                                                                    {"b.width", "5"},
                                                                    {"b.height", "3"}}) {
        EXPECT_EQ(value(expression), expected) << expression;
    }
}

TEST_F(Expressions, IntegerResultsAreExact) {
    for (const auto& [expression, expected] :
         std::initializer_list<std::pair<const char*, const char*>>{{"log2(2^29)", "29"},
                                                                    {"2^64 - 1", "18446744073709551615"},
                                                                    {"9007199254740993 + 2", "9007199254740995"},
                                                                    {"3^40", "12157665459056928801"},
                                                                    {"(n + 1 - 1) / 7 + 1", "8"},
                                                                    {"1 / n * n", "1"},
                                                                    {"0.07 * 100", "7"},
                                                                    {"floor(0.29 * 100)", "29"},
                                                                    {"sqrt(4294967295^2)", "4294967295"},
                                                                    {"1000^(1/3)", "10"},
                                                                    {"-9223372036854775808", "-9223372036854775808"},
                                                                    {"0.1 + 0.2", "0.30000000000000004"}}) {
        EXPECT_EQ(value(expression), expected) << expression;
    }
}

TEST_F(Expressions, AValueThatDoesNotExistFailsOnlyItsJob) {
    EXPECT_THAT(value("1 / (n - 49)"), Mentions("jobs.json:1:", "divides by zero"));
    EXPECT_THAT(value("sqrt(-1)"), Mentions("no real value"));
    EXPECT_THAT(value("log2(0)"), Mentions("above zero"));
    EXPECT_THAT(value("10^400"), Mentions("too large"));
    EXPECT_THAT(value("b.dim3"), Mentions("[2, 3, 5]"));
    EXPECT_THAT(job_with(R"("buffers": {"a": {"type": "int", "shape": "7 / 2"}})").error, Mentions("3.5", "roundup"));
}

TEST_F(Expressions, WrongSyntaxRefusesTheFile) {
    for (const auto& [expression, advice] :
         std::initializer_list<std::pair<const char*, const char*>>{{"n = 3", "=="},
                                                                    {"1,5", "decimal point"},
                                                                    {"2**3", "2^10"},
                                                                    {"{n}", "no braces"},
                                                                    {"(1", "')'"},
                                                                    {"", "the end"},
                                                                    {"1 < n < 3", "&&"},
                                                                    {"sin(1)", "roundup"},
                                                                    {"m + 1", "unknown name 'm'"},
                                                                    {"b", "b.size"},
                                                                    {"b[0]", "only in steps"},
                                                                    {"b.length", "dim0"},
                                                                    {"x", "x -> x"},
                                                                    {"photo", "{\"text\": \"photo\"}"}}) {
        EXPECT_THAT(refusal(file_with(expression)), Mentions("jobs.json:1:", advice)) << expression;
    }
}

TEST_F(Expressions, DepthIsLimited) {
    std::string sum = "1";
    for (int term = 0; term < 10000; ++term) sum += "+1";
    for (const std::string& expression : {sum, std::string(10000, '('), std::string(10000, '-')}) {
        EXPECT_THAT(refusal(file_with(expression)), Mentions("limit of 128"));
    }
    std::string chain = R"("p0": 1)";
    for (int link = 1; link < 100; ++link) chain += fmt::format(R"(, "p{}": "p{}")", link, link - 1);
    EXPECT_THAT(refusal(R"([{LAUNCH, "params": {)" + chain + "}}]"), Mentions("limit of 32"));
}

}  // namespace
}  // namespace pdlb::io
