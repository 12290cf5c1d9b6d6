#include <fmt/core.h>

#include "report/summary.hpp"
#include "run_main.hpp"
#include "supervise/run_command.hpp"
#include "worker/worker_executor.hpp"

int main(int argc, char** argv) {
    using namespace pdlb::core;
    const auto list_devices = [](const RunOptions&) {
        fmt::print("{}", format_device_list(WorkerExecutor::list_devices({})));
        return 0;
    };
    return run_main({"pdlb-run",
                     "Runs the OpenCL jobs of a job file on the CPU and the GPUs at once.",
                     {},
                     list_devices,
                     run_job_file},
                    argc, argv);
}
