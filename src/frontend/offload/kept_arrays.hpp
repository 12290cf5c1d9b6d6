#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "frontend/offload/write_watch.hpp"
#include "job/buffer.hpp"
#include "pdlb/nest.h"
#include "support/memory_map.hpp"

namespace pdlb::offload {

/// What has been made of a stretch of the program's memory, and holds for as long as nothing writes to that.
struct KeptArray {
    std::shared_ptr<SharedData> contents;  ///< Of which a device keeps a copy. Null until a job has used it.
    /// The least and greatest of its numbers, by their type and their distance in bytes.
    std::map<std::pair<Scalar, std::size_t>, pdlb_nest_interval> scans;
};

/// Knows which inputs are as an earlier call of some nest found them. For one thread at a time.
class KeptArrays {
public:
    /// To send less takes no longer than to check it.
    static constexpr std::size_t least_bytes = std::size_t{256} << 10U;

    bool is_available();
    /// Before a call first asks for its arrays.
    void begin_call() { ++calls_; }
    /// The same object as before if the memory is unchanged, and else a new one. Null if it is small, if a file or
    /// another process could change it unseen, or if it has changed lately and so is likely to again.
    std::shared_ptr<KeptArray> find(MemoryMap::Memory memory, MemoryMap& map);

private:
    struct Entry {
        MemoryMap::Memory memory;
        std::shared_ptr<KeptArray> kept;  // Null while it is not watched.
        std::string edges;                // Its bytes in the pages that it shares with other data.
        std::size_t first_call = 0;       // Of this watch.
        bool is_reused = false;
        unsigned changes = 0;
        unsigned calls_to_skip = 0;

        void note_change();
    };

    bool check(Entry& entry) const;
    void drop_oldest_unused();
    bool start_watching(MemoryMap::Memory memory, MemoryMap& map);

    std::optional<WriteWatch> watch_;
    std::size_t calls_ = 0;
    std::map<std::pair<const std::byte*, std::size_t>, Entry> entries_;
};

}  // namespace pdlb::offload
