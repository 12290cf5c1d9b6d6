#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernel/analysis/bounds_model.hpp"

namespace pdlb::kernel {

/// Says what keeps a kernel from being guarded, as in "it has inline assembly".
class Unguardable : public std::runtime_error {
public:
    using runtime_error::runtime_error;
};

/// A place in the source where memory is accessed, and that can be checked.
struct GuardSite {
    std::string place;  ///< "blur.cl:7".
    bool writes = false;
    std::size_t bytes = 0;  ///< Of one element.
};

/// What a pointer can point into.
struct GuardedObject {
    std::string description;        ///< "argument 'a'", or "local array 'tile'".
    std::size_t element_bytes = 0;  ///< Zero if it is not known.
};

/// A kernel that has been rewritten to check its accesses.
///
/// Its text needs PDLB_CHECKS_0, PDLB_CHECKS_1 and so on defined, as 1 for each site that is to be checked and as 0
/// for the others, and PDLB_CHECKED_SITES as their sum. After its own parameters, the kernel takes a ulong for each
/// pointer among them, and then a zeroed buffer for its report. kernel/guard/checks.cl has the device's side of the
/// definitions below.
struct GuardedKernel {
    std::string text;
    std::vector<GuardSite> sites;
    std::vector<GuardedObject> objects;
    std::size_t sink_bytes = 0;         ///< These follow the records in the report, and take the stray writes.
    std::size_t private_bytes = 0;      ///< That the checks add to each work-item.
    std::optional<BoundsModel> bounds;  ///< None if no site can be proven.
};

/// Describes an object to the checks. A pointer's ulong holds its bytes, and above them the bits of its tag.
namespace object_tag {
constexpr unsigned size_bits = 44;
/// The object is a slice of a buffer, which goes on before or after it. A read beside it is then never harmless.
constexpr std::uint32_t cut_before = 1;
constexpr std::uint32_t cut_after = 2;
constexpr unsigned buffer_shift = 2;   ///< One more than a BufferIndex, or zero.
constexpr unsigned object_shift = 20;  ///< A position in `GuardedKernel::objects`, which the kernel itself adds.
constexpr std::uint32_t most_buffers = (1U << (object_shift - buffer_shift)) - 1;
/// Not a position: the object is to be looked up by the address.
constexpr std::uint32_t unknown_object = 0xFFF;
}  // namespace object_tag

/// One stray access, as the device records it.
struct StrayRecord {
    std::uint32_t site = 0;  ///< One more than a SiteId, or zero if the record is empty.
    std::uint32_t tag = 0;
    std::int64_t offset = 0;
    std::uint64_t size = 0;  ///< Of the object.
    std::uint64_t unused = 0;
};

/// In place of a site: a loop was ended, since its work-item had strayed too often.
constexpr SiteId ended_loop = 0xFFFFFFFE;

/// A report has this many records of harmless reads, and then as many of accesses that fail the job.
constexpr std::size_t stray_records_of_each_kind = 16;
constexpr std::size_t stray_records_bytes = 2 * stray_records_of_each_kind * sizeof(StrayRecord);

}  // namespace pdlb::kernel
