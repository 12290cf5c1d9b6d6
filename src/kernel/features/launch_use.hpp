#pragma once

#include "job/signature.hpp"

namespace llvm {
class Function;
}

namespace pdlb::kernel {

/// Finds what a kernel can learn of its launch, and so how it may be wrapped: `sees_group`, `work_item_functions` and
/// `is_callable`. Takes unoptimised IR.
void describe_launch_use(llvm::Function& kernel, KernelSignature& signature);

}  // namespace pdlb::kernel
