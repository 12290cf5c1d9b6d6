#pragma once

#include <memory>
#include <string>
#include <vector>

#include "worker/platform/calls.hpp"
#include "worker/platform/shared_device.hpp"

namespace pdlb::worker::platform {

/// A program that a session has made.
struct ClientProgram {
    Build call;  ///< That makes it again. Unless it `reads_files`, that gives the same program at any time.
    bool reads_files = false;
    cl::Program handle;
    bool may_print = true;

    // These are null unless its kernels are proven, and so can be guarded and tuned.
    std::shared_ptr<const runtime::DeviceProgram> known;
    std::shared_ptr<const ProgramSource> assembled;
    std::shared_ptr<const ProgramSource> source;  ///< That `handle` was built from.
    std::shared_ptr<device::BuiltProgram> built;

    std::vector<std::string> headers;  ///< The files that it may have included.
};

/// Makes one session's programs.
class ProgramBuilder {
public:
    ProgramBuilder(SharedDevice& device, bool tunes);

    /// Whether the call would give the driver a binary that pdlb has not made.
    bool has_foreign_binary(const Build& call) const;
    /// Gives the driver's status and log in `answer`. Null if it fails.
    std::shared_ptr<ClientProgram> build(const Build& call, Answer& answer);
    /// The driver's own. It is remembered with its source, so that it can be guarded when it comes back.
    std::string binary_of(const ClientProgram& program) const;
    /// The program in a form whose kernels can describe their parameters.
    cl::Program described(const ClientProgram& program) const;

private:
    std::shared_ptr<const ProgramSource> source_of_binary(const std::string& binary) const;
    bool build_proven(ClientProgram& program, const std::shared_ptr<const ProgramSource>& assembled);
    cl::Program make_unproven(const BuildStep& step, const ProgramSource* source,
                              const std::vector<cl::Program>& earlier, Answer& answer) const;
    cl::Program make_plainly(const BuildStep& step, const ProgramSource* source, const std::string& text,
                             const std::vector<cl::Program>& earlier, Answer& answer) const;

    SharedDevice& device_;
    const bool tunes_;
    DiskCache sources_of_binaries_;
    std::map<Digest, cl::Program> compiled_;  // By step, for links.
};

}  // namespace pdlb::worker::platform
