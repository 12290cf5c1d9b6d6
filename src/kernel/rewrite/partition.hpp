#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "job/profile.hpp"
#include "job/signature.hpp"

namespace pdlb::kernel {

/// The parts' kernel has the name of the whole job's, after this.
constexpr std::string_view part_kernel_prefix = "pdlb_part_of_";

/// From `begin` up to `end`: indices of a launch, or bytes of a buffer.
struct Interval {
    std::size_t begin = 0;
    std::size_t end = 0;

    std::size_t size() const { return end - begin; }
};

/// How a job that has a Split is divided into parts. A part holds only its slice of each buffer that divides, yet its
/// kernel sees the whole launch's ids and indexes the whole buffers: a wrapper kernel moves each pointer back by the
/// slice's start.
class Partition {
public:
    /// `kernels` has the job's kernel as each device that may take it compiles it, or null where that is not known.
    /// Unless all can be wrapped, the job has only one part. Throws InputError if it cannot keep its promise.
    Partition(const JobSpec& job, const JobProfile& profile, std::span<const KernelSignature* const> kernels);

    std::size_t most_parts() const { return most_parts_; }
    double work_items() const { return launch_.global.count(); }
    bool divides(BufferIndex buffer) const { return buffers_[buffer].share_bytes > 0; }
    bool is_written(BufferIndex buffer) const { return buffers_[buffer].written; }

    /// The indices of one of `count` nearly equal parts.
    Interval part(std::size_t index, std::size_t count) const;
    /// All of a buffer that does not divide. The slices of a written buffer cover it, and do not overlap.
    Interval slice(BufferIndex buffer, Interval part) const;
    /// The most that one of `count` parts holds: in all its buffers, and in one.
    std::pair<std::size_t, std::size_t> bytes_of_part(std::size_t count) const;

    /// `whole` with the wrapper kernel. It depends on the launch's size only if the kernel asks for that.
    std::shared_ptr<const ProgramSource> program_of_parts(const ProgramSource& whole,
                                                          const KernelSignature& kernel) const;
    Launch launch_of(Interval part) const;

private:
    struct Buffer {
        std::size_t bytes = 0;
        std::size_t share_bytes = 0;
        std::size_t halo = 0;
        bool written = false;
    };

    std::size_t extent() const { return launch_.global.sizes.at(dimension_); }
    bool fix_work_group(std::span<const KernelSignature* const> kernels);
    void check_buffer(const BufferSpec& spec, const Buffer& buffer) const;
    std::optional<BufferIndex> divided_argument(std::size_t position) const;

    Launch launch_;
    std::size_t dimension_ = 0;
    std::vector<Buffer> buffers_;
    std::size_t granule_ = 1;  // Parts begin at multiples of it.
    std::size_t most_parts_ = 1;
};

}  // namespace pdlb::kernel
