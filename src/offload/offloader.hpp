#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "offload/choice.hpp"
#include "offload/ledger.hpp"
#include "offload/load_log.hpp"
#include "offload/nest_jobs.hpp"

namespace pdlb::core {

/// Decides how each call of a compiled nest runs, and opens a pool only when that will repay it. One for each process.
/// Safe from any thread.
class Offloader {
public:
    /// Null if nests are not to be moved, as after a fork. It is closed when the process exits.
    static Offloader* instance();

    /// True if the nest has been run. If not, the caller runs the loops and then calls `end`.
    /// If a device fails with the program's data half changed, there is no way back, and it ends the process.
    bool begin(const pdlb_nest& nest, double estimate_ns, const long* sizes, void* const* addresses);
    void end();

private:
    struct Call {
        const pdlb_nest* nest = nullptr;
        double estimate_ns = 0;
        NestRecord* record = nullptr;
        NestRun run;
    };

    explicit Offloader(OffloadSettings settings);
    void close();

    Prospects prospects_of(const Call& call);
    std::optional<Prospects> prospects_worth_weighing(Call& call);
    Way choose(Call& call, Prospects prospects, const long* sizes, void* const* addresses,
               std::optional<NestData>& data);
    bool prepare(Call& call, const long* sizes, void* const* addresses, std::optional<NestData>& data);
    void predict(const Call& call, NestData& data, double original_s);
    bool open();
    bool run_on_pool(Call& call, NestData& data, std::unique_lock<std::mutex>& lock);
    EngineOptions engine_options() const;
    const NestPrograms& programs_of(const pdlb_nest& nest);

    static thread_local Call timed_call_;

    const OffloadSettings settings_;
    LoadLog log_;
    std::mutex mutex_;
    Ledger ledger_;
    std::shared_ptr<Engine> engine_;
    std::string no_pool_;  // Why there will be none.
    bool had_threads_ = false;
    bool has_run_ = false;
    bool is_closed_ = false;
    double opening_s_ = 0;
    double original_s_ = 0;  // Spent so far in nests' own loops.
    std::map<std::string, NestPrograms> programs_;
    std::set<std::string> failed_;
};

}  // namespace pdlb::core
