#include "io/formats/file_stamp.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>

#include "pdlb/error.hpp"

namespace pdlb::io {

FileStamp FileStamp::of(const std::filesystem::path& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) {
        throw Error(fmt::format("cannot read {}: {}", path.string(), std::generic_category().message(errno)));
    }
    if (!S_ISREG(status.st_mode)) throw Error(fmt::format("cannot read {}: it is not a regular file", path.string()));
    return of(status);
}

FileStamp FileStamp::of(const struct stat& status) {
    const auto nanoseconds = [](const timespec& time) {
        return std::int64_t(std::uint64_t(time.tv_sec) * 1'000'000'000U + std::uint64_t(time.tv_nsec));
    };
    return {std::uint64_t(status.st_size), nanoseconds(status.st_mtim), nanoseconds(status.st_ctim), status.st_ino};
}

void refuse_changed(const std::filesystem::path& path) {
    throw Error(fmt::format("{} was changed while the job waited or read it: run the job again", path.string()));
}

}  // namespace pdlb::io
