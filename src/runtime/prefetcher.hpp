#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <thread>
#include <vector>

#include "runtime/local_executor.hpp"

namespace pdlb::runtime {

/// Decodes jobs' images on the cores that idle while the drivers start. Each is held until its job reads it.
class Prefetcher {
public:
    static constexpr std::size_t most_bytes = std::size_t{256} << 20U;

    Prefetcher(std::span<const Submission> jobs, unsigned threads);

    /// No further image is begun. It does not wait for those that have been.
    void stop() { next_ = inputs_.size(); }

private:
    struct Input {
        std::weak_ptr<const Source> source;
        std::size_t size = 0;
    };

    void decode();

    std::vector<Input> inputs_;
    std::atomic<std::size_t> next_ = 0;
    std::vector<std::jthread> threads_;
};

}  // namespace pdlb::runtime
