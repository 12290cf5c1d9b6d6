#include "runtime/host_work.hpp"

#include "support/clock.hpp"

namespace pdlb::runtime {

void decode_inputs(device::Attempt& attempt, const std::function<bool(const BufferSpec&)>& on_device) {
    if (attempt.profile->coding_s == 0) return;
    Stopwatch watch;
    try {
        for (const BufferSpec& buffer : attempt.job->buffers) {
            std::unique_ptr<device::HostBlock>& block = attempt.decoded.emplace_back();
            const auto source = buffer.source();
            if (source == nullptr || source->decoding_s() == 0 || on_device(buffer)) continue;
            block = std::make_unique<device::HostBlock>(buffer.bytes, device::HostBlock::Start::to_be_overwritten);
            source->read(0, block->bytes());
        }
    } catch (...) {
        attempt.end_by_exception();
    }
    attempt.timing.upload_s = attempt.timing.coding_s = watch.lap();
}

void deliver_results(device::Attempt& attempt) {
    Stopwatch watch;
    try {
        if (attempt.end == device::Attempt::End::done && attempt.job->deliver)
            attempt.job->deliver(attempt.results.outputs);
    } catch (...) {
        attempt.end_by_exception();
        attempt.end = device::Attempt::End::failed;  // The caller's memory may have changed, so there is no other try.
        attempt.published.clear();
    }
    const double seconds = watch.lap();
    attempt.timing.deliver_s += seconds;
    if (attempt.job->encoding_s > 0) attempt.timing.coding_s += seconds;
    attempt.decoded.clear();
    attempt.results = {};
}

}  // namespace pdlb::runtime
