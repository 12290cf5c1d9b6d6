#include "frontend/train/evaluation_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "frontend/train/plots.hpp"
#include "io/formats/csv.hpp"
#include "predict/costs.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace pdlb::train {
namespace {

using Figure = double Trial::*;

std::string_view kind_name(DeviceKind kind) {
    return kind == DeviceKind::cpu ? "CPU" : "GPU";
}

std::set<DeviceKind> kinds_in(const Trials& trials) {
    std::set<DeviceKind> kinds;
    for (const Trial& trial : trials) kinds.insert(trial.job->device.kind);
    return kinds;
}

std::vector<Comparison> comparisons(const Trials& trials, DeviceKind kind, Figure figure) {
    std::vector<Comparison> result;
    for (const Trial& trial : trials) {
        if (trial.job->device.kind == kind && trial.*figure > 0)
            result.push_back({trial.job->timing.total_s(), trial.*figure});
    }
    return result;
}

std::string percent(double fraction) {
    return std::isfinite(fraction) ? fmt::format("{:.1f}%", 100 * fraction) : "-";
}

/// How a rule for choosing the device does, on the jobs that were measured on both.
struct Choices {
    double right = 0;  ///< The share of jobs that get their faster device.
    double lost = 0;   ///< The sum of their times over the least possible, less 1.
};

/// With no `figure`, the rule is always to choose the GPU.
Choices choices_by(const Trials& trials, Figure figure) {
    std::map<std::pair<std::string, std::string>, predict::Keyed<DeviceKind, const Trial*, 2>> pairs;
    for (const Trial& trial : trials) pairs[{trial.job->suite, trial.job->job}][trial.job->device.kind] = &trial;
    double jobs = 0;
    double right = 0;
    double chosen_s = 0;
    double best_s = 0;
    for (const auto& [name, pair] : pairs) {
        const auto [cpu, gpu] = pair.values;
        if (cpu == nullptr || gpu == nullptr) continue;
        const double seconds = (figure != nullptr && cpu->*figure <= gpu->*figure ? cpu : gpu)->job->timing.total_s();
        const double least_s = std::min(cpu->job->timing.total_s(), gpu->job->timing.total_s());
        ++jobs;
        right += seconds == least_s ? 1 : 0;
        chosen_s += seconds;
        best_s += least_s;
    }
    return {right / jobs, chosen_s / best_s - 1};
}

std::string markdown_table(const std::vector<std::vector<std::string>>& rows) {
    std::vector<std::size_t> widths(rows.front().size());
    for (const auto& row : rows) {
        for (std::size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], row[column].size());
    }
    std::string text;
    for (const auto& row : rows) {
        for (std::size_t column = 0; column < row.size(); ++column)
            text += fmt::format("| {:<{}} ", row[column], widths[column]);
        text += "|\n";
        if (&row != &rows.front()) continue;
        for (const std::size_t width : widths) text += fmt::format("| {:-<{}} ", "", width);
        text += "|\n";
    }
    return text;
}

std::string random_split_table(const Evaluation& evaluation) {
    std::vector<std::vector<std::string>> rows{{"device", "method", "MAE", "RMSE", "R²", "R² of logarithms"}};
    for (const DeviceKind kind : kinds_in(evaluation.left_out)) {
        for (const auto& [method, trials] : evaluation.random_splits) {
            const Accuracy paper = accuracy_of(comparisons(trials, kind, &Trial::paper_s));
            const Accuracy ours = accuracy_of(comparisons(trials, kind, &Trial::ours_s));
            rows.push_back({std::string(kind_name(kind)), std::string(method_name(method)),
                            fmt::format("{} / {}", format_seconds(paper.mae), format_seconds(ours.mae)),
                            fmt::format("{} / {}", format_seconds(paper.rmse), format_seconds(ours.rmse)),
                            fmt::format("{:.3f} / {:.3f}", paper.r2, ours.r2),
                            fmt::format("{:.3f} / {:.3f}", paper.r2_of_logarithms, ours.r2_of_logarithms)});
        }
    }
    return markdown_table(rows);
}

