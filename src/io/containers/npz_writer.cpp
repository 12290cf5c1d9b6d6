#include <fmt/core.h>
#include <unistd.h>
#include <zip.h>

#include <array>
#include <cerrno>
#include <list>

#include "io/containers/container.hpp"
#include "io/formats/npy.hpp"

namespace pdlb::io {
namespace {

/// A day in 1980, where ZIP's dates begin, so that equal results are equal files.
constexpr time_t member_time = 315'619'200;

/// An empty archive that libzip writes through a descriptor. Its own sources need a name, which a draft lacks.
struct ZipDraft {
    int descriptor = -1;
    zip_error_t error{};

    static zip_int64_t call(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
        auto& draft = *static_cast<ZipDraft*>(self);
        const zip_int64_t result = draft.carry_out(data, size, command);
        if (result < 0) zip_error_set(&draft.error, ZIP_ER_WRITE, errno);
        return result;
    }

    zip_int64_t carry_out(void* data, zip_uint64_t size, zip_source_cmd_t command) const {
        switch (command) {
            case ZIP_SOURCE_SUPPORTS:
                return ZIP_SOURCE_SUPPORTS_WRITABLE;
            case ZIP_SOURCE_STAT:
                static_cast<zip_stat_t*>(data)->size = 0;
                static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
                return sizeof(zip_stat_t);
            case ZIP_SOURCE_WRITE:
                for (zip_uint64_t done = 0; done < size;) {
                    const ssize_t count = write(descriptor, static_cast<char*>(data) + done, size - done);
                    if (count < 0) return -1;
                    done += zip_uint64_t(count);
                }
                return zip_int64_t(size);
            case ZIP_SOURCE_SEEK_WRITE: {
                const auto& seek = *static_cast<zip_source_args_seek_t*>(data);
                return lseek(descriptor, seek.offset, seek.whence) < 0 ? -1 : 0;
            }
            case ZIP_SOURCE_TELL_WRITE:
                return lseek(descriptor, 0, SEEK_CUR);
            case ZIP_SOURCE_ERROR:
                return zip_error_to_data(&error, data, size);
            default:
                return 0;
        }
    }
};

}  // namespace

void write_npz(int descriptor, std::span<const ArrayToWrite> arrays) {
    ZipDraft draft{descriptor};
    std::list<std::string> headers;
    zip_source_t* target = zip_source_function_create(ZipDraft::call, &draft, nullptr);
    std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open_from_source(target, ZIP_CREATE | ZIP_TRUNCATE, nullptr),
                                                     zip_discard);
    if (!archive) throw std::bad_alloc();
    const auto check = [&](bool succeeded) {
        if (!succeeded) throw InputError(fmt::format("could not be written: {}", zip_strerror(archive.get())));
    };
    for (const auto& [stored, data] : arrays) {
        std::string& header =
            headers.emplace_back(format_npy_header(stored.type.scalar, stored.shape, stored.is_complex));
        const std::array<zip_buffer_fragment_t, 2> parts{
            {{reinterpret_cast<zip_uint8_t*>(header.data()), header.size()},
             {reinterpret_cast<zip_uint8_t*>(data.data()), data.size()}}};
        zip_source_t* source = zip_source_buffer_fragment(archive.get(), parts.data(), data.empty() ? 1 : 2, 0);
        check(source != nullptr);
        const zip_int64_t index =
            zip_file_add(archive.get(), (stored.dataset + ".npy").c_str(), source, ZIP_FL_ENC_UTF_8);
        check(index >= 0);
        check(zip_set_file_compression(archive.get(), zip_uint64_t(index),
                                       stored.compression == 0 ? ZIP_CM_STORE : ZIP_CM_DEFLATE,
                                       zip_uint32_t(stored.compression)) == 0);
        check(zip_file_set_mtime(archive.get(), zip_uint64_t(index), member_time, 0) == 0);
    }
    check(zip_close(archive.get()) == 0);
    std::ignore = archive.release();
}

}  // namespace pdlb::io
