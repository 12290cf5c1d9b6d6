#include "frontend/offload/nest_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <tuple>

#include "frontend/offload/store_changes.hpp"
#include "pdlb/error.hpp"
#include "support/clock.hpp"

namespace pdlb::offload {
namespace {

/// No machine has so many elements, and products of it with an element's size cannot overflow.
constexpr double most_elements = 0x1p44;

}  // namespace

NestData::NestData(const pdlb_nest& given, const long* given_sizes, void* const* addresses, bool maps_memory,
                   KeptArrays* kept, HeldArrays* held)
    : nest(given), sizes(given_sizes), kept_(kept), data_(std::size_t(given.data_count)) {
    std::vector<pdlb_nest_range> ranges(data_.size(), {0, -1});
    if (nest.ranges(sizes, ranges.data()) == 0) {
        objection_ = "at these sizes a subscript leaves its row, or an integer wraps round";
        return;
    }
    if (held != nullptr) check_held(addresses, ranges, *held);
    if (!objection_.empty()) return;
    if (held != nullptr) held->begin_call();
    if (kept != nullptr) kept->begin_call();
    Stopwatch watch;
    WindowSearch search = find_windows(nest, sizes, addresses, map_, kept, held, ranges);
    objection_ = search.objection;
    scanning_s_ = watch.lap();
    long_scans_s_ = search.long_scans_s;
    kept_scans_s_ = search.kept_scans_s;
    for (int index = 0; index < nest.data_count && objection_.empty(); ++index) {
        Datum& datum = data_[index];
        datum = {nest.data[index].flags, Scalar(nest.data[index].type - 1), ranges[index]};
        datum.is_guessed = search.guessed.contains(index);
        if (datum.has(PDLB_NEST_VALUE | PDLB_NEST_WATCHED)) datum.range.last = 0;
        const double count = double(datum.range.last) - double(datum.range.first) + 1;
        auto* address = static_cast<std::byte*>(addresses[index]);
        datum.address = address;
        bool exists = count >= 0 && count * (datum.has(PDLB_NEST_ROWS) ? double(datum.range.row) : 1) < most_elements;
        if (exists && datum.has(PDLB_NEST_ROWS) && datum.has(PDLB_NEST_UNSURE)) {
            exists = map_.allows(
                'r', {address + datum.range.first * long(sizeof address), std::size_t(count) * sizeof address});
        }
        if (exists && datum.has(PDLB_NEST_ROWS) && datum.has(PDLB_NEST_WINDOWED)) {
            pack_rows(index, address, search.tables[index]);
        } else if (exists) {
            locate(index, address);
        }
        const auto is_readable = [&](const Piece& piece) { return map_.allows('r', piece.memory); };
        const auto is_writable = [&](const Piece& piece) { return map_.allows('w', piece.memory); };
        const bool has_holes = maps_memory && datum.is_array() && !datum.is_filled();
        if (!exists ||
            ((has_holes || datum.has(PDLB_NEST_UNSURE)) && !std::ranges::all_of(datum.pieces, is_readable))) {
            objection_ = fmt::format("'{}' is shorter than the loops might need", nest.data[index].name);
        } else if (datum.has(has_holes ? PDLB_NEST_WRITTEN : PDLB_NEST_MAYBE_WRITTEN) &&
                   !std::ranges::all_of(datum.pieces, is_writable)) {
            objection_ = fmt::format("'{}' is read-only, and the loops might write to it", nest.data[index].name);
        }
    }
    if (objection_.empty()) check_overlaps(maps_memory);
}

/// The call's sizes, values and rows have been read from the host's memory, and its results go there.
void NestData::check_held(void* const* addresses, std::span<const pdlb_nest_range> ranges, const HeldArrays& held) {
    for (int index = 0; index < nest.data_count; ++index) {
        const auto& [name, type, flags] = nest.data[index];
        const auto* address = static_cast<const std::byte*>(addresses[index]);
        const bool is_table = (flags & PDLB_NEST_ROWS) != 0;
        if (!is_table && (flags & PDLB_NEST_WATCHED) == 0) continue;
        const MemoryMap::Memory memory(address + (is_table ? ranges[index].first * long(sizeof address) : 0),
                                       is_table ? sizeof address : size_of(Scalar(type - 1)));
        if (held.may_be_stale(memory) || (!is_table && (flags & PDLB_NEST_WRITTEN) != 0 && held.overlaps(memory)))
            objection_ = fmt::format("'{}' is part of an array that stayed on the GPU", name);
    }
}

void NestData::locate(int index, std::byte* address) {
    Datum& datum = data_[index];
    const pdlb_nest_range& range = datum.range;
    const auto size = long(size_of(datum.type));
    datum.bytes = std::size_t((range.last - range.first + 1) * (datum.has(PDLB_NEST_ROWS) ? range.row : 1) * size);
    if (datum.has(PDLB_NEST_SCRATCH) || datum.bytes == 0) return;
    if (!datum.has(PDLB_NEST_ROWS)) return datum.pieces.push_back({{address + range.first * size, datum.bytes}});
    for (long row = range.first; row <= range.last; ++row) {
        pdlb_nest_range columns{0, -1};
        nest.columns(sizes, index, row, &columns);
        if (columns.last < columns.first) continue;
        datum.pieces.push_back({{reinterpret_cast<std::byte**>(address)[row] + columns.first * size,
                                 std::size_t((columns.last - columns.first + 1) * size)},
                                std::size_t(((row - range.first) * range.row + columns.first - range.column) * size)});
    }
    datum.table = {address + range.first * long(sizeof address),
                   std::size_t(range.last - range.first + 1) * sizeof address};
}

void NestData::pack_rows(int index, std::byte* address, const RowWindows& rows) {
    Datum& datum = data_[index];
    const auto size = long(size_of(datum.type));
    const auto count = std::size_t(datum.range.last - datum.range.first + 1);
    datum.directory.resize(3 * count);
    datum.bytes = datum.directory.size() * sizeof(long);
    for (const auto& [row, columns] : rows) {
        const long length = columns.last - columns.first + 1;
        if (length == 0) continue;
        const std::array entry{long(datum.bytes) / size - columns.first, columns.first, length};
        std::ranges::copy(entry, &datum.directory[3 * std::size_t(row - datum.range.first)]);
        datum.pieces.push_back(
            {{reinterpret_cast<std::byte**>(address)[row] + columns.first * size, std::size_t(length * size)},
             datum.bytes});
        datum.bytes += std::size_t(length * size);
    }
    if (datum.pieces.empty()) datum.range = {0, -1};
    datum.range.row = datum.range.first;  // It is what a kernel takes in place of the rows' length.
    datum.table = {address + datum.range.first * long(sizeof address),
                   datum.pieces.empty() ? 0 : count * sizeof address};
}

void NestData::check_overlaps(bool maps_memory) {
    struct Stretch : MemoryMap::Extent {
        int datum = 0;
        bool is_written = false;
    };
    std::vector<Stretch> stretches;
    for (int index = 0; index < nest.data_count; ++index) {
        const auto add = [&](std::span<const std::byte> memory, bool is_written) {
            const auto begin = reinterpret_cast<std::uintptr_t>(memory.data());
            if (memory.empty()) return;
            if (!maps_memory) return stretches.push_back({{"", begin, begin + memory.size()}, index, is_written});
            for (const MemoryMap::Extent& extent : map_.extents_of(memory))
                stretches.push_back({extent, index, is_written});
        };
        for (const Piece& piece : data_[index].pieces) add(piece.memory, data_[index].has(PDLB_NEST_WRITTEN));
        add(data_[index].table, false);
    }
    std::ranges::sort(stretches, {}, [](const Stretch& each) { return std::tie(each.file, each.begin); });
    Stretch furthest;
    Stretch furthest_written;
    for (const Stretch& stretch : stretches) {
        if (stretch.file != furthest.file) furthest = furthest_written = {};
        const Stretch& rival = stretch.is_written ? furthest : furthest_written;
        if (stretch.begin < rival.end) {
            objection_ =
                fmt::format("'{}' and '{}' overlap", nest.data[rival.datum].name, nest.data[stretch.datum].name);
            return;
        }
        if (stretch.end > furthest.end) furthest = stretch;
        if (stretch.is_written && stretch.end > furthest_written.end) furthest_written = stretch;
    }
}

bool NestData::may_be_shared(const Datum& datum) {
    constexpr std::size_t quicker_to_compare = 1U << 16U;
    return datum.bytes < quicker_to_compare ||
           std::ranges::any_of(datum.pieces, [&](const Piece& piece) { return map_.is_shared(piece.memory); });
}

bool NestData::can_undo() const {
    return std::ranges::all_of(
        data_, [](const Datum& datum) { return datum.is_copied || datum.held != nullptr || !datum.is_updated(); });
}

double NestData::choose_copies(const Needs& needs) {
    is_resumable_ = needs.is_resumable;
    double bytes = 0;
    for (int index = 0; index < nest.data_count; ++index) {
        Datum& datum = data_[index];
        datum.is_copied = datum.is_compared = datum.must_be_in_place = false;
        if (!datum.is_array() || datum.held != nullptr || (needs.skips_holdable && may_hold(index))) continue;
        datum.is_copied = datum.has(PDLB_NEST_ROWS) || datum.is_guessed || (needs.must_undo && datum.is_updated());
        // A signal handler may write to the gaps while a copy stands in for the array.
        const bool has_other_writers = needs.has_other_writers || (needs.is_resumable && datum.is_copied);
        datum.is_compared = datum.has(PDLB_NEST_WRITTEN) && !datum.is_filled() &&
                            (has_other_writers || datum.has(PDLB_NEST_UNSURE) || may_be_shared(datum));
        datum.must_be_in_place =
            needs.is_in_place && datum.is_compared && !datum.is_copied && !datum.pieces.empty() &&
            reinterpret_cast<std::uintptr_t>(datum.pieces.front().memory.data()) % size_of(datum.type) == 0;
        datum.is_compared = datum.is_compared && !datum.must_be_in_place;
        datum.is_copied = datum.is_copied || datum.is_compared;
        if (datum.is_copied)
            bytes += double(datum.bytes) * (datum.is_compared ? 4 : datum.has(PDLB_NEST_WRITTEN) ? 2 : 1);
    }
    return bytes;
}

const std::byte* NestData::needed_in_place(int index) const {
    return data_[index].must_be_in_place ? data_[index].pieces.front().memory.data() : nullptr;
}

void NestData::copy_in() {
    for (int index = 0; index < nest.data_count; ++index) {
        Datum& datum = data_[index];
        if (datum.has(PDLB_NEST_SCRATCH) ? !is_resumable_ : !datum.is_copied) continue;
        if (datum.bytes == 0) continue;
        datum.copy = worker::reserve_block(datum.bytes);
        std::ranges::copy(std::as_bytes(std::span(datum.directory)), datum.copy.get());
        for (const auto& [memory, offset] : datum.pieces) {
            if (!datum.is_guessed) {
                std::ranges::copy(memory, datum.copy.get() + offset);
            } else if (!try_to_copy(memory, datum.copy.get() + offset)) {
                throw Error(fmt::format("'{}' is shorter than the loops might need", nest.data[index].name));
            }
        }
        if (datum.is_compared) datum.before = worker::copy_to_block(datum.copy.get(), datum.bytes);
    }
}

void NestData::copy_out() const {
    for (const Datum& datum : data_) {
        if (!datum.is_copied || !datum.has(PDLB_NEST_WRITTEN)) continue;
        for (const auto& [memory, offset] : datum.pieces) {
            if (datum.is_compared) {
                store_changes(datum.type, datum.before.get() + offset, datum.copy.get() + offset, memory);
            } else {
                std::memcpy(memory.data(), datum.copy.get() + offset, memory.size());
            }
        }
    }
}

bool NestData::may_keep(int index) const {
    const Datum& datum = data_[index];
    return datum.is_stretch() && !datum.has(PDLB_NEST_WRITTEN) && datum.bytes >= KeptArrays::least_bytes;
}

void NestData::keep_input(Datum& datum) {
    const auto kept = kept_ != nullptr && !datum.kept ? kept_->find(datum.pieces.front().memory, map_) : nullptr;
    if (!kept) return;
    datum.is_newly_kept = !kept->contents;
    if (datum.is_newly_kept) kept->contents = worker::share_bytes(datum.pieces.front().memory);
    datum.kept = kept->contents;
}

void NestData::keep_inputs() {
    for (int index = 0; index < nest.data_count; ++index) {
        if (may_keep(index)) keep_input(data_[index]);
    }
}

bool NestData::may_hold(int index) const {
    const Datum& datum = data_[index];
    return datum.is_stretch() && datum.bytes >= HeldArrays::least_bytes &&
           !(datum.has(PDLB_NEST_WRITTEN) && may_be_named(datum));
}

bool NestData::may_be_named(const Datum& datum) const {
    return datum.has(PDLB_NEST_UNSURE) && !is_allocated(datum.address, sizes);
}

bool NestData::hold(HeldArrays& held, const HeldArrays::Place& place, bool has_other_writers) {
    std::vector<ArrayUse> uses;
    std::vector<Datum*> owners;
    for (int index = 0; index < nest.data_count; ++index) {
        Datum& datum = data_[index];
        if (!datum.is_array()) continue;
        if (may_keep(index) && !held.overlaps(datum.pieces.front().memory)) keep_input(datum);
        const bool is_named = may_be_named(datum);
        for (const Piece& piece : datum.pieces) {
            owners.push_back(&datum);
            uses.push_back({.memory = piece.memory,
                            .base = datum.address,
                            .is_exact = !datum.has(PDLB_NEST_UNSURE),
                            .may_be_named = is_named,
                            .type = datum.type,
                            .alignment = datum.has(PDLB_NEST_MIXED) ? sizeof(double) : size_of(datum.type),
                            .is_written = datum.has(PDLB_NEST_WRITTEN),
                            .is_overwritten = datum.is_overwritten(),
                            .is_windowed = datum.has(PDLB_NEST_WINDOWED),
                            .may_join = datum.is_stretch(),
                            .may_start = may_hold(index),
                            .kept = datum.kept});
        }
    }
    if (uses.empty() || !held.place(uses, place, has_other_writers, map_)) return false;
    uses_ = std::move(uses);
    for (std::size_t at = 0; at < uses_.size(); ++at) {
        if (uses_[at].array != nullptr) {
            owners[at]->held = &uses_[at];
        } else {
            owners[at]->kept.reset();
        }
    }
    return true;
}

std::size_t NestData::kept_bytes() const {
    std::size_t bytes = 0;
    for (const Datum& datum : data_) {
        const bool was_held = datum.held != nullptr && datum.held->was_held;
        bytes += was_held || (datum.kept && !datum.is_newly_kept) ? datum.bytes : 0;
    }
    return bytes;
}

double NestData::spared_s(double upload_s) const {
    double sent_bytes = 1;
    double spared_bytes = 0;
    for (const Datum& datum : data_) {
        if (datum.is_array() && (!datum.kept || datum.is_newly_kept)) sent_bytes += double(datum.bytes);
        if (datum.is_newly_kept) spared_bytes += double(datum.bytes);
    }
    return kept_scans_s_ + upload_s * spared_bytes / sent_bytes;
}

long NestData::first(int index) const {
    const pdlb_nest_range& range = data_[index].range;
    if (const ArrayUse* use = data_[index].held)
        return range.first - long(use->array->offset_of(use->memory.data()) / size_of(use->type));
    if (!data_[index].has(PDLB_NEST_ROWS)) return range.first;
    return data_[index].has(PDLB_NEST_WINDOWED) ? 0 : range.first * range.row + range.column;
}

long NestData::count(int index) const {
    if (const ArrayUse* use = data_[index].held) return long(use->array->memory.size() / size_of(use->type));
    return data_[index].range.last - data_[index].range.first + 1;
}

NumberArgument NestData::value(int index) const {
    const Datum& datum = data_[index];
    return {{decode_scalar(datum.type, datum.pieces.front().memory.data())}, DataType{datum.type}};
}

BufferSpec NestData::buffer(int index) {
    Datum& datum = data_[index];
    if (datum.held != nullptr) return HeldArrays::buffer_for(*datum.held, nest.data[index].name);
    BufferSpec spec{nest.data[index].name, DataType{datum.type}, datum.bytes, Filled{}};
    if (datum.has(PDLB_NEST_SCRATCH) && datum.copy)
        spec.contents = Borrowed{.data = datum.copy.get(), .input = true, .output = true, .is_unstaged = true};
    // A subscript outside its window is replaced by the first position, which must therefore exist.
    if (datum.has(PDLB_NEST_WINDOWED) && datum.pieces.empty()) spec.bytes = sizeof(double);
    if (datum.pieces.empty()) return spec;
    const bool is_written = datum.has(PDLB_NEST_WRITTEN);
    const bool is_needed = !datum.is_overwritten() || is_resumable_;
    // If a worker dies while it writes results, the original loops run, and may need the first contents.
    spec.contents = Borrowed{.data = datum.is_copied ? datum.copy.get() : datum.pieces.front().memory.data(),
                             .input = is_needed,
                             .output = is_written,
                             .is_overwritten = !is_needed,
                             .is_unstaged = datum.is_copied || !datum.is_updated()};
    if (datum.kept) spec.contents = datum.kept;
    spec.readonly = !is_written;
    return spec;
}

}  // namespace pdlb::offload