/// A column for all the jobs and, if they come from several job files, one for each.
class SuiteTable {
public:
    explicit SuiteTable(const Trials& trials) : rows_{{"", "all jobs"}}, columns_{trials} {
        std::map<std::string, Trials> suites;
        for (const Trial& trial : trials) suites[trial.job->suite].push_back(trial);
        if (suites.size() < 2) return;
        for (auto& [suite, members] : suites) {
            rows_.front().push_back(suite);
            columns_.push_back(std::move(members));
        }
    }

    template <class Cell>
    void add(const std::string& label, const Cell& cell) {
        std::vector<std::string>& row = rows_.emplace_back(1, label);
        for (const Trials& column : columns_) row.push_back(cell(column));
    }

    void add_errors(std::string_view when, Figure paper, Figure ours) {
        for (const DeviceKind kind : kinds_in(columns_.front())) {
            add(fmt::format("median error on the {}{}", kind_name(kind), when), [&](const Trials& trials) {
                const auto error = [&](Figure figure) {
                    return figure == nullptr ? "-"
                                             : percent(accuracy_of(comparisons(trials, kind, figure)).median_error);
                };
                return error(paper) + " / " + error(ours);
            });
        }
    }

    void add_choices() {
        if (kinds_in(columns_.front()).size() < 2) return;
        for (const auto& [label, part] :
             {std::pair{"faster device chosen", &Choices::right}, {"time lost to wrong choices", &Choices::lost}}) {
            add(label, [member = part](const Trials& trials) {
                return percent(choices_by(trials, &Trial::paper_s).*member) + " / " +
                       percent(choices_by(trials, &Trial::ours_s).*member);
            });
            add("... by always choosing the GPU",
                [member = part](const Trials& trials) { return percent(choices_by(trials, nullptr).*member); });
        }
    }

    std::string text() const { return markdown_table(rows_); }

private:
    std::vector<std::vector<std::string>> rows_;
    std::vector<Trials> columns_;
};

std::string describe_devices(const Trials& trials) {
    std::string text;
    for (const DeviceKind kind : kinds_in(trials)) {
        const auto on_device = [&](const Trial& trial) { return trial.job->device.kind == kind; };
        const DeviceInfo& device = std::ranges::find_if(trials, on_device)->job->device;
        text += fmt::format("- {}: {} jobs on {}, {} compute units, driver {}\n", kind_name(kind),
                            std::ranges::count_if(trials, on_device), device.name, device.compute_units, device.driver);
    }
    return text;
}

struct NamedFigure {
    std::string_view name;
    Figure figure;
};

void save_plot(const std::filesystem::path& path, const Trials& trials, const std::vector<NamedFigure>& figures) {
    std::vector<ScatterPanel> panels;
    for (const DeviceKind kind : kinds_in(trials)) {
        for (const auto& [name, figure] : figures) {
            panels.push_back({fmt::format("{}: {}", kind_name(kind), name), comparisons(trials, kind, figure)});
        }
    }
    if (!panels.empty()) write_file_atomically(path, draw_scatter(panels, figures.size()));
}

std::string prediction_rows(std::string_view test, const Trials& trials) {
    const auto cell = [](double seconds) { return seconds > 0 ? fmt::format("{:.6g}", seconds) : ""; };
    std::string text;
    for (const Trial& trial : trials) {
        const Measurement& job = *trial.job;
        text += io::format_csv_row({std::string(test), job.suite, job.job, job.device.id, cell(job.timing.total_s()),
                                    cell(trial.paper_s), cell(trial.ours_s), cell(trial.corrected_s)});
    }
    return text;
}

std::string prediction_header() {
    return io::format_csv_row({"test", "suite", "job", "device", "measured_s", "paper_s", "ours_s", "corrected_s"});
}

constexpr NamedFigure paper_figure{"the paper's model", &Trial::paper_s};
constexpr NamedFigure our_figure{"ours", &Trial::ours_s};
constexpr NamedFigure history_figure{"ours, after three runs", &Trial::corrected_s};

