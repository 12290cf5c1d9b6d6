#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "device/opencl/lane.hpp"
#include "runtime/spill_file.hpp"
#include "schedule/task.hpp"
#include "support/warn.hpp"

namespace pdlb::runtime {

/// Keeps what lies on the devices between jobs: shared inputs, results that later jobs start from, and spare buffers.
/// The scheduler keeps the running jobs within the memory limits; this evicts as much of the rest as they need. Data
/// that cannot be reloaded is spilled to a temporary file. Safe from any thread.
class DataStore : public std::enable_shared_from_this<DataStore> {
public:
    DataStore(const schedule::Machine& machine, Warn warn);

    /// The device must stay open until `clear`.
    void attach(std::size_t device, device::Device& opened);
    /// Frees everything on the devices.
    void clear();
    void free_spares();

    /// Makes room for `jobs`, which are about to run and take `bytes`, until `release`.
    void reserve(std::size_t device, std::size_t bytes, std::span<const device::Attempt> jobs);
    void release(std::size_t device, std::size_t bytes);

    /// A lane's SharedLookup. If another lane is uploading the same contents, it waits for that.
    std::shared_ptr<device::DeviceBuffer> find(std::size_t device, const BufferSpec& buffer,
                                               const device::Upload& upload);
    /// Whether `find` would, just now, upload nothing for the buffer.
    bool holds(std::size_t device, const BufferSpec& buffer);
    /// The bytes of earlier jobs' results that would have to leave a discrete device for the job to run on `device`.
    std::size_t bytes_to_fetch(std::size_t device, const JobSpec& job);
    /// Replaces any earlier contents, which no other job may be using.
    void publish(std::size_t device, const BufferSpec& buffer, std::shared_ptr<device::DeviceBuffer> contents);
    /// The same, for contents that are on no device.
    void publish(const BufferSpec& buffer, std::shared_ptr<const Source> contents);
    /// A buffer's shared contents, from wherever they are.
    std::shared_ptr<const Source> source_of(const BufferSpec& buffer);

private:
    struct Entry {
        std::size_t bytes = 0;
        std::shared_ptr<const Source> source;                       // Null while the only copies are on devices.
        std::vector<std::shared_ptr<device::DeviceBuffer>> copies;  // By device.
        std::uint64_t last_use = 0;
        std::mutex uploading;
    };

    struct DeviceUsage {
        device::Device* device = nullptr;
        std::size_t reserved = 0;
        std::size_t kept = 0;  // In entries' copies, whether or not a running job uses them.
    };

    Entry& entry_for(SharedData& data, std::size_t bytes);
    Entry& emptied_entry_for(const BufferSpec& buffer);
    static std::shared_ptr<const Source> source_in(const Entry& entry, const BufferSpec& buffer);
    void forget(const SharedData* data);
    void set_copy(Entry& entry, std::size_t device, std::shared_ptr<device::DeviceBuffer> copy);
    std::size_t excess(std::size_t device, std::span<const std::size_t> idle) const;
    void evict_for(std::size_t device, std::span<const device::Attempt> jobs);
    bool evict(Entry& entry, std::size_t device);

    const schedule::Machine& machine_;
    Warn warn_;
    std::mutex mutex_;
    std::vector<DeviceUsage> usage_;
    std::unordered_map<const SharedData*, Entry> entries_;
    std::size_t copy_count_ = 0;
    std::uint64_t uses_ = 0;
    SpillFile spill_;
    bool has_warned_ = false;
};

}  // namespace pdlb::runtime
