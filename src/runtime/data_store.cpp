#include "runtime/data_store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cassert>
#include <unordered_set>

#include "pdlb/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace pdlb::runtime {
namespace {

/// Each copy on the CPU takes two of the 65,530 mappings that Linux allows a process.
constexpr std::size_t max_kept_copies = 8192;
/// Spares may take a device's memory divided by this, since other programs may want it too.
constexpr std::size_t spare_share_divisor = 4;
/// Likewise for the unused part of spares in use. That fits in what a card holds back from jobs.
constexpr std::size_t slack_share_divisor = 20;

std::size_t over(std::size_t bytes, std::size_t limit) {
    return bytes - std::min(bytes, limit);
}

std::unordered_set<const SharedData*> shared_inputs_of(std::span<const device::Attempt> jobs) {
    std::unordered_set<const SharedData*> inputs;
    for (const device::Attempt& attempt : jobs) {
        for (const BufferSpec& buffer : attempt.job->buffers) {
            if (const auto* data = std::get_if<std::shared_ptr<SharedData>>(&buffer.contents))
                inputs.insert(data->get());
        }
    }
    return inputs;
}

}  // namespace

DataStore::DataStore(const schedule::Machine& machine, Warn warn)
    : machine_(machine), warn_(std::move(warn)), usage_(machine.devices.size()) {}

void DataStore::attach(std::size_t device, device::Device& opened) {
    if (!machine_.memory_bytes) opened.allow_slack(machine_.devices[device].memory_bytes / slack_share_divisor);
    const std::lock_guard lock(mutex_);
    usage_[device].device = &opened;
}

void DataStore::clear() {
    const std::lock_guard lock(mutex_);
    entries_.clear();
}

void DataStore::free_spares() {
    const std::lock_guard lock(mutex_);
    for (const DeviceUsage& usage : usage_) {
        if (usage.device != nullptr) usage.device->keep_spares_within(0);
    }
}

DataStore::Entry& DataStore::entry_for(SharedData& data, std::size_t bytes) {
    const auto [position, is_new] = entries_.try_emplace(&data);
    Entry& entry = position->second;
    if (is_new) {
        entry.bytes = bytes;
        entry.source = data.source();
        entry.copies.resize(usage_.size());
        data.on_release([store = weak_from_this(), key = &data] {
            if (const auto alive = store.lock()) alive->forget(key);
        });
    }
    entry.last_use = ++uses_;
    return entry;
}

/// The entry that `buffer` is published to, without what an earlier job published there.
DataStore::Entry& DataStore::emptied_entry_for(const BufferSpec& buffer) {
    Entry& entry = entry_for(*buffer.publish, buffer.bytes);
    for (std::size_t device = 0; device < usage_.size(); ++device) set_copy(entry, device, nullptr);
    entry.source = nullptr;
    return entry;
}

void DataStore::forget(const SharedData* data) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(data);
    if (found == entries_.end()) return;
    for (std::size_t device = 0; device < usage_.size(); ++device) set_copy(found->second, device, nullptr);
    entries_.erase(found);
}

void DataStore::set_copy(Entry& entry, std::size_t device, std::shared_ptr<device::DeviceBuffer> copy) {
    if (entry.copies[device]) {
        assert(usage_[device].kept >= entry.bytes && copy_count_ > 0);
        usage_[device].kept -= entry.bytes;
        --copy_count_;
    }
    if (copy) {
        usage_[device].kept += entry.bytes;
        ++copy_count_;
    }
    entry.copies[device] = std::move(copy);
}

std::shared_ptr<const Source> DataStore::source_in(const Entry& entry, const BufferSpec& buffer) {
    if (entry.source) return entry.source;
    for (const auto& copy : entry.copies) {
        if (copy) return device::as_source(copy);
    }
    throw Error(fmt::format("buffer '{}' comes from a job that has not run in this pool", buffer.name));
}

std::shared_ptr<const Source> DataStore::source_of(const BufferSpec& buffer) {
    const std::lock_guard lock(mutex_);
    return source_in(entry_for(*std::get<std::shared_ptr<SharedData>>(buffer.contents), buffer.bytes), buffer);
}

void DataStore::publish(const BufferSpec& buffer, std::shared_ptr<const Source> contents) {
    const std::lock_guard lock(mutex_);
    emptied_entry_for(buffer).source = std::move(contents);
}

std::shared_ptr<device::DeviceBuffer> DataStore::find(std::size_t device, const BufferSpec& buffer,
                                                      const device::Upload& upload) {
    std::unique_lock lock(mutex_);
    Entry& entry = entry_for(*std::get<std::shared_ptr<SharedData>>(buffer.contents), buffer.bytes);
    if (entry.bytes != buffer.bytes) throw std::logic_error("jobs disagree on the size of shared contents");
    if (entry.copies[device]) return entry.copies[device];
    lock.unlock();

    const std::lock_guard only_upload(entry.uploading);
    lock.lock();
    if (entry.copies[device]) return entry.copies[device];
    const std::shared_ptr<const Source> source = source_in(entry, buffer);
    lock.unlock();

    std::shared_ptr<device::DeviceBuffer> copy = upload(*source);
    lock.lock();
    set_copy(entry, device, copy);
    return copy;
}

