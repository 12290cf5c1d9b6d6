#include "job/program.hpp"

#include "common/scratch.hpp"

namespace pdlb::inline job {
namespace {

using namespace test;
using testing::HasSubstr;
using testing::Not;

class Assembling : public testing::Test {
protected:
    ProgramSource assemble(const std::string& text, const std::string& options = "") const {
        return *assemble_program(
            {.parts = {{"k.cl", text, folder_.path()}}, .options = options, .folder = folder_.path()});
    }

    Scratch folder_;
};

TEST_F(Assembling, WritesHeadersInAndKeepsTheLineNumbersTrue) {
    folder_.write("my headérs/a.h", "\xEF\xBB\xBF#include \"deep/b.h\"\r\nint a;");
    folder_.write("my headérs/deep/b.h", "int b;");
    const ProgramSource program = assemble("/* one\n two */ # include <a.h> // why\nint k;", "-I 'my headérs' -w");
    EXPECT_THAT(program.text,
                Mentions("#line 1 \"deep/b.h\"\nint b;", "#line 2 \"a.h\"\nint a;", "#line 3 \"k.cl\"\nint k;"));
    EXPECT_THAT(program.options, testing::ElementsAre("-w"));
}

TEST_F(Assembling, AngleBracketsInAHeaderLookBesideItLast) {
    folder_.write("lib/lib.h", "#include <config.h>\n#include <own.h>");
    folder_.write("lib/config.h", "int usual;");
    folder_.write("lib/own.h", "int own;");
    folder_.write("config.h", "int other;");
    folder_.write("user/config.h", "int chosen;");
    EXPECT_THAT(assemble("#include \"lib/lib.h\"", "-I user").text, Mentions("int chosen;", "int own;"));
}

TEST_F(Assembling, AnEditedHeaderChangesTheDigest) {
    folder_.write("a.h", "#define SCALE 2");
    const Digest before = assemble("#include \"a.h\"").digest;
    EXPECT_EQ(assemble("#include \"a.h\"").digest, before);
    folder_.write("a.h", "#define SCALE 3");
    EXPECT_NE(assemble("#include \"a.h\"").digest, before);
}

TEST_F(Assembling, LeavesIncludesInCommentsAndMissingFilesToTheCompiler) {
    folder_.write("a.h", "int a;");
    const ProgramSource program =
        assemble("/*\n#include \"a.h\"\n*/\n// \\\n#include \"a.h\"\n#if 0\n#include \"no.h\"\n#endif");
    EXPECT_THAT(program.text, Not(HasSubstr("int a;")));
    EXPECT_THAT(program.text, HasSubstr("#include \"no.h\""));
}

TEST_F(Assembling, HeadersThatIncludeEachOtherEndAndPragmaOnceBecomesAGuard) {
    folder_.write("a.h", "#pragma once\n#include \"b.h\"\nint a;");
    folder_.write("b.h", "#pragma once\n#include \"a.h\"\nint b;");
    const std::string text = assemble("#include \"a.h\"").text;
    EXPECT_THAT(text, Mentions("int a;", "int b;", "#ifndef PDLB_ONCE_"));
    EXPECT_THAT(text, Not(HasSubstr("#pragma")));
}

TEST_F(Assembling, AComputedIncludeIsLeftToThePreprocessorAndNeverCached) {
    folder_.write("a.h", "int a;");
    const auto computed = [&] { return assemble("#include HEADER", R"(-DHEADER=\"a.h\")"); };
    EXPECT_THAT(computed().text, Mentions("#define HEADER \"a.h\"", "#include HEADER"));
    EXPECT_THAT(computed().search_folders, testing::Contains(folder_ / "."));
    EXPECT_THAT(computed().headers, testing::ElementsAre(folder_ / "a.h"));
    EXPECT_NE(computed().digest, computed().digest);
}

TEST_F(Assembling, RefusesHeadersThatMultiplyPastTheLimit) {
    folder_.write("0.h", std::string(1 << 20, ' '));
    for (int level = 1; level <= 30; ++level) {
        const std::string include = "#include \"" + std::to_string(level - 1) + ".h\"\n";
        folder_.write(std::to_string(level) + ".h", include + include);
    }
    EXPECT_THAT(error_from([&] { assemble("#include \"30.h\""); }), Mentions("limit of 64 MiB"));
}

}  // namespace
}  // namespace pdlb::inline job
