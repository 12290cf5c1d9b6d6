#include "predict/history.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "support/files.hpp"

namespace pdlb::predict {
namespace {

/// The version is in the name, so that releases with different formats can share a home.
constexpr std::string_view history_name = "history-1.sqlite";
constexpr int busy_timeout_ms = 200;

// A kill leaves the journal, from which the next run recovers. A power cut may damage the file, which is then replaced:
// that is cheaper than waiting for the disk in every run.
constexpr const char* history_schema = R"(
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS runs(id INTEGER PRIMARY KEY, device INTEGER, program INTEGER, job INTEGER, figures BLOB);
    CREATE INDEX IF NOT EXISTS runs_by_log ON runs(device, program);
)";

struct StoredFigures {
    Costs modelled;
    ByPhase<Bounds> measured;

    bool is_sound() const {
        return std::ranges::all_of(modelled.values, [](double cost) { return cost >= 0 && std::isfinite(cost); }) &&
               std::ranges::all_of(measured.values, [](const Bounds& bounds) {
                   return bounds.low >= 0 && std::isfinite(bounds.low) && bounds.low <= bounds.high;
               });
    }
};

struct SqliteError : std::runtime_error {
    explicit SqliteError(int status) : std::runtime_error(sqlite3_errstr(status)), code(status) {}
    int code;
};

int checked(int status) {
    if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE) throw SqliteError(status);
    return status;
}

/// SQLite's name for a way to lock the file; null for its usual one. It would take a file system with no locks, such
/// as NFS with no lock daemon, for a file that is always busy.
const char* locking_for(const std::filesystem::path& path) {
    // Not the file itself: closing that would drop the locks of this process's other pools.
    std::string name = path.string() + "-XXXXXX";
    const Descriptor trial(mkostemp(name.data(), O_CLOEXEC));
    if (!trial) return "unix-none";  // Nothing can be saved in this folder, and reading needs no lock.
    unlink(name.c_str());
    struct flock whole {};
    whole.l_type = F_WRLCK;
    if (fcntl(trial.get(), F_SETLK, &whole) == 0) return nullptr;

    // This way's lock is a folder, which a killed process leaves behind.
    constexpr std::chrono::minutes longest_hold{1};
    const std::filesystem::path lock = path.string() + ".lock";
    std::error_code missing;
    const auto taken = std::filesystem::last_write_time(lock, missing);
    if (!missing && std::chrono::file_clock::now() - taken > longest_hold) std::filesystem::remove(lock, missing);
    return "unix-dotfile";
}

class Statement {
public:
    Statement(sqlite3* connection, const char* text) {
        sqlite3_stmt* handle = nullptr;
        checked(sqlite3_prepare_v2(connection, text, -1, &handle, nullptr));
        handle_.reset(handle);
    }

    /// Starts again, with these as the first parameters.
    Statement& with(std::initializer_list<std::uint64_t> values) {
        checked(sqlite3_reset(get()));
        int position = 0;
        for (const std::uint64_t value : values) {
            checked(sqlite3_bind_int64(get(), ++position, std::bit_cast<sqlite3_int64>(value)));
        }
        return *this;
    }
    /// True if there is a row.
    bool step() { return checked(sqlite3_step(get())) == SQLITE_ROW; }
    sqlite3_stmt* get() const { return handle_.get(); }

private:
    std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> handle_{nullptr, sqlite3_finalize};
};

}  // namespace

/// Closing it rolls back what was not committed.
class History::Database {
public:
    explicit Database(const std::filesystem::path& path) {
        sqlite3* handle = nullptr;
        const char* locking = locking_for(path);
        const bool only_reads = locking != nullptr && locking == std::string_view("unix-none");
        const int mode = only_reads ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
        const int status = sqlite3_open_v2(path.c_str(), &handle, mode, locking);
        handle_.reset(handle);
        checked(status);
        checked(sqlite3_busy_timeout(handle, busy_timeout_ms));
        execute(history_schema);
    }

    void load(const LogKey& key, RunLog& log) {
        Statement rows(handle_.get(), "SELECT job, figures FROM runs WHERE device = ? AND program = ? ORDER BY id");
        rows.with({key.device, key.program});
        while (rows.step()) {
            StoredFigures figures;
            const void* blob = sqlite3_column_blob(rows.get(), 1);
            if (sqlite3_column_bytes(rows.get(), 1) != sizeof figures) continue;
            std::memcpy(static_cast<void*>(&figures), blob, sizeof figures);
            const auto job = std::bit_cast<std::uint64_t>(sqlite3_column_int64(rows.get(), 0));
            if (figures.is_sound()) log.add({job, figures.modelled, figures.measured});
        }
    }

