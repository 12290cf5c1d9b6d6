#pragma once

#include <functional>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "job/device_info.hpp"
#include "job/program.hpp"
#include "support/home.hpp"

namespace pdlb::runtime {

/// Asks a device's compiler how it defines some names under some build options. None if it does not answer.
using MacroProbe = std::function<std::optional<MacroValues>(std::size_t device, const std::vector<std::string>& names,
                                                            const std::vector<std::string>& options)>;

/// The macros of one device's compiler, from the disk or else by a probe. For one thread at a time.
class DeviceMacros {
public:
    /// `probe` is empty where the device is not open.
    DeviceMacros(const DeviceInfo& info, std::size_t device, const Home& home, MacroProbe probe);

    /// Starts to find the values of `names`, so that several devices can work at once.
    void ask(const std::vector<std::string>& names, const std::vector<std::string>& options);
    /// The answer to the last `ask`. None if the device does not answer, or stays too busy to.
    std::optional<MacroValues> answer();

private:
    Digest key_of(const std::string& name) const;

    Digest compiler_;
    std::size_t device_;
    DiskCache disk_;
    MacroProbe probe_;
    std::vector<std::string> options_;
    std::optional<MacroValues> found_;
    bool is_probing_ = false;  // For the last `ask`. An earlier probe may still wait behind a long kernel.
    std::future<std::optional<MacroValues>> running_;
};

}  // namespace pdlb::runtime
