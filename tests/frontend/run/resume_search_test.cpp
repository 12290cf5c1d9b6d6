#include "common/scratch.hpp"
#include "frontend/run/resume.hpp"

namespace pdlb::run {
namespace {

namespace fs = std::filesystem;

/// One job that has been done, whose record the tests change.
class ResumeSearches : public testing::Test {
protected:
    ResumeSearches() {
        folder.write("in.bin", "1234");
        file = io::read_job_file(
            folder.write("jobs.json", R"([{"buffers": {"a": {"type": "int", "file": "in.bin", "save": "out.bin"}}}])"));
        const io::PreparedJob job = io::JobMaker(file).make(file.entries[0]);
        record = {job.cache_key,
                  {*io::fingerprint_of_input(job.inputs[0])},
                  {*io::fingerprint_of(folder.write("out.bin", "1234"))}};
        record.complete = true;
    }

    bool is_done() {
        const JournalRecord stored = *JobIdentities(file.entries).record(0, record, {}, "cpu0");
        JobIdentities identities(file.entries);
        return ResumeSearch(file, {{stored.cache_key, {stored}}}, identities).find(0).has_value();
    }

    test::Scratch folder;
    io::JobFile file;
    io::JobRecord record;
};

TEST_F(ResumeSearches, AnOutputThatKeptItsStampButLostItsDataIsNotTrusted) {
    EXPECT_TRUE(is_done());
    record.outputs[0].stamp = io::FileStamp::of(folder.write("out.bin", std::string(4, '\0')));
    EXPECT_FALSE(is_done());
}

TEST_F(ResumeSearches, AnInputThatChangedWithinOneTickOfTheClockIsNoticed) {
    record.inputs[0].stamp = io::FileStamp::of(folder.write("in.bin", "5678"));
    EXPECT_FALSE(is_done());
}

TEST_F(ResumeSearches, AJobWhoseInputChangedWhileItRanIsNotRecorded) {
    const io::PreparedJob job = io::JobMaker(file).make(file.entries[0]);
    folder.write("in.bin", "12345678");
    io::InputFingerprints inputs;
    EXPECT_FALSE(JobIdentities(file.entries).record(0, io::record_of(job, inputs), {}, "cpu0").has_value());
}

TEST_F(ResumeSearches, AnotherInputWithTheSameSizeAndTimesIsNoticed) {
    const std::uint64_t inode = record.inputs[0].stamp.inode;
    fs::rename(folder.write("other", "5678"), folder / "in.bin");
    record.inputs[0].check = io::Fingerprint::Check::stamp_or_contents;
    record.inputs[0].stamp = io::FileStamp::of(folder / "in.bin");
    EXPECT_TRUE(is_done());  // The stamp is trusted, and the file is not read.
    record.inputs[0].stamp.inode = inode;
    EXPECT_FALSE(is_done());
}

TEST_F(ResumeSearches, AWatchedFileMayNeitherChangeNorAppear) {
    record.watched = {*io::watch_file(folder.write("inc/a.h", "1"), folder.path()),
                      *io::watch_file(folder / "b.h", folder.path())};
    EXPECT_EQ(record.watched[0].path, "inc/a.h");
    EXPECT_TRUE(is_done());
    folder.write("inc/a.h", "2");
    EXPECT_FALSE(is_done());
    folder.write("inc/a.h", "1");
    EXPECT_TRUE(is_done());
    folder.write("b.h", "");
    EXPECT_FALSE(is_done());
}

}  // namespace
}  // namespace pdlb::run
