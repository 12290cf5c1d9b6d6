#include "support/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <random>
#include <system_error>
#include <tuple>
#include <vector>

#include "pdlb/error.hpp"
#include "support/file_identity.hpp"
#include "support/text.hpp"

namespace pdlb::inline support {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_on_file(std::string_view action, const fs::path& path, int code = errno) {
    throw Error(fmt::format("cannot {} {}: {}", action, path.string(), std::generic_category().message(code)));
}

fs::path draft_name_beside(const fs::path& target) {
    static const std::uint64_t process_tag = std::uint64_t{std::random_device()()} << 32U | unsigned(getpid());
    static std::atomic<unsigned> drafts{0};
    return target.parent_path() / fmt::format(".pdlb-draft-{:x}-{}", process_tag, drafts++);
}

/// Gives a draft the owner, the mode and the access control list of the file that it will replace, as far as this user
/// and this file system can.
void copy_permissions(const fs::path& path, const struct stat& status, int draft) {
    constexpr const char* acl_name = "system.posix_acl_access";
    if (fchown(draft, status.st_uid, status.st_gid) != 0) std::ignore = fchown(draft, uid_t(-1), status.st_gid);
    std::array<char, 4096> acl;
    if (const ssize_t size = getxattr(path.c_str(), acl_name, acl.data(), acl.size()); size > 0) {
        fsetxattr(draft, acl_name, acl.data(), std::size_t(size), 0);
    } else {
        fremovexattr(draft, acl_name);  // It may have come from the folder.
    }
    fchmod(draft, status.st_mode & 0777U);
}

/// Writing clears the setgid bit, so it is set last, and only for the group that had it.
void keep_setgid(const struct stat& old, int descriptor) {
    struct stat now {};
    if ((old.st_mode & S_ISGID) != 0 && fstat(descriptor, &now) == 0 && now.st_gid == old.st_gid)
        fchmod(descriptor, (now.st_mode & 07777U) | S_ISGID);
}

/// The room is reserved first, so that a full disk leaves the old contents.
void copy_in_place(const File& from, const fs::path& path, const struct stat& old) {
    File to(path, O_WRONLY);
    const std::uint64_t size = from.size();
    const bool lacks_room = size > 0 && fallocate(to.descriptor(), FALLOC_FL_KEEP_SIZE, 0, off_t(size)) != 0 &&
                            (errno == ENOSPC || errno == EDQUOT);
    if (lacks_room) fail_on_file("write", path);
    std::vector<std::byte> block(std::min<std::uint64_t>(size, 1U << 20U));
    for (std::uint64_t offset = 0; offset < size; offset += block.size()) {
        block.resize(std::min<std::uint64_t>(block.size(), size - offset));
        from.read_at(offset, block);
        to.write(block);
    }
    if (ftruncate(to.descriptor(), off_t(size)) != 0) fail_on_file("write", path);
    keep_setgid(old, to.descriptor());
}

}  // namespace

File::File(fs::path path, int flags)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
    if (!descriptor_) fail_on_file((flags & O_ACCMODE) == O_RDONLY ? "read" : "write", path_);
}

File::File(fs::path path, Descriptor descriptor) : path_(std::move(path)), descriptor_(std::move(descriptor)) {}

File File::unnamed(const fs::path& folder) {
    std::string name = (folder / "pdlb-XXXXXX").string();
    Descriptor descriptor(mkostemp(name.data(), O_CLOEXEC));
    if (!descriptor || unlink(name.c_str()) != 0) fail_on_file("make a temporary file in", folder);
    return {name, std::move(descriptor)};
}

std::uint64_t File::size() const {
    struct stat status {};
    if (fstat(descriptor(), &status) != 0) fail_on_file("read", path_);
    if (S_ISDIR(status.st_mode)) fail_on_file("read", path_, EISDIR);
    return static_cast<std::uint64_t>(status.st_size);
}

void File::read_at(std::uint64_t offset, std::span<std::byte> out) const {
    while (!out.empty()) {
        const ssize_t count = TEMP_FAILURE_RETRY(pread(descriptor(), out.data(), out.size(), off_t(offset)));
        if (count < 0) fail_on_file("read", path_);
        if (count == 0) throw Error(fmt::format("{} is cut short: it ends before byte {}", path_.string(), offset + 1));
        out = out.subspan(std::size_t(count));
        offset += std::uint64_t(count);
    }
}

