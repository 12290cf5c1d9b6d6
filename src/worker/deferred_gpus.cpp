#include "worker/deferred_gpus.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <iterator>
#include <set>

#include "support/clock.hpp"
#include "support/driver_variables.hpp"
#include "support/home.hpp"
#include "support/log.hpp"
#include "support/sysfs.hpp"
#include "worker/channel.hpp"
#include "worker/wire_fields.hpp"

namespace pdlb::worker {
namespace {

namespace fs = std::filesystem;

/// It limits the harm of a change that `machine_key` does not see, such as another driver that has recovered.
constexpr double longest_kept_s = 3600;

/// About what starting and ending the driver and a GPU take.
constexpr double longest_without_gpus_s = 0.3;
constexpr std::string_view long_mark = "long";

std::atomic<bool> has_recorded_gpus = false;
std::atomic<bool> is_deferred = false;

struct Record {
    double made_s = 0;
    std::string cpu_driver;
    std::string gpu_driver;
    std::vector<DeviceInfo> gpus;  // Empty if none can be deferred.
};
PDLB_WIRE_FIELDS(Record, it.made_s, it.cpu_driver, it.gpu_driver, it.gpus)

/// The entries of a folder whose names have this start, in order.
std::set<fs::path> entries_of(const fs::path& folder, std::string_view start = "") {
    std::set<fs::path> entries;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
        if (entry->path().filename().native().starts_with(start)) entries.insert(entry->path());
    }
    return entries;
}

/// A digest of what decides which devices a process finds.
Digest machine_key() {
    Hasher hasher;
    hasher.add(this_release()).add(sysfs_text("/proc/sys/kernel/random/boot_id")).add(usable_cores());
    add_driver_variables(hasher);
    hasher.add(env::cuda_device_order.value()).add(env::ld_library_path.value());
    const fs::path vendors = env::ocl_icd_vendors.value();
    std::set<fs::path> registered = entries_of(vendors.empty() ? "/etc/OpenCL/vendors" : vendors);
    registered.insert({vendors, "/etc/ld.so.cache"});
    for (std::error_code absent; const fs::path& file : registered)
        hasher.add(file.native()).add(fs::last_write_time(file, absent).time_since_epoch().count());
    // A container or a batch system hides a card by refusing its file.
    for (const fs::path& card : entries_of("/dev", "nvidia"))
        hasher.add(card.native()).add(access(card.c_str(), R_OK | W_OK) == 0 ? 1 : 0);
    // The parts into which cards are divided.
    for (const fs::path& card : entries_of("/proc/driver/nvidia/capabilities", "gpu")) {
        for (const fs::path& instance : entries_of(card / "mig")) hasher.add(instance.native());
    }
    return hasher.digest();
}

DiskCache records() {
    return {Home::from_environment(), "gpus-1"};
}

DiskCache long_runs() {
    return {Home::from_environment(), "long-runs-1"};
}

void store(const Digest& key, const Record& record) {
    std::string bytes;
    WireWriter{bytes}(record);
    records().store(key, bytes);
}

Record load(const Digest& key) {
    Record record;
    if (const std::optional<std::string> bytes = records().load(key)) WireReader{*bytes}(record);
    const double age_s = now_s() - record.made_s;
    return age_s >= 0 && age_s < longest_kept_s ? record : Record{};
}

/// It has GPUs only if all of them are NVIDIA's, and all other devices PoCL's.
Record record_of(const std::vector<device::FoundDevice>& devices) {
    Record record{now_s()};
    for (const device::FoundDevice& found : devices) {
        if (found.info.is_pocl_cpu()) {
            record.cpu_driver = device::driver_of(found).first;
        } else if (found.info.is_nvidia() && device::works_without_loader(found)) {
            record.gpu_driver = device::driver_of(found).first;
            record.gpus.push_back(found.info);
        } else {
            return {};
        }
    }
    return record.cpu_driver.empty() || record.gpu_driver.empty() ? Record{} : record;
}

/// It starts their driver unless that has `started`, and drops the record if the driver now has other GPUs.
std::vector<device::FoundDevice> present_gpus(const Digest& key, const Record& record,
                                              const std::shared_future<void>& started) {
    if (started.valid()) {
        started.wait();
    } else {
        is_deferred = false;
        is_deferred.notify_all();
        PDLB_LOG(info, "device", "NVIDIA's driver is needed after all");
    }
    std::vector<device::FoundDevice> present = device::gpus_of_driver(record.gpu_driver);
    if (!std::ranges::equal(present, record.gpus, {}, &device::FoundDevice::info)) store(key, {});
    return present;
}

}  // namespace

std::vector<device::FoundDevice> discover_and_record_devices() {
    std::vector<device::FoundDevice> devices = device::discover_devices(true);
    // Only now is the key complete, since the driver makes some of its files in /dev when it first starts.
    const Digest key = machine_key();
    const Record record = record_of(devices);
    has_recorded_gpus = !record.gpus.empty();
    if (has_recorded_gpus || records().contains(key)) store(key, record);
    return devices;
}

std::vector<device::FoundDevice> discover_by_record(const std::optional<Digest>& few_jobs) {
    const Digest key = machine_key();
    const Record record = load(key);
    if (record.gpus.empty() || env::opencl_layers.find() != nullptr) return discover_and_record_devices();
    has_recorded_gpus = true;
    is_deferred = few_jobs && long_runs().load(*few_jobs) != long_mark;

    // The GPUs' driver takes three times as long as the CPU's, so it goes first.
    std::shared_future<void> started;
    if (!is_deferred) started = device::start_in_background(record.gpu_driver);
    std::vector<device::FoundDevice> devices = device::discover_with_one_driver(record.cpu_driver);
    const auto present = std::async(std::launch::deferred, present_gpus, key, record, started).share();
    for (const DeviceInfo& gpu : record.gpus) {
        const auto start_driver = [present, gpu] {
            const auto same = std::ranges::find(present.get(), gpu, &device::FoundDevice::info);
            return same != present.get().end() ? same->handle : nullptr;
        };
        devices.push_back({.info = gpu, .start_driver = start_driver});
    }
    return devices;
}

void note_cpu_time(const Digest& few_jobs, double seconds) {
    const bool is_long = seconds > longest_without_gpus_s;
    if (has_recorded_gpus && is_long != (long_runs().load(few_jobs) == long_mark))
        long_runs().store(few_jobs, is_long ? long_mark : "");
}

bool is_driver_deferred() {
    return is_deferred;
}

void wait_while_driver_is_deferred() {
    is_deferred.wait(true);
}

}  // namespace pdlb::worker
