#include "runtime/prefetcher.hpp"

#include <algorithm>
#include <system_error>

#include "support/host_limits.hpp"

namespace pdlb::runtime {

Prefetcher::Prefetcher(std::span<const Submission> jobs, unsigned threads) {
    std::size_t room = std::min(most_bytes, host_memory_for_jobs().value_or(SIZE_MAX) / 8);
    for (const Submission& submission : jobs) {
        for (const BufferSpec& buffer : submission.job.buffers) {
            const std::shared_ptr<const Source> source = buffer.source();
            if (!source || source->decoding_s() == 0 || buffer.bytes > room) continue;
            inputs_.push_back({source, buffer.bytes});
            room -= buffer.bytes;
        }
    }
    try {
        while (threads_.size() < std::min<std::size_t>(threads, inputs_.size()))
            threads_.emplace_back([this] { decode(); });
    } catch (const std::system_error&) {
        // The jobs decode what no thread has.
    }
}

void Prefetcher::decode() {
    for (std::size_t index = next_++; index < inputs_.size(); index = next_++) {
        if (const auto source = inputs_[index].source.lock()) source->decode_ahead(inputs_[index].size);
    }
}

}  // namespace pdlb::runtime
