#include "frontend/offload/held_arrays.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "frontend/offload/choice.hpp"
#include "frontend/offload/load_log.hpp"
#include "frontend/offload/store_changes.hpp"
#include "pdlb/error.hpp"

namespace pdlb::offload {
namespace {

using Memory = MemoryMap::Memory;

/// Calls that each take another slice must not fill the device.
constexpr std::size_t most_held_arrays = 128;

std::uintptr_t begin_of(Memory memory) {
    return reinterpret_cast<std::uintptr_t>(memory.data());
}

std::uintptr_t end_of(Memory memory) {
    return begin_of(memory) + memory.size();
}

bool overlap(Memory first, Memory second) {
    return std::max(begin_of(first), begin_of(second)) < std::min(end_of(first), end_of(second));
}

bool contains(Memory outer, Memory inner) {
    return begin_of(outer) <= begin_of(inner) && end_of(inner) <= end_of(outer);
}

/// `first` may be empty.
std::span<std::byte> hull_of(std::span<std::byte> first, std::span<std::byte> second) {
    if (first.empty()) return second;
    std::byte* const start = std::min(first.data(), second.data(), std::less());
    return {start, std::max(end_of(first), end_of(second)) - reinterpret_cast<std::uintptr_t>(start)};
}

}  // namespace

bool HeldArrays::overlaps(Memory memory) const {
    return std::ranges::any_of(arrays_, [&](const HeldArray& array) { return overlap(array.memory, memory); });
}

bool HeldArrays::may_be_stale(Memory memory) const {
    return std::ranges::any_of(
        arrays_, [&](const HeldArray& array) { return array.was_written && overlap(array.memory, memory); });
}

bool HeldArrays::stands_in_way(Memory memory, bool is_write) const {
    return std::ranges::any_of(
        arrays_, [&](const HeldArray& array) { return overlap(is_write ? array.memory : array.changed, memory); });
}

double HeldArrays::moving_s() const {
    constexpr double bytes_per_s = 1e10;
    double bytes = 0;
    for (const HeldArray& array : arrays_)
        bytes += double(array.changed.size()) + (array.is_kept ? 0 : double(array.memory.size()));
    return least_job_s + bytes / bytes_per_s;
}

void HeldArrays::begin_call() {
    const auto is_outdated = [](const HeldArray& array) {
        return !array.near_base.empty() && array.near_base != array.bytes_near_base();
    };
    if (log_.is_full() || std::ranges::any_of(arrays_, is_outdated)) fetch();
    arrays_.remove_if(is_outdated);
}

HeldArray* HeldArrays::find_unchanged(Memory memory, const std::byte* base) {
    HeldArray* array = array_for({.memory = {const_cast<std::byte*>(memory.data()), memory.size()}, .base = base});
    return array != nullptr && array->changed.empty() ? array : nullptr;
}

HeldArray* HeldArrays::array_for(const ArrayUse& use) {
    const auto found = std::ranges::find_if(arrays_, [&](const HeldArray& array) {
        return contains(array.memory, use.memory) && array.offset_of(use.memory.data()) % use.alignment == 0 &&
               (array.is_exact || (array.base == use.base && !(use.is_written && array.may_be_named)));
    });
    return found != arrays_.end() ? &*found : nullptr;
}

/// For a use that no array can stand for.
void HeldArrays::make_room(const ArrayUse& use, MemoryMap& map) {
    const bool starts = use.may_start && !map.is_shared(use.memory);
    if (!starts && !stands_in_way(use.memory, use.is_written)) return;
    const auto is_in_way = [&](const HeldArray& array) { return overlap(array.memory, use.memory); };
    if (std::ranges::any_of(arrays_, is_in_way)) fetch();
    // Exact stretches that overlap lie within the same object.
    std::span<std::byte> memory = use.memory;
    bool is_exact = use.is_exact;
    for (const HeldArray& array : arrays_) {
        const bool joins = (array.is_exact && use.is_exact) || (array.base == use.base && !array.may_be_named &&
                                                                !use.may_be_named && map.allows('r', array.memory));
        if (!is_in_way(array) || !joins) continue;
        memory = hull_of(memory, array.memory);
        is_exact = is_exact && array.is_exact;
    }
    arrays_.remove_if(is_in_way);
    if (!starts && (!use.may_join || memory.size() == use.memory.size() || map.is_shared(memory))) return;
    HeldArray& array = arrays_.emplace_back(HeldArray{memory, use.base, is_exact, use.may_be_named});
    if (use.may_be_named) array.near_base = array.bytes_near_base();
    array.is_kept = use.kept && memory.size() == use.memory.size();
    array.contents = array.is_kept ? use.kept : array.fetched_contents();
}

/// Each use gets a buffer of its own, so what one writes to an array must be all that the job does to those elements.
bool HeldArrays::is_consistent(std::span<const ArrayUse> uses) const {
    return std::ranges::all_of(uses, [&](const ArrayUse& use) {
        if (use.array == nullptr) return !stands_in_way(use.memory, use.is_written);
        return !use.is_written || std::ranges::none_of(uses, [&](const ArrayUse& other) {
            return &other != &use && other.array == use.array &&
                   (other.is_written || other.is_windowed || use.is_windowed);
        });
    });
}

bool HeldArrays::place(std::span<ArrayUse> uses, const Place& where, bool has_other_writers, MemoryMap& map) {
    if (where.executor != place_.executor || arrays_.size() > most_held_arrays) release();
    place_ = where;
    for (ArrayUse& use : uses) {
        use.was_held = use.may_join && array_for(use) != nullptr;
        if (!use.was_held) make_room(use, map);
    }
    for (ArrayUse& use : uses) use.array = use.may_join ? array_for(use) : nullptr;
    std::size_t bytes = 0;
    for (const HeldArray& array : arrays_) bytes += array.memory.size();
    if (arrays_.empty() || bytes > where.most_bytes || where.executor != place_.executor || !is_consistent(uses))
        return false;

    for (const ArrayUse& use : uses) {
        if (use.array == nullptr || !use.is_written) continue;
        HeldArray& array = *use.array;
        if (!array.was_written && !map.allows('w', array.memory)) return false;
        if (!array.was_written && (has_other_writers || !array.is_exact)) {
            array.snapshot = worker::copy_to_block(array.memory.data(), array.memory.size());
            array.contents = array.fetched_contents();
        }
        array.next = std::make_shared<SharedData>();
    }
    return true;
}

BufferSpec HeldArrays::buffer_for(const ArrayUse& use, std::string name) {
    const HeldArray& array = *use.array;
    BufferSpec spec{std::move(name), DataType{use.type}, array.memory.size(), array.contents, !use.is_written};
    if (spec.bytes % size_of(use.type) != 0) spec.type.reset();
    if (use.is_overwritten && use.memory.size() == spec.bytes) spec.contents = Filled{};
    if (use.is_written) spec.publish = array.next;
    return spec;
}

void HeldArrays::announce(const JobSpec& job) {
    if (place_.is_worker) log_.propose(job, arrays_);
}

void HeldArrays::commit(std::span<const ArrayUse> uses, double seconds) {
    log_.accept(seconds);
    for (const ArrayUse& use : uses) {
        if (use.array == nullptr || !use.is_written) continue;
        HeldArray& array = *use.array;
        array.contents = std::move(array.next);
        array.is_kept = false;
        array.was_written = true;
        array.changed = hull_of(array.changed, use.is_windowed ? array.memory : use.memory);
        if (size_of(use.type) < size_of(array.unit)) array.unit = use.type;
        array.scans.clear();
    }
}

/// If it throws, the program's memory can still serve for a replay.
void HeldArrays::download() {
    JobSpec job{.name = "held arrays", .device = place_.device};
    std::vector<std::pair<HeldArray*, worker::Block>> staged;
    for (HeldArray& array : arrays_) {
        const std::size_t size = array.changed.size();
        if (size == 0) continue;
        std::byte* place = array.changed.data();
        if (place_.is_worker || array.snapshot)
            place = staged.emplace_back(&array, worker::reserve_block(size)).second.get();
        job.steps.emplace_back(
            CopyStep{job.buffers.size(), array.offset_of(array.changed.data()), job.buffers.size() + 1, 0, size});
        job.buffers.push_back({"held", std::nullopt, array.memory.size(), array.contents, true});
        job.buffers.push_back({"changed", std::nullopt, size,
                               Borrowed{.data = place, .output = true, .is_overwritten = true, .is_unstaged = true}});
    }
    if (!job.steps.empty()) run_to_end(*place_.executor, std::move(job));
    for (const auto& [array, block] : staged) {
        std::byte* copy = array->changed.data();
        if (array->snapshot) {
            copy = array->snapshot.get() + array->offset_of(array->changed.data());
            store_changes(array->unit, copy, block.get(), array->changed);
        }
        std::copy_n(block.get(), array->changed.size(), copy);
    }
}

void HeldArrays::fetch() {
    int failures = 0;
    for (;;) {
        try {
            if (failures > 0) log_.replay(*place_.executor, arrays_);
            download();
            break;
        } catch (const std::exception& error) {
            place_.executor = place_.is_worker ? replacements_(++failures) : nullptr;
            if (place_.executor) continue;
            tell_user(
                fmt::format("arrays that only the GPU had are lost, so the program stops: {}\nRun it with "
                            "PDLB_OFFLOAD=never",
                            error.what()));
            std::abort();
        }
    }
    log_ = {};
    for (HeldArray& array : arrays_) array.changed = {};
    if (failures > 0) arrays_.clear();
}

void HeldArrays::give_to_host(Memory memory, bool is_write) {
    if (!stands_in_way(memory, is_write)) return;
    fetch();
    if (is_write) arrays_.remove_if([&](const HeldArray& array) { return overlap(array.memory, memory); });
}

void HeldArrays::release() {
    fetch();
    arrays_.clear();
    place_ = {};
}

}  // namespace pdlb::offload
