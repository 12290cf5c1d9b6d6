#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace pdlb::api {

/// The addresses from `begin` up to, and not including, `end`.
struct AddressRange {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;

    bool covers(const AddressRange& other) const { return begin <= other.begin && other.end <= end; }
    bool operator==(const AddressRange&) const = default;
};

inline AddressRange range_of(std::span<const std::byte> memory) {
    const auto begin = reinterpret_cast<std::uintptr_t>(memory.data());
    return {begin, begin + memory.size()};
}

/// Values by ranges, which must not be empty and may overlap. Ranges are sorted by their length's power of two, and
/// then by address, so a search for overlaps looks at one short stretch for each power that is in use.
template <class Value>
class RangeMap {
public:
    bool empty() const { return entries_.empty(); }
    std::size_t size() const { return entries_.size(); }

    /// The value of exactly this range, and whether it has just been made.
    std::pair<Value&, bool> emplace(const AddressRange& range) {
        const int power = int(std::bit_width(range.end - range.begin)) - 1;
        powers_ |= std::uint64_t{1} << power;
        const auto [entry, is_new] = entries_.try_emplace({power, range.begin, range.end});
        return {entry->second, is_new};
    }

    /// Calls `visit(range, value)` for each entry that overlaps `range`, and erases those for which it returns false.
    template <class Visit>
    void visit_overlaps(const AddressRange& range, const Visit& visit) {
        for (std::uint64_t left = entries_.empty() ? 0 : powers_; left != 0; left &= left - 1) {
            const int power = std::countr_zero(left);
            const std::uint64_t longest = (std::uint64_t{2} << power) - 1;
            auto entry = entries_.lower_bound({power, range.begin - std::min(range.begin, longest), 0});
            while (entry != entries_.end() && entry->first < Key{power, range.end, 0}) {
                const AddressRange found{std::get<1>(entry->first), std::get<2>(entry->first)};
                const bool stays = found.end <= range.begin || visit(found, entry->second);
                entry = stays ? std::next(entry) : entries_.erase(entry);
            }
        }
    }

    /// Takes `range` out of every entry that overlaps it. What is left of an entry keeps its value.
    void cut(const AddressRange& range) {
        std::vector<std::pair<AddressRange, Value>> rests;
        visit_overlaps(range, [&](const AddressRange& found, const Value& value) {
            if (found.begin < range.begin) rests.push_back({{found.begin, range.begin}, value});
            if (range.end < found.end) rests.push_back({{range.end, found.end}, value});
            return false;
        });
        for (auto& [rest, value] : rests) emplace(rest).first = std::move(value);
    }

    template <class Condition>
    void erase_if(const Condition& is_obsolete) {
        std::erase_if(entries_, [&](const auto& entry) { return is_obsolete(entry.second); });
        powers_ = 0;
        for (const auto& entry : entries_) powers_ |= std::uint64_t{1} << std::get<0>(entry.first);
    }

private:
    using Key = std::tuple<int, std::uint64_t, std::uint64_t>;  // The power, then the range.

    std::map<Key, Value> entries_;
    std::uint64_t powers_ = 0;  // A bit for each power that may be in use.
};

}  // namespace pdlb::api
