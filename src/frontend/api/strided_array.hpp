#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "frontend/api/range_map.hpp"
#include "job/buffer.hpp"
#include "pdlb/pdlb.h"

namespace pdlb::api {

/// An array of the caller's that is not contiguous.
class StridedArray {
public:
    struct Axis {
        std::size_t extent = 1;
        std::ptrdiff_t stride = 0;
        std::ptrdiff_t packed_stride = 0;

        bool operator==(const Axis&) const = default;
    };

    /// Throws InputError unless `bytes` divide among the items.
    StridedArray(const void* first, std::size_t bytes, const pdlb_strides& strides);

    std::size_t bytes() const { return bytes_; }
    /// From its lowest address to its highest, with all that lies between its items.
    AddressRange hull() const;
    bool repeats_items() const;
    void gather(std::byte* packed) const;
    void scatter(const std::byte* packed) const;

    bool operator==(const StridedArray&) const = default;

private:
    std::byte* first_;
    std::size_t bytes_;
    std::size_t item_bytes_ = 0;
    std::vector<Axis> axes_;
};

/// Packs the array when it is first read, which only a job that is ready does.
std::shared_ptr<const Source> packed_source(StridedArray array);

/// The packed copies that a job works on.
class PackedArrays {
public:
    struct Copy {
        StridedArray array;
        std::unique_ptr<std::byte[]> packed;
        bool is_written = false;
    };

    /// An array that is given twice has one copy.
    Copy& add(StridedArray array);
    /// Null unless a copy starts there.
    Copy* find(const void* packed);

    /// When the job is ready. It does nothing after `close`, since the caller's memory may have gone.
    void gather();
    /// When the job has ended.
    void close(bool is_done);

private:
    std::vector<std::unique_ptr<Copy>> copies_;
    std::mutex mutex_;
    bool is_closed_ = false;
};

}  // namespace pdlb::api
