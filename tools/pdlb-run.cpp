#include <fmt/core.h>

#include "frontend/run/run_command.hpp"
#include "report/summary.hpp"
#include "run_main.hpp"
#include "worker/worker_executor.hpp"

int main(int argc, char** argv) {
    using namespace pdlb;
    using namespace pdlb::run;
    const auto list_devices = [](const RunOptions&) {
        fmt::print("{}", report::format_device_list(worker::WorkerExecutor::list_devices({})));
        return 0;
    };
    return run_main({"pdlb-run",
                     "Runs the kernels and commands of a job file on the CPU and the GPUs at once.",
                     {},
                     list_devices,
                     run_job_file},
                    argc, argv);
}