bool DataStore::holds(std::size_t device, const BufferSpec& buffer) {
    const auto* data = std::get_if<std::shared_ptr<SharedData>>(&buffer.contents);
    if (data == nullptr) return false;
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(data->get());
    return found != entries_.end() && found->second.copies[device] != nullptr;
}

std::size_t DataStore::bytes_to_fetch(std::size_t device, const JobSpec& job) {
    std::size_t bytes = 0;
    for (const BufferSpec& buffer : job.buffers) {
        const auto* data = std::get_if<std::shared_ptr<SharedData>>(&buffer.contents);
        if (data == nullptr || (*data)->source()) continue;
        const std::lock_guard lock(mutex_);
        const auto found = entries_.find(data->get());
        if (found == entries_.end()) continue;
        bool is_at_hand = found->second.source != nullptr;
        for (std::size_t holder = 0; holder < usage_.size(); ++holder) {
            if (holder == device || machine_.devices[holder].shares_host_memory)
                is_at_hand = is_at_hand || found->second.copies[holder];
        }
        if (!is_at_hand) bytes += buffer.bytes;
    }
    return bytes;
}

void DataStore::publish(std::size_t device, const BufferSpec& buffer, std::shared_ptr<device::DeviceBuffer> contents) {
    const std::lock_guard lock(mutex_);
    set_copy(emptied_entry_for(buffer), device, std::move(contents));
}

/// The bytes that must go from `device`, for its own limit or the machine's, given the `idle` bytes on each.
std::size_t DataStore::excess(std::size_t device, std::span<const std::size_t> idle) const {
    std::size_t everywhere = 0;
    for (std::size_t other = 0; other < usage_.size(); ++other) everywhere += usage_[other].reserved + idle[other];
    return std::max(over(usage_[device].reserved + idle[device], machine_.devices[device].memory_bytes),
                    over(everywhere, machine_.memory_bytes.value_or(SIZE_MAX)));
}

void DataStore::reserve(std::size_t device, std::size_t bytes, std::span<const device::Attempt> jobs) {
    const std::lock_guard lock(mutex_);
    usage_[device].reserved += bytes;
    std::vector<std::size_t> held;
    held.reserve(usage_.size());
    for (const DeviceUsage& usage : usage_) held.push_back(usage.kept);
    if (excess(device, held) > 0 || copy_count_ > max_kept_copies) evict_for(device, jobs);

    for (std::size_t other = 0; other < usage_.size(); ++other) {
        const DeviceUsage& usage = usage_[other];
        held[other] = usage.kept + (usage.device != nullptr ? usage.device->spare_bytes() : 0);
    }
    for (std::size_t other = 0; other < usage_.size(); ++other) {
        const DeviceUsage& usage = usage_[other];
        const std::size_t spare = held[other] - usage.kept;
        const std::size_t allowed =
            std::min(over(spare, excess(other, held)), machine_.devices[other].memory_bytes / spare_share_divisor);
        if (allowed == spare) continue;
        usage.device->keep_spares_within(allowed);
        held[other] = usage.kept + allowed;
    }
}

void DataStore::release(std::size_t device, std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    assert(usage_[device].reserved >= bytes);
    usage_[device].reserved -= bytes;
}

/// Evicts copies that no job is using: first those that can be reloaded, least recently used first.
void DataStore::evict_for(std::size_t device, std::span<const device::Attempt> jobs) {
    const auto needed = shared_inputs_of(jobs);
    std::vector<std::pair<Entry*, std::size_t>> copies;
    std::vector<std::size_t> idle(usage_.size());
    for (auto& [data, entry] : entries_) {
        for (std::size_t holder = 0; holder < usage_.size(); ++holder) {
            if (entry.copies[holder].use_count() != 1 || (holder == device && needed.contains(data))) continue;
            copies.emplace_back(&entry, holder);
            idle[holder] += entry.bytes;
        }
    }
    std::ranges::sort(copies, {},
                      [](const auto& copy) { return std::pair(!copy.first->source, copy.first->last_use); });
    const bool are_too_many = copy_count_ > max_kept_copies;
    for (const auto& [entry, holder] : copies) {
        if (excess(holder, idle) == 0 && !(are_too_many && copy_count_ > max_kept_copies / 2)) continue;
        if (evict(*entry, holder)) idle[holder] -= entry->bytes;
    }
}

bool DataStore::evict(Entry& entry, std::size_t device) {
    const auto exists = [](const auto& copy) { return copy != nullptr; };
    try {
        if (!entry.source && std::ranges::count_if(entry.copies, exists) == 1) {
            entry.source = spill_.store(*device::as_source(entry.copies[device]), entry.bytes);
        }
    } catch (const std::exception& error) {
        if (!std::exchange(has_warned_, true)) {
            warn_(fmt::format("results stay in memory, past its limit: {}. TMPDIR names the folder", error.what()));
        }
        return false;
    }
    PDLB_LOG(debug, "memory", "{} evicts a buffer of {}", machine_.devices[device].id, format_bytes(entry.bytes));
    set_copy(entry, device, nullptr);
    return true;
}

}  // namespace pdlb::runtime
