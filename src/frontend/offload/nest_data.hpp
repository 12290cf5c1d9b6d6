#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "frontend/offload/windows.hpp"
#include "job/buffer.hpp"
#include "job/steps.hpp"
#include "pdlb/nest.h"
#include "worker/lineage.hpp"

namespace pdlb::offload {

inline bool uses_openmp(const pdlb_nest& nest) {
    return (nest.flags & PDLB_NEST_OPENMP) != 0;
}

/// The program's memory, as one call of a nest uses it.
class NestData {
public:
    /// If `maps_memory`, any array may have gaps that cannot be read, or be at two addresses. `kept` is null unless
    /// more calls are likely, and `held` unless this thread has arrays there.
    NestData(const pdlb_nest& nest, const long* sizes, void* const* addresses, bool maps_memory, KeptArrays* kept,
             HeldArrays* held);

    /// Why the kernels might not do what the loops do. Empty if they will.
    const std::string& objection() const { return objection_; }
    /// How long it took to find the windows.
    double scanning_s() const { return scanning_s_; }
    /// The part of that which later calls would be spared, if the index arrays were kept.
    double long_scans_s() const { return long_scans_s_; }
    bool is_checked() const { return (nest.flags & PDLB_NEST_CHECKED) != 0; }

    struct Needs {
        bool has_other_writers = false;  ///< Even of memory that no other process has mapped.
        bool must_undo = false;
        bool is_in_place = false;  ///< The device is expected to store only what the kernels do, and copy nothing back.
        bool is_resumable = false;    ///< Several jobs may share the work, so scratch has to outlive each.
        bool skips_holdable = false;  ///< For a prediction: those arrays are taken to be on the GPU.
    };
    /// A copy of an array stands in for it if its rows are apart, if its end is a guess, if its contents may be needed
    /// again, or if writing all its range back could undo another's work or touch memory that is not the array's. Says
    /// how many bytes that would copy.
    double choose_copies(const Needs& needs);
    /// Whether the original loops would still give the right result after the kernels, and before `copy_out`.
    bool can_undo() const;
    /// The memory of an array that would need a copy if the device did not work on it in place. Otherwise null.
    const std::byte* needed_in_place(int datum) const;
    /// Throws Error if memory in a guessed window cannot be read.
    void copy_in();
    void copy_out() const;

    /// Whether a datum is an input that a device could keep for later calls.
    bool may_keep(int datum) const;
    /// Has jobs leave those inputs on their device, and take them from there if they are unchanged.
    void keep_inputs();
    /// The bytes of those that were unchanged, and of the arrays that were held.
    std::size_t kept_bytes() const;
    /// What the next call will be spared if nothing changes, where this one's uploads have taken `upload_s`.
    double spared_s(double upload_s) const;

    /// Whether a datum could stay on the GPU, even if it is written.
    bool may_hold(int datum) const;
    /// Has the job take what arrays it can from `held`, and leave them there. False if all must be released instead.
    bool hold(HeldArrays& held, const HeldArrays::Place& place, bool has_other_writers);
    bool is_held() const { return !uses_.empty(); }
    std::span<const ArrayUse> uses() const { return uses_; }

    /// With no contents, for a copy that is not yet made.
    BufferSpec buffer(int datum);
    const pdlb_nest_range& range(int datum) const { return data_[datum].range; }
    /// The position of the buffer's first element.
    long first(int datum) const;
    /// The elements of a windowed array's buffer, or the rows of a table's.
    long count(int datum) const;
    NumberArgument value(int datum) const;

    const pdlb_nest& nest;
    const long* const sizes;

private:
    struct Piece {
        std::span<std::byte> memory;
        std::size_t offset = 0;  // In the buffer.
    };
    struct Datum {
        int flags = 0;
        Scalar type = Scalar::u8;
        pdlb_nest_range range{0, -1};
        std::size_t bytes = 0;  // Of the buffer.
        std::vector<Piece> pieces;
        std::span<const std::byte> table;  // Of pointers to the pieces.
        std::vector<long> directory;       // Of a windowed table: what its buffer starts with.
        bool is_guessed = false;           // Its window goes to the end of a mapping.
        bool is_copied = false;
        bool must_be_in_place = false;
        bool is_compared = false;  // Only what has changed goes back.
        worker::Block copy;
        worker::Block before;
        std::shared_ptr<SharedData> kept;
        bool is_newly_kept = false;
        const std::byte* address = nullptr;
        const ArrayUse* held = nullptr;  // Null if it travels with the job.

        bool has(int flag) const { return (flags & flag) != 0; }
        bool is_filled() const { return range.filled == range.last - range.first + 1; }
        bool is_array() const { return !has(PDLB_NEST_WATCHED | PDLB_NEST_VALUE | PDLB_NEST_SCRATCH); }
        /// Whether it is one stretch of memory that is known to be there.
        bool is_stretch() const { return is_array() && !has(PDLB_NEST_ROWS) && !is_guessed; }
        bool is_overwritten() const { return has(PDLB_NEST_WRITTEN) && !has(PDLB_NEST_READ) && is_filled(); }
        /// Whether running the loops a second time would give another result.
        bool is_updated() const {
            return is_array() && has(PDLB_NEST_WRITTEN) &&
                   (has(PDLB_NEST_READ) || !(has(PDLB_NEST_FIXED_WRITES) || is_filled()));
        }
    };

    void locate(int datum, std::byte* address);
    void pack_rows(int datum, std::byte* address, const RowWindows& rows);
    void check_held(void* const* addresses, std::span<const pdlb_nest_range> ranges, const HeldArrays& held);
    bool may_be_named(const Datum& datum) const;
    void keep_input(Datum& datum);
    void check_overlaps(bool maps_memory);
    bool may_be_shared(const Datum& datum);

    MemoryMap map_;
    KeptArrays* kept_;
    bool is_resumable_ = false;
    std::vector<Datum> data_;
    std::vector<ArrayUse> uses_;
    std::string objection_;
    double scanning_s_ = 0;
    double long_scans_s_ = 0;
    double kept_scans_s_ = 0;
};

}  // namespace pdlb::offload
