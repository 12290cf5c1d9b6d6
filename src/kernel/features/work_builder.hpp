#pragma once

#include "kernel/analysis/work_model.hpp"

namespace llvm {
class Function;
}

namespace pdlb::kernel {

/// Takes IR after optimize_like_a_driver.
WorkModel build_work_model(llvm::Function& kernel);

}  // namespace pdlb::kernel
