#include "device/opencl/streaming_source.hpp"

#include <algorithm>
#include <cstdint>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace pdlb::device {

void StreamingSource::read(std::size_t offset, std::span<std::byte> out) const {
    const std::byte* const from = bytes_.data() + offset;
    std::size_t done = 0;
#ifdef __SSE2__
    constexpr std::size_t line = 64;
    constexpr std::size_t page = 4096;
    constexpr std::size_t block = 4 * page;  // Each page has a prefetcher of its own, so four are read side by side.
    constexpr std::size_t least_streamed = 8 * block;
    if (bytes_.size() >= least_streamed && out.size() >= block) {
        done = (line - reinterpret_cast<std::uintptr_t>(out.data()) % line) % line;
        std::copy_n(from, done, out.data());
        for (; done + block <= out.size(); done += block) {
            for (std::size_t column = done; column < done + page; column += line) {
                for (std::size_t at = column; at < column + block; at += page) {
                    __builtin_prefetch(from + std::min(at + 4 * line, out.size()));
                    const auto* source = reinterpret_cast<const __m128i*>(from + at);
                    auto* target = reinterpret_cast<__m128i*>(&out[at]);
                    _mm_stream_si128(target, _mm_loadu_si128(source));
                    _mm_stream_si128(target + 1, _mm_loadu_si128(source + 1));
                    _mm_stream_si128(target + 2, _mm_loadu_si128(source + 2));
                    _mm_stream_si128(target + 3, _mm_loadu_si128(source + 3));
                }
            }
        }
        _mm_sfence();
    }
#endif
    std::copy(from + done, from + out.size(), out.data() + done);
}

}  // namespace pdlb::device
