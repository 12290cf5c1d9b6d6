#include "worker/caller_data.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "device/opencl/streaming_source.hpp"
#include "pdlb/error.hpp"

namespace pdlb::worker {

DataVersion SharedTable::find(const BufferSpec& buffer) {
    const auto* shared = std::get_if<std::shared_ptr<SharedData>>(&buffer.contents);
    if (shared != nullptr) {
        const std::lock_guard lock(mutex_);
        if (const auto found = versions_.find(shared->get()); found != versions_.end()) {
            DataVersion& version = found->second;
            if (version.lineage) version.place.address = version.copy->bytes.get();
            if (version.lineage && !version.lacks_copy()) version.lineage.reset();
            return version;
        }
    }
    const std::shared_ptr<const Source> source = buffer.source();
    if (!source) throw Error(fmt::format("buffer '{}' comes from a job that has not run in this pool", buffer.name));
    if (shared == nullptr || (source->address() == nullptr && buffer.bytes > 0))
        throw Error(fmt::format("buffer '{}' is not in memory, so a worker cannot read it", buffer.name));
    DataVersion version{{new_id(), const_cast<Address>(source->address())}};
    publish(**shared, version);
    return version;
}

std::vector<std::shared_ptr<Lineage>> SharedTable::missing_in(WorkerId worker, const JobSpec& job) {
    std::vector<std::shared_ptr<Lineage>> missing;
    for (const BufferSpec& buffer : job.buffers) {
        const auto* shared = std::get_if<std::shared_ptr<SharedData>>(&buffer.contents);
        if (shared == nullptr) continue;
        const std::lock_guard lock(mutex_);
        const auto found = versions_.find(shared->get());
        if (found != versions_.end() && found->second.lacks_copy() && found->second.lineage->holder != worker)
            missing.push_back(found->second.lineage);
    }
    return missing;
}

void SharedTable::publish(SharedData& data, DataVersion version) {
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

std::vector<BufferRequest> CallerData::describe(bool may_be_replayed) {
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
            if (borrowed->output && !borrowed->is_unstaged && !buffer.staging)
                buffer.staging = shared_.staging.take(spec.bytes);
            request.contents = BufferRequest::Lent{*borrowed, buffer.snapshot ? buffer.snapshot.get() : borrowed->data,
                                                   buffer.staging.get()};
        } else {
            const BufferRequest::Shared place = buffer.read.emplace(shared_.find(spec)).place;
            request.contents = place;
            if (place.address != nullptr && is_written(place.address, spec.bytes)) {
                if (!buffer.snapshot) buffer.snapshot = copy_to_block(place.address, spec.bytes);
                request.contents = BufferRequest::Lent{{.input = true}, buffer.snapshot.get()};
                may_be_replayed = false;
            }
        }
    }
    describe_kept(requests, may_be_replayed);
    return requests;
}

void CallerData::describe_kept(std::span<BufferRequest> requests, bool may_be_replayed) {
    const bool keeps = std::ranges::any_of(job_.buffers, [](const auto& spec) { return spec.publish != nullptr; });
    lineage_.reset();
    if (keeps && may_be_replayed && !shared_.has_one_worker) {
        std::vector<DataVersion> read;
        read.reserve(buffers_.size());
        for (const Buffer& buffer : buffers_) read.push_back(buffer.read.value_or(DataVersion{}));
        lineage_ = plan_lineage(job_, std::move(read), shared_.lineage_bytes());
    }
    for (BufferIndex index = 0; index < buffers_.size(); ++index) {
        const BufferSpec& spec = job_.buffers[index];
        Buffer& buffer = buffers_[index];
        buffer.fetched.reset();
        if (spec.publish) {
            DataVersion& version = buffer.published.emplace();
            version.lineage = lineage_;
            if (!lineage_ && !shared_.has_one_worker) version.copy->bytes = reserve_block(spec.bytes);
            requests[index].publish = version.place = {shared_.new_id(), version.copy->bytes.get()};
        } else if (buffer.read && buffer.read->lacks_copy() && !lineage_ && !job_.split) {
            // What the caller has downloaded never rests on a replay. Nor does a costly lineage burden later ones.
            if (lent_bytes_of(job_) > spec.bytes / 4 || (keeps && buffer.read->lineage->seconds > 1))
                requests[index].publish.address = (buffer.fetched = reserve_block(spec.bytes)).get();
        }
    }
}

void CallerData::note_run(WorkerId worker, const std::string& device, double seconds) {
    if (!lineage_) return;
    lineage_->holder = worker;
    lineage_->job.device = device;  // Another may round differently.
    lineage_->seconds += seconds;
}

/// The caller's memory still has the first contents that the job may have read, since results for it are staged.
void CallerData::complete_lineage() {
    lineage_->job.timeout_s = 0;
    for (BufferIndex index = 0; index < buffers_.size(); ++index) {
        BufferSpec& spec = lineage_->job.buffers[index];
        if (std::exchange(spec.publish, nullptr))
            lineage_->outputs.emplace_back(index, buffers_[index].published->copy);
        if (std::holds_alternative<Filled>(spec.contents)) continue;
        const auto* borrowed = std::get_if<Borrowed>(&spec.contents);
        if (borrowed != nullptr || spec.source()) {
            DataVersion& input = lineage_->inputs[index];
            if (!input.copy->bytes)
                input.copy->bytes =
                    copy_to_block(borrowed != nullptr ? borrowed->data : input.place.address, spec.bytes);
        }
        spec.contents = Filled{};
    }
}

bool CallerData::is_written(const std::byte* start, std::size_t size) const {
    return std::ranges::any_of(job_.buffers, [&](const BufferSpec& spec) {
        const auto* borrowed = std::get_if<Borrowed>(&spec.contents);
        const std::less<> before;
        return borrowed != nullptr && borrowed->output && before(start, borrowed->data + spec.bytes) &&
               before(borrowed->data, start + size);
    });
}

void CallerData::preserve(BufferIndex buffer) {
    const BufferSpec& spec = job_.buffers[buffer];
    Block& snapshot = buffers_[buffer].snapshot;
    if (!snapshot) snapshot = copy_to_block(std::get<Borrowed>(spec.contents).data, spec.bytes);
}

void CallerData::commit(std::span<const StagedRange> staged, device::CopyPool& copy_pool) {
    if (lineage_) complete_lineage();
    for (const auto& [buffer, offset, size] : staged) {
        const BufferSpec& spec = job_.buffers.at(buffer);
        if (!buffers_[buffer].staging || offset > spec.bytes || size > spec.bytes - offset)
            throw Error("the worker's answer is damaged");
        copy_pool.read(device::StreamingSource({buffers_[buffer].staging.get() + offset, size}), 0,
                       {std::get<Borrowed>(spec.contents).data + offset, size});
    }
    for (BufferIndex index = 0; index < buffers_.size(); ++index) {
        const BufferSpec& spec = job_.buffers[index];
        if (spec.publish) shared_.publish(*spec.publish, *buffers_[index].published);
        if (staged.empty() && buffers_[index].staging)
            shared_.staging.keep(std::move(buffers_[index].staging), spec.bytes);
    }
}

void CallerData::hand_over_copies(Lineage* replayed) {
    for (const Buffer& buffer : buffers_) {
        if (buffer.fetched && buffer.read->lacks_copy()) buffer.read->copy->bytes = buffer.fetched;
    }
    if (replayed == nullptr) return;
    for (const auto& [index, copy] : replayed->outputs) {
        if (!copy->bytes) copy->bytes = buffers_[index].published->copy->bytes;
    }
    *replayed = {};
}

}  // namespace pdlb::worker
