#include "pool/host_work.hpp"

#include "base/clock.hpp"

namespace pdlb::core {

void decode_inputs(Attempt& attempt, const std::function<bool(const BufferSpec&)>& on_device) {
    if (attempt.profile->coding_s == 0) return;
    Stopwatch watch;
    try {
        for (const BufferSpec& buffer : attempt.job->buffers) {
            std::unique_ptr<HostBlock>& block = attempt.decoded.emplace_back();
            const auto source = buffer.source();
            if (source == nullptr || source->decoding_s() == 0 || on_device(buffer)) continue;
            block = std::make_unique<HostBlock>(buffer.bytes, HostBlock::Start::to_be_overwritten);
            source->read(0, block->bytes());
        }
    } catch (...) {
        attempt.end_by_exception();
    }
    attempt.timing.upload_s = attempt.timing.coding_s = watch.lap();
}

void deliver_results(Attempt& attempt) {
    Stopwatch watch;
    try {
        if (attempt.end == Attempt::End::done && attempt.job->deliver) attempt.job->deliver(attempt.results.outputs);
    } catch (...) {
        attempt.end_by_exception();
        attempt.end = Attempt::End::failed;  // The caller's memory may have changed, so there is no other try.
        attempt.published.clear();
    }
    const double seconds = watch.lap();
    attempt.timing.deliver_s += seconds;
    if (attempt.job->encoding_s > 0) attempt.timing.coding_s += seconds;
    attempt.decoded.clear();
    attempt.results = {};
}

}  // namespace pdlb::core
