#pragma once

#include "job/signature.hpp"

namespace clang {
class FunctionDecl;
}

namespace pdlb::kernel {

/// What the syntax tree says of a kernel that has a body. What needs the IR is left at its safe default.
KernelSignature describe_declaration(const clang::FunctionDecl& kernel);

}  // namespace pdlb::kernel
