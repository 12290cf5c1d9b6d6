#include "support/settings.hpp"

#include <map>

#include "common/scratch.hpp"
#include "support/files.hpp"

namespace pdlb {
namespace {

std::string project_file(const std::filesystem::path& name) {
    return read_file(PDLB_SOURCE_DIR / name, SIZE_MAX);
}

/// The text of each file below a folder of the project, by its path in the project.
std::map<std::string, std::string> project_files(const std::filesystem::path& folder) {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(PDLB_SOURCE_DIR / folder)) {
        if (entry.is_regular_file()) files[entry.path().lexically_relative(PDLB_SOURCE_DIR)] = project_file(entry);
    }
    return files;
}

TEST(Settings, AreReadAtEachCall) {
    for (const char* value : {"one", "two", ""}) {
        const test::ScopedVariable variable("PDLB_LOAD", value);
        EXPECT_EQ(env::pdlb_load.value(), value);
        EXPECT_STREQ(env::pdlb_load.find(), value);
    }
    EXPECT_EQ(EnvironmentVariable{"PDLB_NOT_SET"}.find(), nullptr);
    EXPECT_EQ(EnvironmentVariable{"PDLB_NOT_SET"}.value(), "");
}

TEST(Settings, AreAllNamedInTheManual) {
    std::string manual;
    for (const auto& [path, text] : project_files("docs")) {
        if (path.ends_with(".md")) manual += text;
    }
    const std::string header = project_file("src/support/settings.hpp");
    std::vector<std::string> names;
    for (std::size_t at = 0; (at = header.find("\"PDLB_", at)) != std::string::npos;) {
        ++at;
        names.push_back(header.substr(at, header.find('"', at) - at));
        EXPECT_NE(manual.find(names.back()), std::string::npos) << "docs/ does not name " << names.back();
    }
    EXPECT_THAT(names, testing::Contains("PDLB_HOME"));
}

TEST(Settings, AreReadInOneFile) {
    std::vector<std::string> readers;
    for (const char* folder : {"src", "tools"}) {
        for (const auto& [path, text] : project_files(folder)) {
            const testing::Matcher<const std::string&> calls = testing::ContainsRegex("[^a-z\"]getenv\\(");
            if (calls.Matches(text)) readers.push_back(path);
        }
    }
    EXPECT_THAT(readers, testing::ElementsAre("src/support/settings.cpp"));
}

// CMake's own flags for a Release build define NDEBUG. The presets, which the scripts test with, replace them.
TEST(Presets, KeepAssertsActive) {
    EXPECT_THAT(project_file("CMakePresets.json"), testing::AllOf(test::Mentions(R"("CMAKE_CXX_FLAGS_RELEASE": "-O2)"),
                                                                  testing::Not(test::Mentions("NDEBUG"))));
}

}  // namespace
}  // namespace pdlb
