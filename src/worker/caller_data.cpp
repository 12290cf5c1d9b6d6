#include "worker/caller_data.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>

#include "device/opencl/streaming_source.hpp"
#include "pdlb/error.hpp"

namespace pdlb::worker {
namespace {

/// Its pages are allocated only when written, and most staging memory never is.
std::shared_ptr<std::byte[]> reserve(std::size_t size) {
    constexpr std::size_t huge_page = std::size_t{2} << 20U;
    std::shared_ptr<std::byte[]> block(new std::byte[size]);
    void* start = block.get();
    if (std::align(huge_page, huge_page, start, size) != nullptr)
        madvise(start, size - size % huge_page, MADV_HUGEPAGE);
    return block;
}

}  // namespace

SharedTable::Version SharedTable::find(const BufferSpec& buffer) {
    const auto* shared = std::get_if<std::shared_ptr<SharedData>>(&buffer.contents);
    if (shared != nullptr) {
        const std::lock_guard lock(mutex_);
        if (const auto found = versions_.find(shared->get()); found != versions_.end()) return found->second;
    }
    const std::shared_ptr<const Source> source = buffer.source();
    if (!source) throw Error(fmt::format("buffer '{}' comes from a job that has not run in this pool", buffer.name));
    if (shared == nullptr || (source->address() == nullptr && buffer.bytes > 0))
        throw Error(fmt::format("buffer '{}' is not in memory, so a worker cannot read it", buffer.name));
    Version version{{new_id(), const_cast<Address>(source->address())}};
    publish(**shared, version);
    return version;
}

void SharedTable::publish(SharedData& data, Version version) {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = versions_.try_emplace(&data);
    std::swap(entry->second, version);
    if (is_new) {
        data.on_release([table = weak_from_this(), key = &data] {
            if (const auto alive = table.lock()) alive->forget(key);
        });
    } else {
        released_.push_back(version.place.id);
        wakeup_->raise();
    }
}

void SharedTable::forget(const SharedData* data) {
    const std::lock_guard lock(mutex_);
    released_.push_back(versions_.extract(data).mapped().place.id);
    wakeup_->raise();
}

std::vector<DataId> SharedTable::take_released() {
    const std::lock_guard lock(mutex_);
    return std::exchange(released_, {});
}

std::vector<BufferRequest> CallerData::describe() {
    std::vector<BufferRequest> requests;
    requests.reserve(buffers_.size());
    for (const BufferSpec& spec : job_.buffers) {
        if (spec.delivered)
            throw Error(fmt::format("a worker cannot deliver buffer '{}' to code in its client", spec.name));
        Buffer& buffer = buffers_[requests.size()];
        BufferRequest& request = requests.emplace_back(BufferRequest{{.name = spec.name,
                                                                      .type = spec.type,
                                                                      .bytes = spec.bytes,
                                                                      .readonly = spec.readonly,
                                                                      .image = spec.image,
                                                                      .layout = spec.layout}});
        if (const auto* filled = std::get_if<Filled>(&spec.contents)) {
            request.contents = *filled;
        } else if (const auto* borrowed = std::get_if<Borrowed>(&spec.contents)) {
            if (borrowed->output && !buffer.staging) buffer.staging = reserve(spec.bytes);
            request.contents = BufferRequest::Lent{*borrowed, buffer.snapshot ? buffer.snapshot.get() : borrowed->data,
                                                   buffer.staging.get()};
        } else {
            buffer.read = shared_.find(spec);
            request.contents = buffer.read.place;
            if (is_written(buffer.read.place.address, spec.bytes)) {
                take_snapshot(buffer, buffer.read.place.address, spec.bytes);
                request.contents = BufferRequest::Lent{{.input = true}, buffer.snapshot.get()};
            }
        }
        if (!spec.publish) continue;
        const Block copy = reserve(spec.bytes);
        buffer.published = {{shared_.new_id(), copy.get()}, copy};
        request.publish = buffer.published.place;
    }
    return requests;
}

bool CallerData::is_written(const std::byte* start, std::size_t size) const {
    return std::ranges::any_of(job_.buffers, [&](const BufferSpec& spec) {
        const auto* borrowed = std::get_if<Borrowed>(&spec.contents);
        const std::less<> before;
        return borrowed != nullptr && borrowed->output && before(start, borrowed->data + spec.bytes) &&
               before(borrowed->data, start + size);
    });
}

void CallerData::take_snapshot(Buffer& buffer, const std::byte* start, std::size_t size) {
    if (buffer.snapshot) return;
    buffer.snapshot = reserve(size);
    std::copy_n(start, size, buffer.snapshot.get());
}

void CallerData::preserve(BufferIndex buffer) {
    const BufferSpec& spec = job_.buffers[buffer];
    take_snapshot(buffers_[buffer], std::get<Borrowed>(spec.contents).data, spec.bytes);
}

void CallerData::commit(std::span<const StagedRange> staged, device::CopyPool& copy_pool) {
    for (const auto& [buffer, offset, size] : staged) {
        const BufferSpec& spec = job_.buffers.at(buffer);
        if (!buffers_[buffer].staging || offset > spec.bytes || size > spec.bytes - offset)
            throw Error("the worker's answer is damaged");
        copy_pool.read(device::StreamingSource({buffers_[buffer].staging.get() + offset, size}), 0,
                       {std::get<Borrowed>(spec.contents).data + offset, size});
    }
    for (BufferIndex index = 0; index < buffers_.size(); ++index) {
        if (job_.buffers[index].publish)
            shared_.publish(*job_.buffers[index].publish, std::move(buffers_[index].published));
    }
}

}  // namespace pdlb::worker
