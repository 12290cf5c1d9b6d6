#include "frontend/train/plots.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/svg.hpp"

namespace pdlb::train {
namespace {

constexpr double panel_side = 270;

/// Whole decades of seconds.
struct Decades {
    int first = 0;
    int last = 0;

    double position(double exponent) const { return panel_side * (exponent - first) / (last - first); }
};

Decades decades_of(const std::vector<ScatterPanel>& panels) {
    double shortest = 1;
    double longest = 1e-3;
    for (const ScatterPanel& panel : panels) {
        for (const auto& [measured, predicted] : panel.seconds) {
            shortest = std::min({shortest, measured, predicted});
            longest = std::max({longest, measured, predicted});
        }
    }
    const int first = int(std::floor(std::log10(std::max(shortest, 1e-6))));
    return {first, std::max(first + 1, int(std::ceil(std::log10(longest))))};
}

std::string decade_name(int exponent) {
    const int unit = std::min(0, (exponent + 9) / 3 * 3 - 9);
    return fmt::format("{:.0f} {}", std::pow(10, exponent - unit), unit == 0 ? "s" : unit == -3 ? "ms" : "µs");
}

std::string draw_panel(const ScatterPanel& panel, const Decades& decades) {
    std::string body = svg_text(panel_side / 2, -24, "middle", panel.title, R"(font-size="13" font-weight="bold")");
    body += svg_text(panel_side / 2, -8, "middle",
                     fmt::format("{} jobs, median error {:.0f}%", panel.seconds.size(),
                                 100 * accuracy_of(panel.seconds).median_error));
    for (int exponent = decades.first; exponent <= decades.last; ++exponent) {
        const double at = decades.position(exponent);
        body +=
            fmt::format(R"(<path d="M{0:.0f} 0V{1}M0 {2:.0f}H{1}" stroke="#ddd"/>)", at, panel_side, panel_side - at);
        body += svg_text(at, panel_side + 14, "middle", decade_name(exponent), R"(font-size="9")");
        body += svg_text(-5, panel_side - at + 3, "end", decade_name(exponent), R"(font-size="9")");
    }
    body += svg_text(panel_side / 2, panel_side + 30, "middle", "measured");
    body += svg_text(-46, panel_side / 2, "middle", "predicted", svg_turned(-46, panel_side / 2, -90));
    body += fmt::format(R"(<path d="M0 {0}L{0} 0" stroke="#c0392b"/>)", panel_side);
    body += R"(<g fill="#1f5fa8" fill-opacity="0.45">)";
    for (const auto& [measured, predicted] : panel.seconds) {
        const auto place = [&](double seconds) { return std::max(0.0, decades.position(std::log10(seconds))); };
        body +=
            fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="1.6"/>)", place(measured), panel_side - place(predicted));
    }
    return body + "</g>\n";
}

/// Blue for -1, through white, to red for 1.
std::string heat_colour(double correlation) {
    const auto faded = [&](double full) { return int(255 + std::abs(correlation) * (full - 255)); };
    return correlation < 0 ? fmt::format("rgb({},{},{})", faded(33), faded(102), faded(172))
                           : fmt::format("rgb({},{},{})", faded(214), faded(96), faded(77));
}

}  // namespace

std::string draw_scatter(const std::vector<ScatterPanel>& panels, std::size_t columns) {
    constexpr double pitch = panel_side + 90;
    const Decades decades = decades_of(panels);
    std::string body;
    for (std::size_t index = 0; index < panels.size(); ++index) {
        const std::size_t row = index / columns;
        body += fmt::format(R"x(<g transform="translate({} {})">{}</g>)x", 65 + pitch * double(index % columns),
                            48 + pitch * double(row), draw_panel(panels[index], decades));
    }
    return svg_picture(pitch * double(columns), pitch * std::ceil(double(panels.size()) / double(columns)),
                       "Predicted against measured times", body);
}

std::string draw_heat_map(const Selection& selection) {
    constexpr double cell = 32;
    constexpr double margin = 100;
    const double end = margin + cell * double(kernel::static_feature_names.size());
    const std::string_view title = "Pearson correlation of the static features; those kept are in bold";
    std::string body = svg_text(end / 2, end + 24, "middle", title, R"(font-size="13")");
    for (std::size_t row = 0; row < kernel::static_feature_names.size(); ++row) {
        const std::string_view name = kernel::static_feature_names[row];
        const std::string weight = std::ranges::count(selection.kept, name) > 0 ? R"(font-weight="bold")" : "";
        const double start = margin + cell * double(row);
        const double middle = start + cell / 2 + 4;
        body += svg_text(margin - 6, middle, "end", name, weight);
        body += svg_text(middle, margin - 6, "start", name, svg_turned(middle, margin - 6, -60) + weight);
        for (std::size_t column = 0; column < kernel::static_feature_names.size(); ++column) {
            const double correlation = selection.correlations[row][column];
            const double left = margin + cell * double(column);
            body += fmt::format(R"(<rect x="{0}" y="{1}" width="{2}" height="{2}" fill="{3}"/>)", left, start, cell - 1,
                                heat_colour(correlation));
            body +=
                svg_text(left + cell / 2, middle - 1, "middle", fmt::format("{:.2f}", correlation), R"(font-size="9")");
        }
    }
    return svg_picture(end + 40, end + 40, title, body);
}

}  // namespace pdlb::train
