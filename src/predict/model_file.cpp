// A model file is a header, and then for the CPU and for the GPU: the rates of the three phases, the kernels' regressor
// and the paper's. Each array is its length and its elements, padded to 8 bytes, so that it can be used where it lies.

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "pdlb/error.hpp"
#include "predict/features.hpp"
#include "predict/model.hpp"
#include "support/embedded_file.hpp"
#include "support/files.hpp"

namespace pdlb::predict {

std::span<const EmbeddedFile> shipped_models();

namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<char, 8> model_magic{'p', 'd', 'l', 'b', 'm', 'o', 'd', 'l'};
constexpr std::uint64_t model_version = 1;
constexpr std::uint64_t max_model_bytes = 256 << 20;
constexpr std::array both_kinds{DeviceKind::cpu, DeviceKind::gpu};

struct ModelHeader {
    std::array<char, 8> magic = model_magic;
    std::uint64_t version = model_version;
    std::uint64_t checksum = 0;  ///< Of all that follows the header.
    double known_prediction = 0;
};

/// Calls `visit` with each of a device's arrays, in the file's order. That may point them elsewhere.
void for_each_array(DeviceModel& part, const auto& visit) {
    for (const Phase phase : all_phases) visit(part.rates[phase]);
    for (Regressor* regressor : {&part.kernel, &part.paper}) {
        std::span<const double> bias(&regressor->bias, 1);
        visit(bias);
        regressor->bias = bias.empty() ? 0 : bias.front();
        visit(regressor->weights);
        visit(regressor->roots);
        visit(regressor->nodes);
    }
}

template <class T>
void put_array(std::span<const T> values, std::string& bytes) {
    bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    bytes.resize((bytes.size() + 7) / 8 * 8);
}

template <class T>
std::span<const T> take_array(std::uint64_t count, std::string_view& rest) {
    if (count > rest.size() / 8 * 8 / sizeof(T)) throw InputError("is damaged");
    const auto* first = reinterpret_cast<const T*>(rest.data());
    rest.remove_prefix((count * sizeof(T) + 7) / 8 * 8);
    return {first, count};
}

/// No real job, but one that gives every term and feature a value of its own.
JobWork known_job() {
    std::array<double, sizeof(kernel::LaunchWork) / sizeof(double)> fields{};
    for (std::size_t index = 0; index < fields.size(); ++index) fields[index] = 1 / (1.5 + double(index));
    KernelWork kernel{"known", 3, true, {}, std::bit_cast<kernel::LaunchWork>(fields)};
    kernel.features.counts.fill(10);
    kernel.launch.work_items = 1e6;
    kernel.launch.group_size = 64;
    kernel.launch.operations = kernel.launch.busiest_operations = 20;
    kernel.launch.footprint_bytes = 1e7;
    return {{kernel}, {3, 2, 4e7, 2e7, 1e7, 5e6, 3e6, 2e6, 1e6}};
}

Hardware known_hardware(DeviceKind kind) {
    return {kind, kind == DeviceKind::cpu, 24, 1.5};
}

}  // namespace

Model Model::embedded() {
    return read(shipped_models().front().contents, true);
}

Model Model::from_file(const std::filesystem::path& path) {
    std::shared_ptr<const std::string> bytes;
    try {
        bytes = std::make_shared<const std::string>(read_file(path, max_model_bytes));
    } catch (const Error& error) {
        throw InputError(error.what());
    }
    try {
        Model model = read(*bytes, false);
        model.owner_ = bytes;
        return model;
    } catch (const InputError& error) {
        throw InputError(fmt::format("{} {}; make a model with `pdlb-train fit`", path.string(), error.what()));
    }
}

Model Model::from_parts(const DeviceModel& cpu, const DeviceModel& gpu) {
    Model parts;
    parts.parts_ = {{cpu, gpu}};
    std::string body;
    for (DeviceModel& part : parts.parts_.values) {
        for_each_array(part, [&](auto values) {
            put_array<std::uint64_t>(std::array{values.size()}, body);
            put_array(values, body);
        });
    }
    const ModelHeader header{.checksum = digest_of(body).low, .known_prediction = parts.known_prediction()};
    const auto bytes =
        std::make_shared<const std::string>(std::string(reinterpret_cast<const char*>(&header), sizeof header) + body);
    Model model = read(*bytes, true);
    model.owner_ = bytes;
    return model;
}

/// Bytes that are `trusted` are not read through, so that start-up touches few of their pages.
Model Model::read(std::string_view bytes, bool trusted) {
    ModelHeader header;
    if (!bytes.starts_with(std::string_view(model_magic.data(), model_magic.size()))) {
        throw InputError("is not a pdlb model");
    }
    if (bytes.size() < sizeof header) throw InputError("is damaged");
    std::memcpy(static_cast<void*>(&header), bytes.data(), sizeof header);
    if (header.version != model_version) {
        throw InputError(fmt::format("has format {}, but this pdlb reads format {}", header.version, model_version));
    }
    std::string_view body = bytes.substr(sizeof header);
    if (!trusted && digest_of(body).low != header.checksum) throw InputError("is damaged");

    Model model;
    model.bytes_ = bytes;
    model.checksum_ = header.checksum;
    for (DeviceModel& part : model.parts_.values) {
        for_each_array(part, [&]<class T>(std::span<const T>& values) {
            values = take_array<T>(take_array<std::uint64_t>(1, body).front(), body);
        });
    }
    if (!model.fits_terms(trusted) || !(std::abs(model.known_prediction() - header.known_prediction) < 1e-6)) {
        throw InputError("was fitted to other features than this pdlb has");
    }
    return model;
}

bool Model::fits_terms(bool trusted) const {
    const JobWork job = known_job();
    const kernel::LaunchWork& launch = job.kernels.front().launch;
    return std::ranges::all_of(both_kinds, [&](DeviceKind kind) {
        const DeviceModel& part = parts_[kind];
        const Hardware hardware = known_hardware(kind);
        const ByPhase<Terms> terms{{kernel_terms(launch, hardware), gap_terms(job), data_terms(job.data)}};
        for (const Phase phase : all_phases) {
            if (part.rates[phase].size() != terms[phase].size()) return false;
            if (!std::ranges::all_of(part.rates[phase], [](double rate) { return rate > 0 && rate < 1e3; }))
                return false;
        }
        const auto seconds = term_seconds(terms[Phase::kernels], part.rates[Phase::kernels]);
        return trusted || (part.kernel.is_sound(launch_features(launch, hardware, seconds).size()) &&
                           part.paper.is_sound(paper_features(job).size()));
    });
}

double Model::known_prediction() const {
    const JobWork job = known_job();
    double sum = 0;
    for (const DeviceKind kind : both_kinds) {
        const Costs costs = predict(job, known_hardware(kind)).costs;
        for (const Phase phase : all_phases) sum += std::log(phase_seconds(costs, phase));
        sum += std::log(paper_seconds(job, kind));
    }
    return sum;
}

}  // namespace pdlb::predict
