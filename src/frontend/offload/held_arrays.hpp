#pragma once

#include <functional>
#include <list>
#include <optional>

#include "frontend/offload/replay_log.hpp"
#include "support/memory_map.hpp"

namespace pdlb::offload {

/// What one call of a nest does with one stretch of the program's memory.
struct ArrayUse {
    std::span<std::byte> memory;
    const std::byte* base = nullptr;  ///< This and the next two are as in HeldArray.
    bool is_exact = true;
    bool may_be_named = false;
    Scalar type = Scalar::u8;
    std::size_t alignment = 1;  ///< That its position in a larger buffer must have.
    bool is_written = false;
    bool is_overwritten = false;       ///< All of it, and before any is read.
    bool is_windowed = false;          ///< Its kernels may reach any part of their buffer.
    bool may_join = false;             ///< A held array that contains it can stand for it.
    bool may_start = false;            ///< It can become a held array.
    std::shared_ptr<SharedData> kept;  ///< Its contents, if KeptArrays has them.

    HeldArray* array = nullptr;  ///< Null if it travels with the job.
    bool was_held = false;       ///< Before this call.
};

/// The arrays that stay on a GPU from one call of a nest to the next. The compiled code says when the host needs them
/// back. A job works on copies, so one that fails changes nothing here. For one thread at a time.
class HeldArrays {
public:
    using Memory = MemoryMap::Memory;
    /// Gives another executor after each failure, and at last null.
    using Replacements = std::function<std::shared_ptr<runtime::Executor>(int failures)>;

    /// To send less takes no longer than a job's messages.
    static constexpr std::size_t least_bytes = std::size_t{64} << 10U;

    struct Place {
        std::shared_ptr<runtime::Executor> executor;
        std::string device;  ///< As a job names it.
        bool is_worker = false;
        std::size_t most_bytes = 0;
    };

    explicit HeldArrays(Replacements replacements) : replacements_(std::move(replacements)) {}

    bool is_empty() const { return arrays_.empty(); }
    bool overlaps(Memory memory) const;
    /// Whether a value that the host has read there may be out of date.
    bool may_be_stale(Memory memory) const;
    /// Whether `give_to_host` has anything to do.
    bool stands_in_way(Memory memory, bool is_write) const;
    /// Roughly what it costs to release all, and to send it again.
    double moving_s() const;

    /// Before a call looks at its arrays.
    void begin_call();
    /// The one that has all of this memory, whose pointer is `base`, as the host has it. Null if there is none.
    HeldArray* find_unchanged(Memory memory, const std::byte* base);
    /// Sets each use's array. False if the call cannot hold any, and all must be released.
    bool place(std::span<ArrayUse> uses, const Place& where, bool has_other_writers, MemoryMap& map);
    /// Of a use that has an array.
    static BufferSpec buffer_for(const ArrayUse& use, std::string name);
    /// Before the job that has those buffers runs.
    void announce(const JobSpec& job);
    /// Once it is done.
    void commit(std::span<const ArrayUse> uses, double seconds);

    // These end the process if the contents are lost.
    void give_to_host(Memory memory, bool is_write);
    void release();

private:
    HeldArray* array_for(const ArrayUse& use);
    void make_room(const ArrayUse& use, MemoryMap& map);
    bool is_consistent(std::span<const ArrayUse> uses) const;
    void fetch();
    void download();

    const Replacements replacements_;
    Place place_;
    std::list<HeldArray> arrays_;  // None overlap.
    ReplayLog log_;
};

}  // namespace pdlb::offload
