#pragma once

#include "job/job.hpp"
#include "job/signature.hpp"

namespace pdlb::kernel {

/// Whether it is proven that `launch` writes every byte of a buffer, and reads none. Its arguments must be checked.
bool launch_overwrites(const Launch& launch, const KernelSignature& kernel, const JobSpec& job, BufferIndex buffer);

}  // namespace pdlb::kernel
