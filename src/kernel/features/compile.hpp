#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "job/program.hpp"
#include "job/signature.hpp"
#include "kernel/features/struct_copies.hpp"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace pdlb::kernel {

/// SPIR's numbering, which the IR uses.
enum AddressSpace : unsigned { private_space, global_space, constant_space, local_space, generic_space };

/// In the order in which they are tried. With no -cl-std, the specification says 1.2, but some drivers take their
/// newest. Code that is valid in both means the same in both. The user's own option comes later on the command line,
/// and so wins.
inline constexpr std::array language_versions{"-cl-std=CL1.2", "-cl-std=CL3.0"};

struct CompiledProgram {
    std::unique_ptr<llvm::Module> module;  ///< Unoptimised. Null if Clang rejected the program.
    std::vector<KernelSignature> kernels;  ///< As declared: what needs the IR is left at its safe default.
    std::map<std::string, std::vector<std::size_t>> short_loops;            ///< By kernel.
    std::map<std::string, std::vector<StructParameter>> struct_parameters;  ///< By kernel.
    std::string errors;
};

/// Compiles as leniently as a driver does, and ignores the options that don't change what a program means.
CompiledProgram compile_opencl(const ProgramSource& source, const MacroValues& macros, llvm::LLVMContext& context);

}  // namespace pdlb::kernel
