#include "predict/probes.hpp"

#include <fmt/core.h>

#include <array>

#include "support/embedded_file.hpp"

namespace pdlb::predict {

std::span<const EmbeddedFile> probe_sources();

namespace {

constexpr std::string_view probe_prefix = "pdlb_probe_";
constexpr std::size_t probe_group = 64;
constexpr std::size_t probe_floats = std::size_t{9} << 20;

struct Probe {
    std::string_view name;
    std::array<std::size_t, 4> groups;  ///< Of each size. None is a power of two, at which caches behave oddly.
    std::size_t count = 1;
    std::size_t launches = 1;
    std::size_t rows_read = 1;
};

constexpr std::array all_probes{
    Probe{"stream", {15, 1'100, 15'001, 140'001}},      Probe{"launches", {3, 61, 1'100, 15'001}, 1, 40},
    Probe{"arithmetic", {33, 301, 3'001, 30'001}, 400}, Probe{"functions", {33, 301, 3'001, 30'001}, 50},
    Probe{"columns", {17, 65, 225, 701}, 200, 1, 200},  Probe{"window", {33, 301, 3'001, 30'001}, 500},
    Probe{"barriers", {33, 301, 3'001, 30'001}, 100},
};

struct ProbeData {
    std::vector<float> x = std::vector<float>(probe_floats, 0.5F);
    std::vector<float> y = x;
};

BufferSpec probe_buffer(const char* name, std::vector<float>& values, std::size_t count, bool output) {
    return {.name = name,
            .type = DataType{},
            .bytes = count * sizeof(float),
            .contents = Borrowed{reinterpret_cast<std::byte*>(values.data()), true, output},
            .readonly = !output};
}

JobSpec probe_job(const Probe& probe, std::size_t items, const std::shared_ptr<ProbeData>& data) {
    const Launch launch{.kernel = fmt::format("{}{}", probe_prefix, probe.name),
                        .global = {{items, 1, 1}, 1},
                        .local = {{probe_group, 1, 1}, 1},
                        .arguments = {BufferArgument{0}, BufferArgument{1},
                                      NumberArgument{{Number(probe.count)}, DataType{Scalar::u32}}}};
    JobSpec job{.tune = false};
    job.name = fmt::format("probe/{}-{}", probe.name, items);
    job.buffers = {probe_buffer("x", data->x, items * probe.rows_read + probe.count, false),
                   probe_buffer("y", data->y, items, true)};
    job.steps.assign(probe.launches, launch);
    job.deliver = [data](Outputs) {};  // It keeps the buffers' memory for as long as the job.
    return job;
}

}  // namespace

std::vector<std::vector<JobSpec>> probe_jobs() {
    const EmbeddedFile& source = probe_sources().front();
    const auto program = assemble_program({.parts = {{std::string(source.name), std::string(source.contents)}}});
    const auto data = std::make_shared<ProbeData>();
    std::vector<std::vector<JobSpec>> jobs;
    for (const Probe& probe : all_probes) {
        std::vector<JobSpec>& sizes = jobs.emplace_back();
        for (const std::size_t groups : probe.groups) {
            sizes.push_back(probe_job(probe, groups * probe_group, data));
            sizes.back().program = program;
        }
    }
    return jobs;
}

bool is_probe(const JobWork& job) {
    return job.kernels.size() == 1 && job.kernels.front().name.starts_with(probe_prefix);
}

}  // namespace pdlb::predict
