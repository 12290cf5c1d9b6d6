#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "job/profile.hpp"
#include "kernel/rewrite/wrapper.hpp"

namespace pdlb::kernel {

/// Fuses many jobs' equal launches of one kernel into one launch. A wrapper kernel finds its job's number in the third
/// dimension, and that job's numbers, structs and offsets into buffers in a row of a table.
class Fusion {
public:
    /// The job's launch, if that is its only step and leaves the third dimension free.
    static const Launch* only_launch(const JobProfile& profile);
    static bool suits(const KernelSignature& signature);

    Fusion(const ProgramSource& program, KernelSignature signature, std::size_t dimensions);

    const std::shared_ptr<const ProgramSource>& program() const { return program_; }
    const KernelSignature& wrapper() const { return wrapper_; }

    /// Whether each job has an offset of its own into the buffer that is passed there. If not, all pass the same.
    bool has_offset(std::size_t position) const {
        return signature_.parameters[position].kind == Parameter::Kind::global;
    }
    std::size_t row_bytes() const { return row_bytes_; }
    void write_row(const Launch& launch, const std::function<std::size_t(BufferIndex)>& offset_of,
                   std::span<std::byte> row) const;
    /// For `count` launches like `launch`, which must have a local size. It passes that one's buffers, then `table`,
    /// in which the rows begin at byte `table_start`.
    Launch launch_of(const Launch& launch, std::size_t count, BufferIndex table, std::size_t table_start) const;

private:
    void lay_out_row();
    Wrapper wrapper_code(std::size_t dimensions) const;

    KernelSignature signature_;
    KernelSignature wrapper_;
    std::vector<std::size_t> columns_;  // By position: where in a row its value or offset lies.
    std::size_t row_bytes_ = 0;
    std::shared_ptr<const ProgramSource> program_;
};

}  // namespace pdlb::kernel
