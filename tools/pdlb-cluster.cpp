#include <fmt/core.h>

#include <cmath>
#include <sstream>

#include "command_line.hpp"
#include "frontend/cluster/cluster_command.hpp"
#include "run_main.hpp"
#include "schedule/sharing/sharer.hpp"

namespace {

using namespace pdlb;
using namespace pdlb::cluster;

std::uint32_t parse_integer(const std::string& text, std::uint32_t least, std::uint32_t most) {
    const Number number = io::parse_number(text).value_or(-1);
    if (number >= least && number <= most && number == std::floor(number)) return std::uint32_t(number);
    throw pdlb::InputError(fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
}

std::vector<run::RunProgram::Option> options_of(ClusterOptions& cluster) {
    using Text = const std::string&;
    constexpr std::uint32_t million = 1'000'000;
    return {{"--sharing", "NAME", "How jobs are shared among ranks (default: auto)",
             [&](Text name) { schedule::check_sharing_name(cluster.method = name); }},
            {"--start-on", "RANKS", "Deal the jobs to only these ranks at first, as in 0,1",
             [&](Text list) {
                 std::istringstream ranks(list + ',');
                 for (std::string rank; std::getline(ranks, rank, ',');)
                     cluster.first_nodes.push_back(parse_integer(rank, 0, million));
             }},
            {"--threshold", "LENGTH",
             "For the published methods: the queue length between receivers and senders (default: 1)",
             [&](Text text) { cluster.sharing.threshold = parse_integer(text, 1, million); }},
            {"--poll-limit", "COUNT", "The most ranks that a search for work, or for help, tries (default: 5)",
             [&](Text text) { cluster.sharing.poll_limit = parse_integer(text, 1, 1000); }},
            {"--block-size", "BYTES", "The decoded pictures in a split, which moves as one (default: up to 64 MB)",
             [&](Text text) { cluster.block_bytes = cli::parse_size(text); }},
            {"--battery-reserve", "PERCENT", "The charge at which a rank hands its queue back (default: 5)",
             [&](Text text) { cluster.reserve_percent = parse_integer(text, 0, 100); }},
            {"--rank-timeout", "SECONDS", "End the run when a rank is silent for this long; 0 for never (default: 60)",
             [&](Text text) { cluster.rank_timeout_s = parse_integer(text, 0, million); }},
            {"--keep-binding", "", "Stay on the cores that mpirun has bound each rank to",
             [&](Text) { cluster.keeps_binding = true; }}};
}

}  // namespace

int main(int argc, char** argv) {
    ClusterOptions cluster;
    return run::run_main(
        {"pdlb-cluster", "Runs the kernels and commands of a job file on many machines. Start it with mpirun or srun.",
         options_of(cluster), [&](const run::RunOptions& options) { return list_cluster_devices(options, cluster); },
         [&](run::RunOptions options) { return run_on_cluster(std::move(options), cluster); }, /*takes_stdin=*/false},
        argc, argv);
}
