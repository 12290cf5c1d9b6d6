#include "frontend/run/journal.hpp"

#include "common/scratch.hpp"

namespace pdlb::run {
namespace {

using test::Mentions;

class Journals : public testing::Test {
protected:
    static JournalRecord record(std::uint64_t number) {
        return {{1, number}, {2, 3}, "gpu0", {{{4, 5, 6}, {7, 8}}}, {}, {{std::byte{9}}}};
    }
    void append(std::uint64_t number, const std::string& name = "job") {
        Journal(path, warn, [] { return false; }).add(record(number), name);
    }

    test::Scratch folder;
    std::filesystem::path path = folder / "out/jobs.journal";
    std::string warnings;
    Warn warn = [this](const std::string& text) { warnings += text; };
};

TEST_F(Journals, VersionOneIsStillRead) {
    folder.write(path,
                 "pdlb1 0437614f51d644c2 "
                 "01000000000000000a00000000000000"                          // cache key
                 "02000000000000000300000000000000"                          // identity
                 "0400000067707530"                                          // device
                 "01000000040000000000000005000000000000000600000000000000"  // one input: its stamp
                 "07000000000000000800000000000000"                          // and its contents
                 "00000000"                                                  // no outputs
                 "010000000100000009"                                        // values
                 " two lines\n");
    const JournalRecord read = read_journals(path, warn).at({1, 10}).at(0);
    EXPECT_EQ(read.device, "gpu0");
    EXPECT_EQ(read.inputs.at(0).stamp, (io::FileStamp{4, 5, 6}));
    EXPECT_EQ(read.values, record(10).values);
}

TEST_F(Journals, VersionTwoNeverChanges) {
    JournalRecord stored = record(10);
    stored.inputs = {{{4, 5, 6, 11}, {7, 8}, io::Fingerprint::Check::stamp_or_contents}};
    stored.watched = {{"h", false, {}}};
    Journal(path, warn, [] { return false; }).add(stored, "two\nlines");
    const std::string line = folder.read(path);
    EXPECT_EQ(line.substr(0, 6) + line.substr(23),
              "pdlb2 "
              "01000000000000000a00000000000000"                          // cache key
              "02000000000000000300000000000000"                          // identity
              "0400000067707530"                                          // device
              "01000000040000000000000005000000000000000600000000000000"  // one input: its stamp,
              "0b00000000000000"                                          // its inode,
              "07000000000000000800000000000000"                          // its contents
              "0100000000000000"                                          // and its check
              "00000000"                                                  // no outputs
              "010000000100000009"                                        // values
              "01000000010000006800" +                                    // one watched file, which is missing
                  std::string(112, '0') +
                  " two lines\n");
    EXPECT_EQ(read_journals(path, warn).at({1, 10}).at(0).watched.at(0).path, "h");
}

TEST_F(Journals, ATornTailCostsOnlyItsOwnRecord) {
    append(1);
    const std::string first = folder.read(path);
    append(2);
    const std::string both = folder.read(path);
    for (std::size_t size = first.size(); size < both.size() - 1; ++size) {
        folder.write(path, both.substr(0, size));
        append(3);
        EXPECT_THAT(read_journals(path, warn),
                    testing::ElementsAre(testing::Key(Digest{1, 1}), testing::Key(Digest{1, 3})));
    }
}

TEST_F(Journals, DamageInTheMiddleCostsOnlyItsOwnRecord) {
    append(1);
    append(2);
    std::string text = folder.read(path);
    text[40] = '7';
    folder.write(path, text);
    EXPECT_THAT(read_journals(path, warn), testing::ElementsAre(testing::Key(Digest{1, 2})));
    EXPECT_THAT(warnings, Mentions("1 of the lines", "damaged"));
}

TEST_F(Journals, ASecondRunWaitsForTheFirst) {
    std::optional<Journal> first(std::in_place, path, warn, [] { return false; });
    int waits = 0;
    Journal second(path, warn, [&] {
        if (++waits == 3) first.reset();  // It is empty, so its file goes too.
        return true;
    });
    second.add(record(1), "job");
    second.flush();
    EXPECT_EQ(waits, 3);
    EXPECT_EQ(read_journals(path, warn).size(), 1U);
}

TEST_F(Journals, OneThatCannotBeWrittenIsAWarning) {
    folder.write("out", "a file where the folder should be");
    append(1);
    EXPECT_THAT(warnings, Mentions("jobs.journal", "the run goes on"));
}

TEST_F(Journals, ALargeOneKeepsTheLastRecordOfEachName) {
    append(1, "a");
    append(2, "b");
    append(3, "a");
    std::filesystem::resize_file(path, Journal::compacted_above_bytes + 1);
    append(4, "c");
    EXPECT_THAT(read_journals(path, warn), testing::ElementsAre(testing::Key(Digest{1, 2}), testing::Key(Digest{1, 3}),
                                                                testing::Key(Digest{1, 4})));
    EXPECT_EQ(warnings, "");
}

}  // namespace
}  // namespace pdlb::run
