#include "io/formats/file_source.hpp"

#include <fcntl.h>

#include <algorithm>
#include <mutex>

namespace pdlb::io {
namespace {

class FileSource final : public Source {
public:
    FileSource(std::vector<StampedFile> files, FileLoad load) : files_(std::move(files)), load_(std::move(load)) {}

    void read(std::size_t offset, std::span<std::byte> out) const override {
        if (const Decoded ready = take_decoded()) {
            std::copy_n(ready.get(), out.size(), out.data());
        } else {
            try {
                load_.load(offset, out);
            } catch (const Error&) {
                check_unchanged();  // That would be the cause.
                throw;
            }
        }
        check_unchanged();
    }
    bool reads_pieces() const override { return load_.reads_pieces; }
    double decoding_s() const override { return load_.decoding_s; }

    void decode_ahead(std::size_t size) const override {
        const std::lock_guard lock(mutex_);
        if (load_.decoding_s == 0 || decoded_ || was_read_) return;
        try {
            Decoded bytes = std::make_unique_for_overwrite<std::byte[]>(size);
            load_.load(0, {bytes.get(), size});
            decoded_ = std::move(bytes);
        } catch (const std::exception&) {
            // `read` meets it again, and has a job to fail.
        }
    }

private:
    using Decoded = std::unique_ptr<std::byte[]>;

    Decoded take_decoded() const {
        const std::lock_guard lock(mutex_);
        was_read_ = true;
        return std::move(decoded_);
    }

    void check_unchanged() const {
        for (const auto& [path, stamp] : files_) {
            const FileStamp now = FileStamp::of(path);
            // Some network file systems renumber their files, so a new inode alone proves nothing.
            const bool is_swapped = now.inode != stamp.inode && now.changed_ns != stamp.changed_ns;
            if (now.size != stamp.size || now.modified_ns != stamp.modified_ns || is_swapped) refuse_changed(path);
        }
    }

    std::vector<StampedFile> files_;
    FileLoad load_;
    mutable std::mutex mutex_;
    mutable Decoded decoded_;
    mutable bool was_read_ = false;
};

}  // namespace

std::shared_ptr<const Source> file_source(std::vector<StampedFile> files, FileLoad load) {
    return std::make_shared<FileSource>(std::move(files), std::move(load));
}

std::string read_bytes(const File& file, std::uint64_t offset, std::size_t count) {
    std::string bytes(count, '\0');
    file.read_at(offset, std::as_writable_bytes(std::span(bytes)));
    return bytes;
}

void refuse_to_read(const std::filesystem::path& path, const KnownFormat& format, std::string_view otherwise) {
    const std::string_view extension = format.extensions.substr(0, format.extensions.find(' '));
    const std::string fix = format.fix.empty() ? fmt::format(", whatever its name says: name it {}", extension)
                                               : fmt::format(", which pdlb cannot read: {}", format.fix);
    throw InputError(fmt::format("{} is {}{}{}", path.string(), format.name, fix, otherwise));
}

std::string read_signature(const std::filesystem::path& path, std::uint64_t size) {
    return read_bytes(File(path, O_RDONLY), 0, std::min<std::uint64_t>(size, format_signature_bytes));
}

void refuse_if_misnamed(const StampedFile& file) {
    const KnownFormat* format = known_format_in(read_signature(file.path, file.stamp.size));
    const KnownFormat* named = known_format_of(file.path);
    const bool is_npz = format == known_format_of("a.zip") && named == known_format_of("a.npz");
    if (format != nullptr && format != named && !is_npz) refuse_to_read(file.path, *format);
}

}  // namespace pdlb::io