    void save(const std::vector<NewRuns>& batch) {
        execute("BEGIN IMMEDIATE");
        Statement insert(handle_.get(), "INSERT INTO runs(device, program, job, figures) VALUES(?, ?, ?, ?)");
        Statement trim(handle_.get(), R"(
            DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE device = ?1 AND program = ?2 AND (?4 OR job = ?3)
                                          ORDER BY id DESC LIMIT -1 OFFSET ?5))");
        for (const auto& [key, runs] : batch) {
            for (const MeasuredRun& run : runs) {
                const StoredFigures figures{run.modelled, run.measured};
                insert.with({key.device, key.program, run.job});
                checked(sqlite3_bind_blob(insert.get(), 4, &figures, sizeof figures, SQLITE_STATIC));
                insert.step();
                trim.with({key.device, key.program, run.job, 0, RunLog::max_repeats}).step();
            }
            trim.with({key.device, key.program, 0, 1, RunLog::max_runs}).step();
        }
        Statement(handle_.get(), "DELETE FROM runs WHERE id <= (SELECT max(id) FROM runs) - ? AND program != ?")
            .with({max_rows, LogKey::probes})
            .step();
        execute("COMMIT");
    }

    std::string load_tuning(std::uint64_t key) {
        // The table is made by the first save, since a file without it may be read-only.
        if (!Statement(handle_.get(), "SELECT 1 FROM sqlite_master WHERE name = 'tunings'").step()) return "";
        Statement row(handle_.get(), "SELECT record FROM tunings WHERE kernel = ?");
        const unsigned char* text = row.with({key}).step() ? sqlite3_column_text(row.get(), 0) : nullptr;
        return text != nullptr ? reinterpret_cast<const char*>(text) : "";
    }

    void save_tunings(const std::map<std::uint64_t, std::string>& texts) {
        execute("BEGIN IMMEDIATE");
        execute(
            "CREATE TABLE IF NOT EXISTS tunings(id INTEGER PRIMARY KEY AUTOINCREMENT, kernel INTEGER UNIQUE, record "
            "TEXT)");
        Statement insert(handle_.get(), "REPLACE INTO tunings(kernel, record) VALUES(?, ?)");
        for (const auto& [key, text] : texts) {
            checked(sqlite3_bind_text(insert.with({key}).get(), 2, text.data(), int(text.size()), SQLITE_STATIC));
            insert.step();
        }
        Statement(handle_.get(),
                  "DELETE FROM tunings WHERE id IN (SELECT id FROM tunings ORDER BY id DESC LIMIT -1 OFFSET ?)")
            .with({max_tunings})
            .step();
        execute("COMMIT");
    }

private:
    void execute(const char* text) { checked(sqlite3_exec(handle_.get(), text, nullptr, nullptr, nullptr)); }

    std::unique_ptr<sqlite3, decltype(&sqlite3_close)> handle_{nullptr, sqlite3_close};
};

History::History(const std::filesystem::path& folder, Warn warn)
    : path_(folder.empty() ? folder : folder / history_name), warn_(std::move(warn)) {}

History::~History() = default;

RunLog History::load(const LogKey& key) {
    RunLog log;
    std::error_code unreadable;
    if (!std::filesystem::exists(path_, unreadable)) return log;
    attempt([&](Database& database) { database.load(key, log); });
    log.take_new();
    return log;
}

bool History::save(const std::vector<NewRuns>& batch) {
    if (path_.empty() || batch.empty()) return true;
    std::error_code reported_by_sqlite;
    std::filesystem::create_directories(path_.parent_path(), reported_by_sqlite);
    return attempt([&](Database& database) { database.save(batch); });
}

std::string History::load_tuning(std::uint64_t key) {
    std::string text;
    std::error_code unreadable;
    if (std::filesystem::exists(path_, unreadable))
        attempt([&](Database& database) { text = database.load_tuning(key); });
    return text;
}

void History::save_tunings(const std::map<std::uint64_t, std::string>& texts) {
    if (path_.empty()) return;
    std::error_code reported_by_sqlite;
    std::filesystem::create_directories(path_.parent_path(), reported_by_sqlite);
    attempt([&](Database& database) { database.save_tunings(texts); });
}

bool History::attempt(const std::function<void(Database&)>& action) {
    const std::lock_guard lock(mutex_);
    try {
        if (!database_) database_ = std::make_unique<Database>(path_);
        action(*database_);
    } catch (const SqliteError& error) {
        database_.reset();
        if (error.code == SQLITE_BUSY) return false;
        // SQLITE_ERROR means tables other than ours.
        const bool damaged = error.code == SQLITE_CORRUPT || error.code == SQLITE_NOTADB || error.code == SQLITE_ERROR;
        std::error_code kept;
        const bool replaced = damaged && std::filesystem::remove(path_, kept);
        if (const Warn warn = std::exchange(warn_, nullptr)) {
            warn(replaced ? fmt::format("the history in {} was damaged, and starts afresh", path_.string())
                          : fmt::format("cannot keep the history in {}: {}; set PDLB_HOME to a writable folder",
                                        path_.string(), error.what()));
        }
        return !replaced;
    }
    return true;
}

}  // namespace pdlb::predict
