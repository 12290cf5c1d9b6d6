#pragma once

#include <cstddef>
#include <span>

namespace pdlb::device {

constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

/// Host memory for kernels to work on in place, between pages that fault when touched. It is aligned as OpenCL
/// promises, which can leave gaps before those pages; the gaps hold a pattern, so that writes to them show.
class HostBlock {
public:
    static constexpr std::size_t alignment = 128;

    enum class Start { zeroed, to_be_overwritten };

    /// Throws std::bad_alloc.
    explicit HostBlock(std::size_t size, Start start = Start::zeroed);
    HostBlock(const HostBlock&) = delete;
    HostBlock& operator=(const HostBlock&) = delete;
    ~HostBlock();

    std::span<std::byte> bytes() const { return bytes_; }
    bool gaps_are_intact() const;

private:
    std::span<std::byte> gap_before() const { return {pages_.data(), bytes_.data()}; }
    std::span<std::byte> gap_after() const { return pages_.subspan(gap_before().size() + bytes_.size()); }

    std::span<std::byte> pages_;
    std::span<std::byte> bytes_;
};

}  // namespace pdlb::device
