#include "support/captured_output.hpp"

#include <algorithm>

namespace pdlb::inline support {
namespace {

constexpr std::size_t most_captured_in_memory = std::size_t{1} << 20U;
constexpr std::size_t longest_tail = 4096;

}  // namespace

void CapturedOutput::append(std::string_view text) {
    latest_ += text;
    if (latest_.size() <= most_captured_in_memory) return;
    if (!earlier_) earlier_ = File::unnamed(std::filesystem::temp_directory_path());
    earlier_->write(std::string_view(latest_).substr(0, latest_.size() - longest_tail));
    latest_.erase(0, latest_.size() - longest_tail);
}

void CapturedOutput::read(const std::function<void(std::string_view)>& take) const {
    const std::uint64_t size = earlier_ ? earlier_->size() : 0;
    std::string piece;
    for (std::uint64_t offset = 0; offset < size; offset += piece.size()) {
        piece.resize(std::min<std::uint64_t>(size - offset, most_captured_in_memory));
        earlier_->read_at(offset, std::as_writable_bytes(std::span(piece)));
        take(piece);
    }
    if (!latest_.empty()) take(latest_);
}

std::string_view CapturedOutput::tail(std::size_t bytes) const {
    return std::string_view(latest_).substr(latest_.size() - std::min({bytes, longest_tail, latest_.size()}));
}

}  // namespace pdlb::inline support