std::string basis_table(const Trials& trials) {
    std::vector<std::vector<std::string>> rows{
        {"device", "basis", "median error", "half within", "nine in ten within"}};
    for (const DeviceKind kind : kinds_in(trials)) {
        for (const auto& [basis, figure] : {NamedFigure{"coarse", &Trial::coarse_s},
                                            {"model", &Trial::ours_s},
                                            {"calibrated", &Trial::calibrated_s},
                                            {"history", &Trial::corrected_s}}) {
            const Accuracy accuracy = accuracy_of(comparisons(trials, kind, figure));
            if (std::isnan(accuracy.median_error)) continue;
            rows.push_back({std::string(kind_name(kind)), std::string(basis), percent(accuracy.median_error),
                            fmt::format("{:.2f}x", accuracy.median_factor),
                            fmt::format("{:.2f}x", accuracy.p90_factor)});
        }
    }
    return markdown_table(rows);
}

}  // namespace

std::string format_evaluation(const Evaluation& evaluation) {
    std::string text = describe_devices(evaluation.left_out);
    text +=
        "\nEach cell gives the paper's model / ours.\n\n### Random 80/20 splits\n\n" + random_split_table(evaluation);

    SuiteTable left_out(evaluation.left_out);
    left_out.add_errors("", &Trial::paper_s, &Trial::ours_s);
    left_out.add_choices();
    left_out.add_errors(", after three runs at other sizes", nullptr, &Trial::corrected_s);
    text += fmt::format("\n### Programs left out, in {} groups of twins\n\n{}", evaluation.groups, left_out.text());
    if (evaluation.other_machine.empty()) return text;

    SuiteTable elsewhere(evaluation.other_machine);
    elsewhere.add_errors(", by its data sheet", &Trial::paper_s, &Trial::ours_s);
    elsewhere.add_errors(", after calibration", nullptr, &Trial::corrected_s);
    return text + fmt::format("\n### Programs left out, on another machine\n\n{}\n{}",
                              describe_devices(evaluation.other_machine), elsewhere.text());
}

std::vector<std::filesystem::path> evaluation_files(const std::filesystem::path& folder) {
    std::vector files{folder / "left-out.svg", folder / "other-machine.svg", folder / "predictions.csv"};
    for (const auto method : all_methods) files.push_back(folder / fmt::format("random-{}.svg", method_name(method)));
    return files;
}

void save_evaluation(const Evaluation& evaluation, const std::filesystem::path& folder) {
    std::string rows = prediction_header();
    for (const auto& [method, trials] : evaluation.random_splits) {
        const std::string test = fmt::format("random-{}", method_name(method));
        save_plot(folder / (test + ".svg"), trials, {paper_figure, our_figure});
        rows += prediction_rows(test, trials);
    }
    save_plot(folder / "left-out.svg", evaluation.left_out, {paper_figure, our_figure, history_figure});
    save_plot(folder / "other-machine.svg", evaluation.other_machine,
              {paper_figure, our_figure, {"ours, calibrated", &Trial::corrected_s}});
    rows +=
        prediction_rows("left-out", evaluation.left_out) + prediction_rows("other-machine", evaluation.other_machine);
    write_file_atomically(folder / "predictions.csv", rows);
}

std::string format_test(const Trials& trials) {
    SuiteTable table(trials);
    table.add_errors("", &Trial::paper_s, &Trial::ours_s);
    table.add_choices();
    return fmt::format("{}\n### The paper's model / ours, with no history\n\n{}\n### Ours, by basis\n\n{}",
                       describe_devices(trials), table.text(), basis_table(trials));
}

std::vector<std::filesystem::path> test_files(const std::filesystem::path& folder) {
    return {folder / "test.svg", folder / "predictions.csv"};
}

void save_test(const Trials& trials, const std::filesystem::path& folder) {
    save_plot(folder / "test.svg", trials, {paper_figure, our_figure, history_figure});
    write_file_atomically(folder / "predictions.csv", prediction_header() + prediction_rows("test", trials));
}

}  // namespace pdlb::train
