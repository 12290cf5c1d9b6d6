#pragma once

#include <functional>
#include <string>
#include <vector>

#include "frontend/run/run_options.hpp"

namespace pdlb::run {

/// A command that runs job files: pdlb-run, or pdlb-cluster, which takes all its options.
struct RunProgram {
    struct Option {
        std::string flag;
        std::string value_name;  ///< Empty if it takes no value.
        std::string help;
        std::function<void(const std::string&)> take;  ///< Throws InputError for a wrong value.
    };

    std::string name;
    std::string description;
    std::vector<Option> own_options;
    /// Both return the exit status.
    std::function<int(RunOptions)> list_devices;
    std::function<int(RunOptions)> run;
    bool takes_stdin = true;
};

/// Its whole `main`.
int run_main(const RunProgram& program, int argc, char** argv);

}  // namespace pdlb::run
