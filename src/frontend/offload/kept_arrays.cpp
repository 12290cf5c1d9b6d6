#include "frontend/offload/kept_arrays.hpp"

#include <unistd.h>

#include <algorithm>
#include <vector>

namespace pdlb::offload {
namespace {

constexpr std::size_t most_kept_arrays = 1024;
/// Of those that no second call has used. Calls that each take another slice must not fill the device.
constexpr std::size_t most_unused_arrays = 32;

WriteWatch::Pages whole_pages_of(MemoryMap::Memory memory) {
    const auto page = std::uintptr_t(getpagesize());
    const auto begin = reinterpret_cast<std::uintptr_t>(memory.data());
    return {(begin + page - 1) / page * page, (begin + memory.size()) / page * page};
}

std::string edges_of(MemoryMap::Memory memory) {
    const auto [begin, end] = whole_pages_of(memory);
    const std::string_view text(reinterpret_cast<const char*>(memory.data()), memory.size());
    const std::size_t before = begin - reinterpret_cast<std::uintptr_t>(memory.data());
    return std::string(text.substr(0, before)).append(text.substr(before + end - begin));
}

}  // namespace

bool KeptArrays::is_available() {
    return (watch_ ? *watch_ : watch_.emplace()).is_available();
}

/// Whether its whole pages are still as they were.
bool KeptArrays::check(Entry& entry) const {
    if (entry.kept && !watch_->is_unwritten(whole_pages_of(entry.memory))) entry.note_change();
    return entry.kept != nullptr;
}

void KeptArrays::drop_oldest_unused() {
    std::vector<Entry*> unused;
    for (auto& [key, entry] : entries_) {
        if (entry.kept && !entry.is_reused) unused.push_back(&entry);
    }
    if (unused.size() >= most_unused_arrays) std::ranges::min(unused, {}, &Entry::first_call)->note_change();
}

bool KeptArrays::start_watching(MemoryMap::Memory memory, MemoryMap& map) {
    const auto [begin, end] = whole_pages_of(memory);
    const std::optional<MemoryMap::Extent> mappings =
        map.anonymous_mappings_of(memory.subspan(begin - reinterpret_cast<std::uintptr_t>(memory.data()), end - begin));
    if (!mappings) return false;
    // Pages that are watched already stay as they are, or a write that another thread makes just now would be lost.
    std::vector<WriteWatch::Pages> unwatched;
    std::uintptr_t at = begin;
    for (auto& [key, entry] : entries_) {
        const WriteWatch::Pages other = whole_pages_of(entry.memory);
        if (other.end <= at || other.begin >= end || !check(entry)) continue;
        if (other.begin > at) unwatched.push_back({at, other.begin});
        at = other.end;
    }
    if (at < end) unwatched.push_back({at, end});
    const auto start_all = [&] {
        return std::ranges::all_of(unwatched, [&](const WriteWatch::Pages& pages) { return watch_->start(pages); });
    };
    if (start_all()) return true;
    // The mapping is new, and may have been moved to where a watched array was.
    for (auto& [key, entry] : entries_) check(entry);
    return watch_->enrol({mappings->begin, mappings->end}) && start_all();
}

std::shared_ptr<KeptArray> KeptArrays::find(MemoryMap::Memory memory, MemoryMap& map) {
    if (memory.size() < least_bytes || !is_available() || !map.allows('r', memory)) return nullptr;
    if (entries_.size() > most_kept_arrays) entries_.clear();
    Entry& entry = entries_.try_emplace({memory.data(), memory.size()}, Entry{memory}).first->second;
    if (check(entry) && entry.edges != edges_of(memory)) entry.note_change();
    entry.is_reused = entry.kept && entry.first_call != calls_;
    if (entry.kept) return entry.kept;
    if (entry.calls_to_skip > 0) {
        --entry.calls_to_skip;
    } else if (start_watching(memory, map)) {
        drop_oldest_unused();
        entry.first_call = calls_;
        entry.edges = edges_of(memory);
        entry.kept = std::make_shared<KeptArray>();
    } else {
        entry.note_change();
    }
    return entry.kept;
}

// Each page that is written costs the program a fault, so an array that keeps changing is watched ever more seldom.
void KeptArrays::Entry::note_change() {
    constexpr unsigned most_changes = 8;
    kept.reset();
    changes = std::min(changes + 1, most_changes);
    calls_to_skip = 4U << (2 * changes);
}

}  // namespace pdlb::offload
