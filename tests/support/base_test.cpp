#include <fcntl.h>

#include "common/scratch.hpp"
#include "support/file_identity.hpp"
#include "support/files.hpp"
#include "support/home.hpp"
#include "support/text.hpp"

namespace pdlb::inline support {
namespace {

using namespace test;
namespace fs = std::filesystem;

TEST(AtomicFile, LeavesTheOldContentsAndNoDraftUntilCommitted) {
    const Scratch folder;
    folder.write("result", "old");
    AtomicFile(folder / "result").file().write("new");
    EXPECT_EQ(folder.read("result"), "old");
    EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);

    write_file_atomically(folder / "result", "new");
    EXPECT_EQ(folder.read("result"), "new");
    EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(AtomicFile, WritesThroughASymbolicLink) {
    const Scratch folder;
    fs::create_symlink(folder.write("real", "old"), folder / "link");
    write_file_atomically(folder / "link", "new");
    EXPECT_EQ(folder.read("real"), "new");
    EXPECT_TRUE(fs::is_symlink(folder / "link"));
}

TEST(AtomicFile, KeepsLinksThatLeadNowhereYetHardLinksAndModes) {
    const Scratch folder;
    fs::create_symlink("second", folder / "first");
    fs::create_symlink("store/new", folder / "second");
    write_file_atomically(folder / "first", "made");
    EXPECT_EQ(folder.read("store/new"), "made");
    EXPECT_TRUE(fs::is_symlink(folder / "first") && fs::is_symlink(folder / "second"));

    for (const auto mode : {fs::perms(0600), fs::perms(0775), fs::perms(02775)}) {
        fs::permissions(folder / "first", mode);
        write_file_atomically(folder / "first", "a longer text");
        EXPECT_EQ(fs::status(folder / "first").permissions(), mode);
    }
    fs::create_hard_link(folder / "store/new", folder / "twin");
    AtomicFile(folder / "twin").file().write("never committed");
    EXPECT_EQ(folder.read("twin"), "a longer text");
    write_file_atomically(folder / "twin", "short");
    EXPECT_EQ(folder.read("store/new"), "short");
    EXPECT_EQ(fs::status(folder / "twin").permissions(), fs::perms(02775));

    fs::create_symlink("loop", folder / "loop");
    EXPECT_THAT(error_from([&] { write_file_atomically(folder / "loop", ""); }), Mentions("symbolic links"));
}

TEST(AtomicFile, AddsToAnOpenDescriptor) {
    const Scratch folder;
    const File log(folder.write("log", "earlier "), O_WRONLY | O_APPEND);
    write_file_atomically("/dev/fd/" + std::to_string(log.descriptor()), "later");
    EXPECT_EQ(folder.read("log"), "earlier later");
}

TEST(FileIdentity, IsOneForEveryNameOfAFile) {
    const Scratch folder;
    fs::create_hard_link(folder.write("in/data", "1"), folder / "hard");
    fs::create_directory_symlink("in", folder / "near");
    fs::create_symlink("near/later", folder / "dangling");
    FileIdentifier identifier;
    for (const char* name : {"hard", "near/data", "in/./data", "missing/../in/data"}) {
        EXPECT_EQ(identifier.of(folder / name), FileIdentity::of(folder / "in/data")) << name;
        EXPECT_THAT(error_from([&] { check_outputs({folder / name}, {folder / "in/data"}); }), Mentions("is an input"));
    }
    for (const char* name : {"dangling", "near/later", "in//later", "missing/../in/later"}) {
        EXPECT_EQ(identifier.of(folder / name), identifier.of(folder / "in/later")) << name;
        EXPECT_THAT(error_from([&] { check_outputs({folder / name, folder / "in/later"}, {}); }), Mentions("twice"));
    }
    EXPECT_NE(identifier.of(folder / "later"), identifier.of(folder / "in/later"));
    EXPECT_EQ(identifier.of("/dev/null"), std::nullopt);
}

TEST(AtomicFile, NamesAFullDisk) {
    EXPECT_THAT(error_from([] { write_file_atomically("/dev/full", "x"); }), Mentions("/dev/full", "No space left"));
}

TEST(TextFile, LosesItsByteOrderMarkAndIsRefusedAsUtf16OrPastItsLimit) {
    const Scratch folder;
    EXPECT_EQ(read_text_file(folder.write("marked", "\xEF\xBB\xBFtext"), 100), "text");
    const auto wide = folder.write("wide", std::string("\xFF\xFEt\0", 4));
    EXPECT_THAT(error_from([&] { read_text_file(wide, 100); }), Mentions("wide", "save it as UTF-8"));
    EXPECT_THAT(error_from([&] { read_text_file(wide, 3); }), Mentions("limit of 3 bytes"));
}

TEST(DiskCache, TakesADamagedEntryForAMiss) {
    const Scratch folder;
    const DiskCache cache(Home{folder.path()}, "things-1");
    const Digest key = digest_of("key");
    cache.store(key, "line\nline");
    EXPECT_EQ(cache.load(key), "line\nline");

    const std::string name = "things-1/" + key.hex();
    const std::string whole = folder.read(name);
    for (std::size_t kept = 0; kept < whole.size(); ++kept) {
        folder.write(name, whole.substr(0, kept));
        EXPECT_EQ(cache.load(key), std::nullopt) << kept;
    }
}

TEST(DiskCache, DropsWhatItCannotWrite) {
    const Scratch folder;
    const DiskCache cache(Home{folder.write("not-a-folder", "")}, "things-1");
    cache.store(digest_of("key"), "value");
    EXPECT_EQ(cache.load(digest_of("key")), std::nullopt);
}

TEST(Hasher, KeepsFieldsApart) {
    EXPECT_NE(Hasher().add("ab").add("c").digest(), Hasher().add("a").add("bc").digest());
}

TEST(Text, FindsTheNearestNameAndFormatsAmounts) {
    EXPECT_EQ(nearest_name("globl", {"local", "global", "offset"}), "global");
    EXPECT_EQ(format_bytes(1536U << 20U), "1.5 GiB");
    EXPECT_EQ(format_seconds(0.0045), "4.5 ms");
}

}  // namespace
}  // namespace pdlb::inline support
