#include "compare/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "device/opencl/cl.hpp"
#include "runtime/local_executor.hpp"
#include "schedule/policy.hpp"
#include "support/embedded_file.hpp"
#include "support/text.hpp"

namespace pdlb::bench {

std::span<const EmbeddedFile> standard_pools();

namespace {

io::JobFile pool_file(const ComparisonOptions& options) {
    const std::string& name = options.pool;
    const auto pool = std::ranges::find(standard_pools(), name + ".json", &EmbeddedFile::name);
    if (pool == standard_pools().end()) return io::read_job_file(name, {.other_outputs = options.outputs});
    return io::parse_job_file(std::string(pool->contents), pool->name);
}

std::vector<std::string> chosen_contenders(const std::vector<std::string>& asked,
                                           const std::vector<DeviceInfo>& devices) {
    std::vector<std::string> known = schedule::policy_names();
    known.insert(known.begin() + 1, {"plain-loop", "paper"});
    if (PDLB_HAS_STARPU) known.insert(known.begin() + 1, "starpu");
    if (std::ranges::count(devices, DeviceKind::gpu, &DeviceInfo::kind) == 0) {
        std::erase_if(known,
                      [](const auto& name) { return name == "plain-loop" || name == "starpu" || name == "gpu-only"; });
    }
    if (std::ranges::count(devices, DeviceKind::cpu, &DeviceInfo::kind) == 0) {
        std::erase_if(known, [](const auto& name) { return name == "starpu" || name == "cpu-only"; });
    }
    for (const std::string& name : asked) {
        if (name == "unguarded" || std::ranges::count(known, name) > 0) continue;
        throw InputError(fmt::format("'{}' is no contender here: this machine and build have {}", name, join(known)));
    }
    return asked.empty() ? known : asked;
}

std::unique_ptr<Contender> make_contender(const std::string& name, HostPool& pool, ExecutorSettings settings) {
    if (name == "unguarded") {
        settings.guards = false;
        return make_executor_contender(pool, "auto", settings);
    }
    if (name == "plain-loop") return make_plain_loop(pool);
    if (name == "paper") return make_paper_contender(pool);
    if constexpr (PDLB_HAS_STARPU) {
        if (name == "starpu") return make_starpu_contender(pool);
    }
    return make_executor_contender(pool, name, settings);
}

struct Entrant {
    std::string name;
    std::unique_ptr<Contender> contender;
    std::vector<Lap> laps;
    bool is_slow = false;

    Standing standing() {
        Standing result{name, contender->remark()};
        for (const Lap& lap : laps) result.makespans_s.push_back(lap.makespan_s);
        std::ranges::sort(laps, {}, &Lap::makespan_s);
        result.median = std::move(laps[laps.size() / 2]);
        return result;
    }
};

Comparison run_rounds(const ComparisonOptions& options) {
    Comparison comparison{options.pool, runtime::LocalExecutor::list_devices()};
    const std::vector<std::string> names = chosen_contenders(options.contenders, comparison.devices);
    HostPool pool(pool_file(options));
    std::vector<Entrant> entrants;
    for (const std::string& name : names) {
        fmt::print(stderr, "preparing {}\n", name);
        entrants.push_back({name, make_contender(name, pool, options.executor)});
    }
    for (unsigned round = 0; round <= options.repeats; ++round) {
        for (Entrant& entrant : entrants) {
            if (entrant.is_slow) continue;
            pool.reset();
            Lap lap = entrant.contender->run();
            pool.check(entrant.name);
            fmt::print(stderr, "{} {}: {}\n", round == 0 ? "warm-up" : fmt::format("round {}", round), entrant.name,
                       format_seconds(lap.makespan_s));
            // Only a very long run can stand without a warm-up.
            entrant.is_slow = round <= 1 && lap.makespan_s > (round == 0 ? 10 : 1) * options.slow_s;
            if (round > 0 || entrant.is_slow) entrant.laps.push_back(std::move(lap));
        }
    }
    for (Entrant& entrant : entrants) comparison.standings.push_back(entrant.standing());
    if (options.measures_floor && comparison.devices.back().kind == DeviceKind::gpu)
        comparison.floor = measure_floor(pool);
    return comparison;
}

}  // namespace

Comparison compare(const ComparisonOptions& options) {
    try {
        return run_rounds(options);
    } catch (const cl::Error& error) {
        throw Error(device::describe(error));
    }
}

}  // namespace pdlb::bench