void File::write(std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
        const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor(), bytes.data(), bytes.size()));
        if (count < 0) fail_on_file("write", path_);
        bytes = bytes.subspan(std::size_t(count));
    }
}

void File::sync() {
    const bool failed = fdatasync(descriptor()) != 0;
    if (failed && errno != EINVAL) fail_on_file("write", path_);  // Pipes and terminals have nothing to sync.
}

AtomicFile::AtomicFile(const fs::path& path) : file_(open_draft(path)) {}

File AtomicFile::open_draft(const fs::path& path) {
    const fs::path target = follow_links(path);
    if (const auto number = descriptor_named(target)) {
        Descriptor copy(fcntl(*number, F_DUPFD_CLOEXEC, 0));
        if (!copy) fail_on_file("write", path);
        return {path, std::move(copy)};
    }
    struct stat status {};
    const bool exists = stat(target.c_str(), &status) == 0;
    if (!exists && errno != ENOENT) fail_on_file("write", path);
    if (exists && !S_ISREG(status.st_mode)) return {path, O_WRONLY};
    if (exists && faccessat(AT_FDCWD, target.c_str(), W_OK, AT_EACCESS) != 0) fail_on_file("write", path);

    target_ = target;
    has_hard_links_ = exists && status.st_nlink > 1;
    std::error_code error;
    if (!exists) fs::create_directories(target_.parent_path(), error);
    if (error) fail_on_file("write", path, error.value());

    const mode_t mode = exists ? status.st_mode & 0700U : 0666;
    Descriptor descriptor(open(target_.parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
    if (!descriptor) {  // Network file systems have no unnamed files.
        draft_ = draft_name_beside(target_);
        descriptor = Descriptor(open(draft_.c_str(), O_CREAT | O_TRUNC | O_RDWR | O_CLOEXEC, mode));
    }
    if (!descriptor) fail_on_file("write", path);
    if (exists) copy_permissions(target_, status, descriptor.get());
    return {path, std::move(descriptor)};
}

AtomicFile::~AtomicFile() {
    if (!draft_.empty()) unlink(draft_.c_str());
}

void AtomicFile::commit() {
    if (target_.empty()) return;
    struct stat old {};
    if (stat(target_.c_str(), &old) != 0) old = {};
    if (has_hard_links_) return copy_in_place(file_, target_, old);
    keep_setgid(old, file_.descriptor());
    if (draft_.empty()) {
        const std::string unnamed = fmt::format("/proc/thread-self/fd/{}", file_.descriptor());
        const auto link_as = [&](const fs::path& name) {
            return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
        };
        if (link_as(target_)) return;
        draft_ = draft_name_beside(target_);  // Only rename replaces a file in one step.
        if (!link_as(draft_)) fail_on_file("write", file_.path_);
    } else {
        file_.sync();  // Network file systems report a full disk only now.
    }
    if (rename(draft_.c_str(), target_.c_str()) != 0) fail_on_file("write", file_.path_);
    draft_.clear();
}

std::string read_file(const fs::path& path, std::uint64_t limit) {
    const File file(path, O_RDONLY);
    const auto check_size = [&](std::uint64_t size) {
        if (size <= limit) return;
        throw Error(fmt::format("{} is larger than the limit of {}", path.string(), format_bytes(limit)));
    };
    check_size(file.size());
    std::string contents;
    contents.reserve(file.size());
    std::array<char, 65536> block;
    while (const ssize_t count = TEMP_FAILURE_RETRY(read(file.descriptor(), block.data(), block.size()))) {
        if (count < 0) fail_on_file("read", path);
        contents.append(block.data(), std::size_t(count));
        check_size(contents.size());
    }
    return contents;
}

std::string read_text_file(const fs::path& path, std::uint64_t limit) {
    std::string text = read_file(path, limit);
    text.erase(0, text.size() - without_byte_order_mark(text).size());
    if (text.find('\0') != std::string::npos) {
        throw Error(fmt::format("{} holds NUL bytes, as UTF-16 text does: save it as UTF-8", path.string()));
    }
    return text;
}

void write_file_atomically(const fs::path& path, std::string_view contents) {
    AtomicFile output(path);
    output.file().write(contents);
    output.commit();
}

}  // namespace pdlb::inline support
