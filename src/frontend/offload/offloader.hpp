#pragma once

#include <cmath>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "frontend/offload/choice.hpp"
#include "frontend/offload/core_claim.hpp"
#include "frontend/offload/load_log.hpp"
#include "frontend/offload/nest_sketch.hpp"
#include "frontend/offload/pools.hpp"
#include "frontend/offload/preparation.hpp"

namespace pdlb::offload {

/// Decides how each call of a compiled nest runs, and opens a pool only when that will repay it. One for each process.
/// Safe from any thread, within `run_isolated`.
class Offloader {
public:
    using State = PooledCall::State;

    /// Whether a nest of this program may be moved at all. It calls nothing that the program could have replaced.
    static bool can_serve(const pdlb_nest& nest);
    /// Null if nests are not to be moved, as after a fork. It is closed when the process exits.
    static Offloader* instance();

    /// If the nest is undone, the caller runs the loops and then calls `end`. `mask` is the program's.
    /// Only with `may_hold` can it leave arrays on the GPU.
    State begin(const pdlb_nest& nest, double estimate_ns, const long* sizes, void* const* addresses,
                const sigset_t& mask, bool may_hold);
    /// Goes on with the interrupted call that has these `sizes`.
    State resume(const long* sizes);
    void end();

    // These are as in HeldArrays, for the calling thread's arrays. The first two need no isolation.
    bool holds_arrays();
    bool stands_in_way(MemoryMap::Memory memory, bool is_write);
    void give_to_host(MemoryMap::Memory memory, bool is_write);
    void release();

private:
    /// So often, a nest looks whether a preparation has come further.
    static constexpr double between_refreshes_s = 0.05;

    struct Call {
        const pdlb_nest* nest = nullptr;
        double estimate_ns = 0;
        NestRecord* record = nullptr;
        NestRun run;
        std::unique_ptr<PooledCall> pooled;
        std::shared_ptr<runtime::Executor> executor;
        double pooled_s = 0;  // For checks, copies and jobs, but not for openings and builds.
        bool may_hold = false;
        bool wants_to_hold = false;
        bool is_follower = false;  // It runs on the GPU only because other nests' arrays are there.
        double alternative_s = 0;  // What it would take if the arrays that it has found held were not.
    };
    /// Of one nest's calls that were to leave their arrays on the GPU.
    struct HeldTime {
        int calls = 0;
        double seconds = 0;  // With the fetches that came after them, and what the other calls lost or gained.
        double estimate_ns = 0;
        double least_s = HUGE_VAL;  // Of one call by itself.

        double rate() const { return std::max(seconds, least_job_s) / estimate_ns; }
    };
    /// The calls since all arrays were last released.
    struct Holding {
        std::thread::id thread;
        Target target = Target::original;
        NestRecord* leader = nullptr;  // Of the longest that chose the GPU for its own sake.
        double leader_ns = 0;
        std::set<NestRecord*> members;
        double debt_s = 0;  // What followers have lost since the last call that was none.
    };
    /// A nest that would follow, once its kernels are built.
    struct AwaitedFollower {
        std::string nest;
        double until_s = 0;
        double refreshed_s = 0;
    };
    /// What this process has done for one nest at about one size.
    struct SizeState {
        std::optional<Target> target_run;  // The latest.
        ByTarget<int> calls_run;
        std::optional<double> pooled_s;  // Since the original loops were last timed again, if they have been.
        int calls_to_retime = 0;
        bool is_retiming = false;  // The latest call.
        bool is_guessed = false;
        bool has_sent_inputs = false;  // To be kept.
        bool has_asked = false;        // For a preparation, or found that there can be none.
        double refreshed_s = 0;
        ByTarget<HeldTime> held;
        bool has_asked_to_follow = false;
        std::optional<AwaitedFollower> awaited;
    };
    /// Makes `Call::pooled`, unless it is there. False if the call must not run on the pool.
    using Checks = std::function<bool()>;

    explicit Offloader(OffloadSettings settings);
    static void close_at_exit();
    void close();

    bool may_offload(Call& call);
    std::string objection_to(const Call& call) const;
    std::string objection_in_program(const Call& call) const;
    bool may_use(const Call& call, Target target);
    Prospects prospects_of(const Call& call);
    bool can_keep_inputs(const pdlb_nest& nest);
    NestSketch sketch_call(const Call& call, const Prospects& prospects);
    Target choose(Call& call, const Checks& check);
    Target choose_forced(Call& call);
    bool predict(Call& call, Target likely);
    bool settle_on(Call& call, Target target);
    void prepare(Call& call, const Prospects& prospects, const Checks& check, bool follows = false);
    void start_deferred();
    State run_on_pool(Call call, std::unique_lock<std::mutex>& lock);
    void note_times(Call& call);
    State leave_to_loops(Call call);
    const NestPrograms& programs_of(const pdlb_nest& nest);

    bool is_holder() const;
    bool can_hold(const Call& call);
    bool follows(Call& call, const Checks& check);
    void hold_arrays(Call& call);
    void note_held_time(Call& call, double seconds);
    void charge_leader(double seconds);
    void release_held();
    std::shared_ptr<runtime::Executor> replacement_for_worker(int failures);

    /// It owns its call. It has no destructor, since `exit` would run that before handlers that may have nests.
    static thread_local Call* timed_call_;

    const OffloadSettings settings_;
    LoadLog log_;
    std::mutex mutex_;
    Profile profile_;
    Pools pools_;
    KeptArrays kept_;
    HeldArrays held_{[this](int failures) { return replacement_for_worker(failures); }};
    Holding holding_;
    CoreClaim claim_{profile_.claims_path()};
    bool uses_openmp_ = false;  // In some nest so far.
    bool has_opened_ = false;
    std::atomic<bool> is_closed_ = false;
    int running_calls_ = 0;
    std::condition_variable call_ended_;
    /// By the address of their sizes, on the program's stack. One whose handler jumps away stays until that is reused.
    std::map<const long*, Call> interrupted_;
    std::map<const NestRecord*, SizeState> sizes_;
    double waited_s_ = 0;    // For openings, predictions and builds.
    double original_s_ = 0;  // Spent so far in nests' own loops.
    /// By nest. Even to start their processes would disturb OpenMP's threads, so that waits for the program's end.
    std::map<std::string, PreparationRequest> deferred_;
    std::map<std::string, NestPrograms> programs_;
    std::map<std::string, std::string> refused_;  // By nest: why it is not tried, or empty.
};

}  // namespace pdlb::offload
