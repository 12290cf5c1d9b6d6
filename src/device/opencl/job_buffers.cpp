#include "device/opencl/job_buffers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "device/opencl/streaming_source.hpp"
#include "job/sources.hpp"

namespace pdlb::device {
namespace {

/// From here on, the allocator would map new pages for each output.
constexpr std::size_t large_output_bytes = std::size_t{128} << 10U;

}  // namespace

void JobBuffers::load(const BufferUse& use, const SharedLookup& shared, std::span<std::unique_ptr<HostBlock>> decoded) {
    buffers.reserve(job_.buffers.size());
    for (const BufferSpec& spec : job_.buffers) {
        const bool written = use.written[buffers.size()];
        auto block = decoded.empty() ? nullptr : std::move(decoded[buffers.size()]);
        if (spec.bytes == 0) {
            buffers.push_back(device_.memory.allocate(0));
        } else if (const auto* filled = std::get_if<Filled>(&spec.contents)) {
            buffers.push_back(from_pattern(*filled, spec.bytes));
        } else if (const auto* borrowed = std::get_if<Borrowed>(&spec.contents)) {
            buffers.push_back(from_caller(*borrowed, spec, use));
        } else if (const auto* source = std::get_if<std::shared_ptr<const Source>>(&spec.contents)) {
            buffers.push_back(block ? from_block(std::move(block)) : from_source(**source, spec.bytes));
        } else {
            buffers.push_back(from_shared(spec, written, shared, std::move(block)));
        }
    }
}

std::shared_ptr<DeviceBuffer> JobBuffers::blank(std::size_t size, Purpose purpose) {
    std::shared_ptr<DeviceBuffer> buffer;
    const auto is_published = [](const BufferSpec& spec) { return spec.publish != nullptr; };
    // By swaps, any buffer may become the published one.
    const bool is_brief = purpose != Purpose::outliving && std::ranges::none_of(job_.buffers, is_published);
    if (device_.info.shares_host_memory) {
        buffer = device_.memory.adopt(std::make_unique<HostBlock>(size));
    } else if (is_brief) {
        buffer = arena_.take(size, purpose == Purpose::upload);
    }
    if (!buffer) buffer = device_.memory.allocate(size, is_brief);
    in_use_.push_back(buffer);  // Should loading throw, commands that were queued for it must still end first.
    return buffer;
}

std::shared_ptr<DeviceBuffer> JobBuffers::from_source(const Source& source, std::size_t size, Purpose purpose) {
    if (device_.info.shares_host_memory) {
        auto block = std::make_unique<HostBlock>(size, HostBlock::Start::to_be_overwritten);
        device_.copy_pool.read(source, 0, block->bytes());
        return device_.memory.adopt(std::move(block));
    }
    std::shared_ptr<DeviceBuffer> buffer = blank(size, purpose);
    transfers_.upload(source, size, *buffer);
    return buffer;
}

std::shared_ptr<DeviceBuffer> JobBuffers::from_block(std::unique_ptr<HostBlock> block, Purpose purpose) {
    if (device_.info.shares_host_memory) return device_.memory.adopt(std::move(block));
    return from_source(StreamingSource(block->bytes()), block->bytes().size(), purpose);
}

std::shared_ptr<DeviceBuffer> JobBuffers::from_pattern(const Filled& filled, std::size_t size) {
    std::shared_ptr<DeviceBuffer> buffer = blank(size);
    const bool is_zero = std::ranges::count(filled.pattern, std::byte{0}) == std::ssize(filled.pattern);
    if (!is_zero || !device_.info.shares_host_memory) transfers_.fill(*buffer, 0, size, filled.pattern);
    return buffer;
}

std::shared_ptr<DeviceBuffer> JobBuffers::from_caller(const Borrowed& borrowed, const BufferSpec& spec,
                                                      const BufferUse& use) {
    const BufferIndex index = buffers.size();
    const std::size_t size = spec.bytes;
    const bool is_usable =
        borrowed.foreign == nullptr && reinterpret_cast<std::uintptr_t>(borrowed.data) % use.alignment == 0;
    if (device_.info.shares_host_memory && is_usable && (borrowed.output || (spec.readonly && !use.written[index]))) {
        writes_in_place_ = writes_in_place_ || borrowed.output;
        if (!borrowed.output) only_lent_.push_back(index);
        return device_.memory.borrow({borrowed.data, size}, borrowed.output);
    }
    if (use.profile->overwrites_all_of(index)) return blank(size);
    if (device_.info.shares_host_memory || borrowed.foreign != nullptr)
        return from_source(*borrowed.source(size), size);
    std::shared_ptr<DeviceBuffer> buffer = blank(size, Purpose::upload);
    transfers_.upload_borrowed({borrowed.data, size}, *buffer);
    return buffer;
}

std::shared_ptr<DeviceBuffer> JobBuffers::from_shared(const BufferSpec& spec, bool written, const SharedLookup& shared,
                                                      std::unique_ptr<HostBlock> decoded) {
    const auto load = [&](const Source& source, Purpose purpose) {
        return decoded ? from_block(std::move(decoded), purpose) : from_source(source, spec.bytes, purpose);
    };
    const auto& data = std::get<std::shared_ptr<SharedData>>(spec.contents);
    // An input that no other job holds needs no place in the store, and no wait until it has arrived.
    if (data.use_count() == 1 && data->source()) return load(*data->source(), Purpose::upload);

    std::shared_ptr<DeviceBuffer> original = shared(spec, [&](const Source& source) {
        std::shared_ptr<DeviceBuffer> buffer = load(source, Purpose::outliving);
        if (!device_.info.shares_host_memory) transfers_.drain();
        return buffer;
    });
    if (!spec.readonly || written) return copy_of(original);
    only_lent_.push_back(buffers.size());
    return original;
}

std::shared_ptr<DeviceBuffer> JobBuffers::copy_of(const std::shared_ptr<DeviceBuffer>& original) {
    in_use_.push_back(original);
    std::shared_ptr<DeviceBuffer> copy = blank(original->size());
    transfers_.queue().enqueueCopyBuffer(original->handle(), copy->handle(), 0, 0, original->size());
    return copy;
}

std::shared_ptr<DeviceBuffer> JobBuffers::zeroed(std::size_t size) {
    return from_source(*pattern_source(Filled{}), size);
}

void JobBuffers::make_writable(BufferIndex index) {
    if (std::erase(only_lent_, index) == 0) return;
    buffers[index] = copy_of(buffers[index]);
    generation_ = 0;
}

std::uint64_t JobBuffers::generation() {
    static std::atomic<std::uint64_t> last = 0;
    if (generation_ == 0) generation_ = ++last;
    return generation_;
}

std::span<std::byte> JobBuffers::room_for_output(BufferIndex index) {
    const std::shared_ptr<DeviceBuffer>& buffer = buffers[index];
    if (buffer->host() != nullptr) {
        results.owners.push_back(buffer);
        return {buffer->host(), buffer->size()};
    }
    if (std::byte* const room = job_.buffers[index].room_for_delivery) return {room, buffer->size()};
    if (buffer->size() >= large_output_bytes) {
        const auto block = std::make_shared<HostBlock>(buffer->size(), HostBlock::Start::to_be_overwritten);
        results.owners.push_back(block);
        return block->bytes();
    }
    const auto bytes = std::make_shared<std::vector<std::byte>>(buffer->size());
    results.owners.push_back(bytes);
    return *bytes;
}

void JobBuffers::fetch(const JobProfile& profile) {
    results.outputs.resize(buffers.size());
    for (BufferIndex index = 0; index < buffers.size(); ++index) {
        const BufferSpec& spec = job_.buffers[index];
        const auto* borrowed = std::get_if<Borrowed>(&spec.contents);
        const bool to_caller = borrowed != nullptr && borrowed->output;
        if (to_caller && borrowed->foreign != nullptr && spec.bytes > 0) {
            std::byte* const place =
                borrowed->foreign->destination_for({borrowed->data, spec.bytes}, profile.overwrites_all_of(index));
            if (!device_.info.shares_host_memory && !spec.delivered) {
                transfers_.download(*buffers[index], 0, {place, spec.bytes}, borrowed->foreign);
                continue;
            }
            exports_.emplace_back(index, place);
        }
        if (!to_caller && !spec.delivered) continue;
        const bool goes_home = to_caller && borrowed->foreign == nullptr;
        const auto out = goes_home ? std::span(borrowed->data, spec.bytes) : room_for_output(index);
        transfers_.download(*buffers[index], 0, out);
        if (spec.delivered || !goes_home) results.outputs[index] = out;
    }
}

void JobBuffers::finish() const {
    for (BufferIndex index = 0; index < buffers.size(); ++index) {
        if (!buffers[index]->was_overrun()) continue;
        throw Error(
            fmt::format("a kernel wrote out of bounds, just beside buffer '{}': check its indices against the "
                        "buffer's size",
                        job_.buffers[index].name));
    }
    for (const auto& [index, place] : exports_)
        device_.copy_pool.write(*std::get<Borrowed>(job_.buffers[index].contents).foreign, place,
                                results.outputs[index]);
}

}  // namespace pdlb::device
