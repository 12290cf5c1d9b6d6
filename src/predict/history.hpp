#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "predict/run_log.hpp"
#include "support/warn.hpp"

namespace pdlb::predict {

struct LogKey {
    /// The programs of a device's own two logs. No real program's key is so small.
    static constexpr std::uint64_t probes = 0;
    static constexpr std::uint64_t programs = 1;

    std::uint64_t device = 0;
    std::uint64_t program = 0;

    auto operator<=>(const LogKey&) const = default;
};

struct NewRuns {
    LogKey key;
    std::vector<MeasuredRun> runs;
};

/// Runs in an SQLite file, which several processes may share. Safe from any thread. It never throws: a damaged file is
/// replaced, and of any other trouble it warns once.
class History {
public:
    /// Beyond this the oldest runs go, except a calibration's.
    static constexpr std::size_t max_rows = 50'000;
    static constexpr std::size_t max_tunings = 2'000;

    /// With an empty `folder` nothing is kept. The file is made by the first `save`.
    History(const std::filesystem::path& folder, Warn warn);
    ~History();

    RunLog load(const LogKey& key);
    /// All or none. False if another process holds the file, so that it is worth trying again.
    bool save(const std::vector<NewRuns>& batch);

    /// What tuning has learned of a kernel on a device, as a text that only it reads. Empty if there is none.
    std::string load_tuning(std::uint64_t key);
    /// They are dropped if another process holds the file.
    void save_tunings(const std::map<std::uint64_t, std::string>& texts);

private:
    class Database;
    bool attempt(const std::function<void(Database&)>& action);

    std::filesystem::path path_;
    Warn warn_;
    std::mutex mutex_;
    std::unique_ptr<Database> database_;
};

}  // namespace pdlb::predict
