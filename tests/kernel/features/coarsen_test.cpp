#include "kernel/features/analyzed.hpp"

namespace pdlb::test {
namespace {

/// The answer for a kernel with this body, which `before` and `after` surround.
kernel::ProgramAnalysis coarsened(const std::string& body, const std::string& before = "",
                                  const std::string& after = "") {
    const std::string code = before +
                             "\nkernel void k(global int* a, global int* b, int n) {\nint i = get_global_id(0);\n" +
                             body + "\n}\n" + after;
    const auto program = assemble_program({.parts = {{"k.cl", code}}});
    const kernel::AnalysisRequest request{program.get(), {}, {"k", 0, 4}};
    return *kernel::Analyzer(Home{}).analyze(std::array{request}).front();
}

TEST(Coarsening, RefusesABodyThatItCannotWriteAnew) {
    std::string long_body;
    for (int line = 0; line < 4000; ++line) long_body += "a[i] += b[i];\n";
    const std::vector<std::pair<std::string, std::string>> refusals{
        {"a[i] = 1; if (b[i]) return; a[i] = 2;", "return at different points"},
        {"for (int j = 0; j < n; ++j) if (b[i + j]) return;", "return at different points"},
        {"if (i++ > n) return;", "return at different points"},
        {"if (i > n) goto end; a[i] = 1; end:;", "a label"},
        {"a[i] = ({ n; });", "an extension"},
        {"a[i] = __func__[0];", "an extension"},
        {"a[i] = get_global_id(n);", "not a constant"},
        {"typedef int number; a[i] = 1;", "a type or a table"},
        {"constant int table[] = {1, 2}; a[i] = table[n];", "a type or a table"},
        {"long wide = 1; { char wide = i; __typeof__(wide) same = n; a[i] = same; }", "type of an expression"},
        {"int pdlb_id = 1; a[get_global_id(0)] = pdlb_id;", "reserved"},
        {"a[i] = '\1';", "reserved"},
        {"{\n#pragma OPENCL FP_CONTRACT OFF\na[i] = 1; }", "a pragma"},
        {"#undef M_PI\na[i] = 1;", "a pragma"},
        {"int t[sizeof(i)] = {n}; a[i] = t[0];", "does not compile"},
        {long_body, "too long"}};
    for (const auto& [body, reason] : refusals) {
        const kernel::ProgramAnalysis answer = coarsened(body);
        EXPECT_FALSE(answer.text) << reason;
        EXPECT_THAT(answer.error, Mentions(reason));
    }
}

TEST(Coarsening, RefusesAKernelWhoseIdIsAskedForElsewhere) {
    EXPECT_THAT(coarsened("a[i] = id();", "int id(void) { return get_global_id(0); }").error,
                Mentions("a helper asks"));
    EXPECT_THAT(coarsened("a[i] = n;", "", "kernel void caller(global int* a) { k(a, a, 1); }").error,
                Mentions("it is called"));
}

TEST(Coarsening, KeepsASumInARegisterOnlyIfNothingElseCanTouchIt) {
    const auto keeps = [](const std::string& body) {
        const kernel::ProgramAnalysis answer = coarsened(body);
        EXPECT_EQ(answer.error, "") << body;
        return answer.text.value_or("").find("pdlb_sum") != std::string::npos;
    };
    EXPECT_TRUE(keeps("for (int j = 0; j < n; ++j) a[i] += b[j];"));
    EXPECT_TRUE(keeps("if (i < n) for (int j = 0; j < n; ++j) { a[i * 2] = a[i * 2] * 3; b[i] = j; }"));
    for (const char* body :
         {"for (int j = 0; j < n; ++j) a[i * n + j] += 1;", "for (int j = 0; j < n; ++j) a[i * n] += a[i * n + j];",
          "for (int j = 0; j < n; ++j) if (b[j]) a[i] += 1;", "for (int j = 0; j < n; ++j) a[b[i]] += 1;",
          "for (int j = 0; j++ < n;) a[i] += 1;", "for (int j = 0; j < n; ++j) { a[i] += 1; if (j > 3) return; }",
          "for (int j = 0; j < n; ++j) { if (j > 3) break; a[i] += 1; }",
          "global int* p = a + i; for (int j = 0; j < n; ++j) a[i] += *p;",
          "global int* p = &a[i]; for (int j = 0; j < n; ++j) a[i] += *p;",
          "int* p = &i; for (int j = 0; j < n; ++j) { a[i] += 1; *p += 64; }"})
        EXPECT_FALSE(keeps(body)) << body;
}

}  // namespace
}  // namespace pdlb::test
