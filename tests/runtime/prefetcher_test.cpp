#include "runtime/prefetcher.hpp"

#include <atomic>

#include "common/scratch.hpp"

namespace pdlb::runtime {
namespace {

class NotedSource final : public Source {
public:
    explicit NotedSource(double decoding_s) : decoding_s_(decoding_s) {}

    void read(std::size_t, std::span<std::byte>) const override {}
    double decoding_s() const override { return decoding_s_; }
    void decode_ahead(std::size_t size) const override { held += size; }

    mutable std::atomic<std::size_t> held = 0;

private:
    double decoding_s_;
};

TEST(Prefetcher, DecodesTheImagesThatFitItsBound) {
    constexpr std::size_t third = Prefetcher::most_bytes / 3;
    std::vector<std::shared_ptr<NotedSource>> sources;
    std::vector<Submission> jobs;
    for (const std::size_t bytes : {third, 2 * third, 3 * third, third, third, third}) {
        const auto source = sources.emplace_back(std::make_shared<NotedSource>(bytes == 2 * third ? 0 : 1));
        const Contents contents = jobs.empty() ? Contents(std::make_shared<SharedData>(source)) : Contents(source);
        jobs.push_back({{.buffers = {{.bytes = bytes, .contents = contents}}}});
    }
    std::ignore = Prefetcher(jobs, 2);

    std::vector<std::size_t> held;
    held.reserve(sources.size());
    for (const auto& source : sources) held.push_back(source->held);
    EXPECT_THAT(held, testing::ElementsAre(third, 0, 0, third, third, 0));
}

}  // namespace
}  // namespace pdlb::runtime
