#include "runtime/spill_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <vector>

namespace pdlb::runtime {
namespace {

class SpilledSource final : public Source {
public:
    SpilledSource(std::shared_ptr<const File> file, std::uint64_t start, std::size_t size)
        : file_(std::move(file)), start_(start), size_(size) {}
    ~SpilledSource() override {
        // Where the file system cannot do this, the room comes back when the file closes.
        fallocate(file_->descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, off_t(start_), off_t(size_));
    }

    void read(std::size_t offset, std::span<std::byte> out) const override { file_->read_at(start_ + offset, out); }

private:
    std::shared_ptr<const File> file_;
    std::uint64_t start_;
    std::size_t size_;
};

}  // namespace

std::shared_ptr<const Source> SpillFile::store(const Source& contents, std::size_t size) {
    constexpr std::size_t piece_bytes = std::size_t{4} << 20U;
    if (!file_) file_ = std::make_shared<File>(File::unnamed(std::filesystem::temp_directory_path()));
    auto spilled = std::make_shared<SpilledSource>(file_, file_->size(), size);
    std::vector<std::byte> room(std::min(size, piece_bytes));
    for (std::size_t offset = 0; offset < size; offset += piece_bytes) {
        const auto piece = std::span(room).first(std::min(piece_bytes, size - offset));
        contents.read(offset, piece);
        file_->write(piece);
    }
    return spilled;
}

}  // namespace pdlb::runtime
