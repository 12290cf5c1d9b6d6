#pragma once

#include <cstddef>
#include <map>

namespace pdlb::io {

/// Remembers what was made lately. It starts afresh when it is full, which suits keys that come in runs.
template <class Key, class Held>
class BoundedCache {
public:
    explicit BoundedCache(std::size_t capacity) : capacity_(capacity) {}

    /// The reference lasts until the next call.
    template <class Make>
    Held& get(const Key& key, const Make& make) {
        if (const auto found = held_.find(key); found != held_.end()) return found->second;
        if (held_.size() == capacity_) held_.clear();
        return held_.emplace(key, make()).first->second;
    }

private:
    std::size_t capacity_;
    std::map<Key, Held> held_;
};

}  // namespace pdlb::io
