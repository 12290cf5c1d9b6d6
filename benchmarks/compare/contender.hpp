#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "compare/host_pool.hpp"

namespace pdlb::bench {

struct Lap {
    struct Job {
        std::string name;
        std::string device;
        double start_s = 0;  ///< From the first submission.
        double end_s = 0;
        double predicted_s = 0;  ///< Zero if the contender predicts nothing.
    };

    double makespan_s = 0;
    std::vector<Job> jobs;
};

/// One way to run the pool. Once it is made, its devices are open and its kernels built.
class Contender {
public:
    virtual ~Contender() = default;

    /// Timed from the first submission until every result is in host memory. Throws Error if a job fails.
    virtual Lap run() = 0;
    /// What else a reader needs to know about how it ran.
    virtual std::string remark() const { return ""; }
};

struct ExecutorSettings {
    std::filesystem::path model;
    bool keep_history = true;  ///< False: each run starts with none.
    bool tune = true;
    bool guards = true;
};

/// The product, under one of its policies.
std::unique_ptr<Contender> make_executor_contender(HostPool& pool, const std::string& policy,
                                                   const ExecutorSettings& settings);
/// One GPU queue: allocate, write, launch, read.
std::unique_ptr<Contender> make_plain_loop(const HostPool& pool);
/// The published policy and its nine-feature forest, on plain transfers.
std::unique_ptr<Contender> make_paper_contender(const HostPool& pool);
/// StarPU, at its best of four schedulers, with and without the CPU. Choosing runs the pool under each.
std::unique_ptr<Contender> make_starpu_contender(HostPool& pool);

/// What the GPU alone cannot beat, whatever feeds it.
struct Floor {
    double link_s = 0;     ///< The pool's data at the speed of pinned memory, in the busier direction.
    double kernels_s = 0;  ///< Its kernels, each counted by the part of the GPU's units that it occupies.
};

Floor measure_floor(const HostPool& pool);

}  // namespace pdlb::bench
