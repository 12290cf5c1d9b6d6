#pragma once

#include <memory>

#include "io/jobfile/bounded_cache.hpp"
#include "io/jobfile/instance.hpp"
#include "job/program.hpp"

namespace pdlb::io {

/// Assembles the programs of one set of documents. Jobs with the same sources, macros and options share theirs.
class JobPrograms {
public:
    /// The documents must outlive this.
    explicit JobPrograms(Documents& documents) : documents_(documents) {}

    /// Throws Error, with a place in the job file.
    std::shared_ptr<const ProgramSource> of(const Instance& instance) { return assemble(instance, true); }
    /// Also for a job whose macros cannot be worked out yet, because they depend on another job's buffer.
    std::vector<std::filesystem::path> headers_of(const Instance& instance);

private:
    std::shared_ptr<const ProgramSource> assemble(const Instance& instance, bool with_macros);
    ProgramInputs inputs_of(const Instance& instance, bool with_macros);

    Documents& documents_;
    BoundedCache<Digest, std::shared_ptr<const ProgramSource>> programs_{1024};
};

}  // namespace pdlb::io
