#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "support/home.hpp"
#include "worker/service/messages.hpp"

namespace pdlb::worker::service {

/// What a command takes.
struct Demand {
    double host_s = 0;  ///< Its own work, beside the device's.
    double cores = 1;
    double host_bytes = 0;
    double device_bytes = 0;
    /// For each device that it can be predicted for, by the device's key. Empty if no launch of it was recorded.
    std::vector<std::pair<std::uint64_t, Estimate>> devices;
};

/// The latest runs of each family of commands. It predicts a command from the run that is most like it, scaled by a
/// power law in the command's numbers that is fitted to all the family's runs.
class CommandHistory {
public:
    struct Run {
        CommandKey key;
        Demand demand;
    };
    struct Family {
        std::vector<Run> runs;
        /// It has asked what type its device is, and may insist on this one.
        std::optional<DeviceKind> kind;
        std::vector<std::uint64_t> compiled_for;  ///< The keys of the devices that have run its kernels.
    };

    /// Each set of devices, which `machine` names, has records of its own.
    explicit CommandHistory(const Home& home, std::uint64_t machine = 0)
        : disk_(home, "commands-2"), machine_(machine) {}

    const Family& family_of(const CommandKey& key) { return entry_for(key).family; }
    /// None for a family that has not been seen.
    std::optional<Demand> predict(const CommandKey& key);
    /// Whether timing its launches would teach little, as it has run before, or many of its family have.
    bool knows_well(const CommandKey& key);
    /// True if predictions may have moved enough to be worth asking for again.
    bool add(Run run);
    /// For a program, by `program_key_of`.
    bool needs_driver(std::uint64_t program) const;
    void note_need_for_driver(std::uint64_t program);
    void note_kind(const CommandKey& key, DeviceKind kind);
    void note_compiled(const CommandKey& key, std::uint64_t device);
    void save();

private:
    struct Entry {
        Family family;
        std::size_t added = 0;
        bool is_unsaved = false;
        std::vector<std::vector<double>> exponents;  // By quantity and number. Empty until they are fitted.
    };

    Entry& entry_for(const CommandKey& key);

    DiskCache disk_;
    std::uint64_t machine_;
    std::map<std::uint64_t, Entry> entries_;
    std::set<std::uint64_t> need_driver_;
};

}  // namespace pdlb::worker::service
