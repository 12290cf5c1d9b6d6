#include "job/sources.hpp"

#include <algorithm>
#include <array>

namespace pdlb::inline job {
namespace {

class PatternSource final : public Source {
public:
    explicit PatternSource(std::vector<std::byte> pattern) : pattern_(std::move(pattern)) {}

    void read(std::size_t, std::span<std::byte> out) const override {
        std::size_t done = std::min(pattern_.size(), out.size());
        std::copy_n(pattern_.data(), done, out.data());
        for (; done < out.size(); done *= 2) std::memcpy(&out[done], out.data(), std::min(done, out.size() - done));
    }

private:
    std::vector<std::byte> pattern_;
};

class KeptSource final : public Source {
public:
    KeptSource(std::shared_ptr<const Source> source, std::size_t size) : source_(std::move(source)), size_(size) {}

    void read(std::size_t offset, std::span<std::byte> out) const override {
        std::unique_lock lock(mutex_);
        if (bytes_.size() != size_) {
            std::vector<std::byte> bytes(size_);
            source_->read(0, bytes);
            bytes_ = std::move(bytes);
        }
        lock.unlock();
        MemorySource(bytes_).read(offset, out);
    }

private:
    std::shared_ptr<const Source> source_;
    std::size_t size_;
    mutable std::mutex mutex_;
    mutable std::vector<std::byte> bytes_;
};

class TailSource final : public Source {
public:
    TailSource(std::shared_ptr<const Source> whole, std::size_t size, std::size_t start)
        : whole_(std::move(whole)), size_(size), start_(start) {}

    void read(std::size_t offset, std::span<std::byte> out) const override {
        std::size_t position = start_ + offset;
        std::array<std::byte, 4096> page;  // The whole's pieces must begin at one.
        if (const std::size_t lead = position % page.size(); lead > 0 && !out.empty()) {
            whole_->read(position - lead, std::span(page).first(std::min(page.size(), size_ - (position - lead))));
            const std::size_t count = std::min(out.size(), page.size() - lead);
            std::copy_n(&page.at(lead), count, out.data());
            out = out.subspan(count);
            position += count;
        }
        if (!out.empty()) whole_->read(position, out);
    }

private:
    std::shared_ptr<const Source> whole_;
    std::size_t size_;
    std::size_t start_;
};

}  // namespace

std::shared_ptr<const Source> bytes_source(std::vector<std::byte> bytes) {
    const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
    return std::make_shared<MemorySource>(*owner, owner);
}

std::shared_ptr<const Source> pattern_source(const Filled& filled) {
    return std::make_shared<PatternSource>(filled.pattern);
}

std::shared_ptr<const Source> piecewise_source(std::shared_ptr<const Source> source, std::size_t size) {
    return source->reads_pieces() ? source : std::make_shared<KeptSource>(std::move(source), size);
}

std::shared_ptr<const Source> tail_source(std::shared_ptr<const Source> whole, std::size_t size, std::size_t start) {
    return std::make_shared<TailSource>(std::move(whole), size, start);
}

}  // namespace pdlb::inline job
