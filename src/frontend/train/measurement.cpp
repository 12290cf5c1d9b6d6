#include "frontend/train/measurement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <type_traits>

#include "frontend/train/work_columns.hpp"
#include "io/formats/csv.hpp"
#include "pdlb/error.hpp"

namespace pdlb::train {
namespace {

constexpr unsigned measurement_format = 1;

/// One row of the file.
struct MeasuredKernel {
    unsigned format = measurement_format;
    Measurement job;
    std::size_t kernels = 0;
    predict::KernelWork kernel;
    double kernel_s = 0;
};

template <class Visit>
void visit_measured_columns(MeasuredKernel& row, const Visit& visit) {
    visit("format", row.format);
    visit("suite", row.job.suite);
    visit("job", row.job.job);
    visit("device", row.job.device.id);
    visit("borrowed", row.job.borrowed);
    visit("upload_s", row.job.timing.upload_s);
    visit("steps_s", row.job.timing.steps_s);
    visit("download_s", row.job.timing.download_s);
    visit("deliver_s", row.job.timing.deliver_s);
    visit("kernels", row.kernels);
    visit("kernel", row.kernel.name);
    visit("launches", row.kernel.launches);
    visit("kernel_s", row.kernel_s);
    visit("device_name", row.job.device.name);
    visit("platform", row.job.device.platform);
    visit("driver", row.job.device.driver);
    visit("compute_units", row.job.device.compute_units);
    visit("clock_mhz", row.job.device.clock_mhz);
    visit("shares_host_memory", row.job.device.shares_host_memory);
    predict::JobData& data = row.job.work.data;
    visit("buffers", data.buffers);
    visit("waits", data.waits);
    visit("memory", data.memory);
    visit("borrowed_in", data.borrowed_in);
    visit("borrowed_out", data.borrowed_out);
    visit("borrowed_copied", data.borrowed_copied);
    visit("loaded", data.loaded);
    visit("delivered", data.delivered);
    visit("filled", data.filled);
}

template <class Visit>
void visit_feature_columns(predict::KernelWork& kernel, const Visit& visit) {
    visit("analysed", kernel.analysed);
    for (std::size_t index = 0; index < kernel::static_feature_names.size(); ++index) {
        visit(fmt::format("static.{}", kernel::static_feature_names[index]), kernel.features.counts[index]);
    }
    visit_fields(kernel.launch, visit);
}

template <class Visit>
void visit_columns(MeasuredKernel& row, FeatureColumns features, const Visit& visit) {
    visit_measured_columns(row, visit);
    if (features == FeatureColumns::read) visit_feature_columns(row.kernel, visit);
}

template <class Value>
std::string format_cell(const Value& value) {
    if constexpr (std::is_same_v<Value, double>) {
        return fmt::format("{:.6g}", value);
    } else if constexpr (std::is_same_v<Value, bool>) {
        return value ? "1" : "0";
    } else {
        return fmt::format("{}", value);
    }
}

/// False if a number is malformed, negative or absurd.
template <class Value>
bool parse_cell(const std::string& text, Value& value) {
    if constexpr (std::is_same_v<Value, std::string>) {
        value = text;
    } else {
        constexpr double largest = std::is_same_v<Value, double> ? 1e30 : 4e9;
        double number = 0;
        const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
        if (status != std::errc() || end != text.data() + text.size() || !(number >= 0 && number < largest))
            return false;
        value = static_cast<Value>(number);
    }
    return true;
}

/// The position in the file of each column, in the order of visit_columns.
std::vector<std::size_t> find_columns(const io::Cells& header, FeatureColumns features) {
    std::vector<std::size_t> positions;
    const auto find_or_advise = [&](std::string_view advice) {
        return [&, advice](std::string_view name, auto&) {
            const auto found = std::ranges::find(header, name);
            if (found == header.end()) throw InputError(fmt::format("there is no column \"{}\"; {}", name, advice));
            positions.push_back(std::size_t(found - header.begin()));
        };
    };
    MeasuredKernel row;
    visit_measured_columns(row, find_or_advise("give a file that `pdlb-train collect` wrote"));
    if (features == FeatureColumns::read) visit_feature_columns(row.kernel, find_or_advise("run `pdlb-train refresh`"));
    return positions;
}

MeasuredKernel parse_row(const io::Cells& cells, const std::vector<std::size_t>& positions, FeatureColumns features) {
    MeasuredKernel row;
    auto position = positions.begin();
    visit_columns(row, features, [&](std::string_view name, auto& value) {
        const std::string& text = cells[*position++];
        if (!parse_cell(text, value)) {
            throw InputError(fmt::format("column \"{}\" needs a number of 0 or more, not \"{}\"", name, text));
        }
        if (row.format != measurement_format) {
            throw InputError(fmt::format("it has format {}, but this pdlb reads {}", row.format, measurement_format));
        }
    });
    if (!(row.job.timing.total_s() > 0)) throw InputError("its job took no time");
    if (row.kernels > 0 && features == FeatureColumns::read && row.kernel.launches * row.kernel.launch.work_items < 1) {
        throw InputError("its kernel has no launches or no work-items");
    }
    row.job.device.kind = row.job.device.id.starts_with("cpu") ? DeviceKind::cpu : DeviceKind::gpu;
    return row;
}

}  // namespace

std::vector<Measurement> read_measurements(const std::filesystem::path& path, FeatureColumns features) {
    const io::CsvTable table = io::read_csv_table(path);
    std::vector<Measurement> measurements;
    std::size_t line = table.header.line;
    try {
        const std::vector<std::size_t> positions = find_columns(table.header.cells, features);
        // A job's rows need not be neighbours: the file may have been sorted.
        std::map<io::Cells, std::size_t> unfinished;
        for (const io::CsvRow& written : table.rows) {
            line = written.line;
            MeasuredKernel row = parse_row(written.cells, positions, features);
            const io::Cells key{row.job.suite, row.job.job, row.job.device.id, row.job.device.name,
                                format_cell(row.job.borrowed)};
            const auto [entry, is_new] = unfinished.try_emplace(key, measurements.size());
            if (is_new) measurements.push_back(std::move(row.job));
            Measurement& measurement = measurements[entry->second];
            if (row.kernels > 0) {
                measurement.timing.kernels.push_back({row.kernel.name, std::size_t(row.kernel.launches), row.kernel_s});
                measurement.work.kernels.push_back(std::move(row.kernel));
            }
            if (measurement.work.kernels.size() >= row.kernels) unfinished.erase(entry);
        }
        if (!unfinished.empty()) {
            throw InputError(fmt::format("the file ends, but job \"{}\" lacks a kernel's row; delete its other rows",
                                         measurements[unfinished.begin()->second].job));
        }
    } catch (const InputError& error) {
        throw InputError(fmt::format("{}: row {}: {}", path.string(), line, error.what()));
    }
    return measurements;
}

std::string measurement_header() {
    io::Cells names;
    MeasuredKernel row;
    visit_columns(row, FeatureColumns::read, [&](std::string_view name, auto&) { names.emplace_back(name); });
    return io::format_csv_row(names);
}

std::string format_measurement(const Measurement& measurement) {
    MeasuredKernel row{.job = measurement, .kernels = measurement.work.kernels.size()};
    std::string text;
    for (std::size_t index = 0; index < std::max<std::size_t>(row.kernels, 1); ++index) {
        if (row.kernels > 0) {
            row.kernel = measurement.work.kernels[index];
            row.kernel_s = measurement.timing.kernels[index].seconds;
        }
        io::Cells cells;
        visit_columns(row, FeatureColumns::read,
                      [&](std::string_view, auto& value) { cells.push_back(format_cell(value)); });
        text += io::format_csv_row(cells);
    }
    return text;
}

std::vector<const Measurement*> on_main_device(std::span<const Measurement> measurements, DeviceKind kind) {
    std::map<std::pair<std::string, std::string>, std::vector<const Measurement*>> by_device;
    for (const Measurement& measurement : measurements) {
        const DeviceInfo& device = measurement.device;
        if (device.kind == kind) by_device[{device.name, device.id}].push_back(&measurement);
    }
    if (by_device.empty()) return {};
    return std::ranges::max_element(by_device, {}, [](const auto& entry) { return entry.second.size(); })->second;
}

}  // namespace pdlb::train
