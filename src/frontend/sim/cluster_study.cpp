#include "frontend/sim/cluster_study.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "report/terminal_text.hpp"
#include "schedule/sharing/sharer.hpp"
#include "support/svg.hpp"
#include "support/text.hpp"

namespace pdlb::sim {
namespace {

/// The mean response time of an M/M/1 queue, where each node is one if nothing is shared.
std::optional<double> queueing_theory_s(const Scenario& scenario, double load) {
    const bool applies = scenario.spread == 1 && scenario.times_s.empty() && scenario.battery_s == 0 &&
                         (scenario.sources == 0 || scenario.sources >= scenario.nodes) && load > 0 && load < 1;
    return applies ? std::optional(scenario.job_s / (1 - load)) : std::nullopt;
}

ScenarioResult mean_result(Scenario scenario, std::size_t repeats) {
    using Result = ScenarioResult;
    Result mean;
    for (std::size_t repeat = 0; repeat < repeats; ++repeat, ++scenario.seed) {
        const Result result = simulate_cluster(scenario);
        mean.is_unstable = mean.is_unstable || result.is_unstable;
        for (const auto figure : {&Result::finished, &Result::lost, &Result::makespan_s, &Result::efficiency,
                                  &Result::response_s, &Result::messages, &Result::moves}) {
            mean.*figure += result.*figure / double(repeats);
        }
    }
    return mean;
}

std::string study_title(const StudyPlan& plan) {
    const Scenario& scenario = plan.scenario;
    return fmt::format("Simulated: {} jobs of {} on {} {}nodes; a message takes {} and costs each end {}{}",
                       scenario.jobs, format_seconds(scenario.job_s), scenario.nodes,
                       scenario.spread > 1 ? "unequal " : "", format_seconds(scenario.delay_s),
                       format_seconds(scenario.message_cost_s),
                       plan.repeats > 1 ? fmt::format("; the mean of {} runs", plan.repeats) : "");
}

/// The x axis is load, and the y axis response time, in doublings of a job's mean time.
struct ResponseAxes {
    static constexpr double left = 70;
    static constexpr double top = 40;
    static constexpr double width = 520;
    static constexpr double height = 380;

    double least_load = 0;
    double most_load = 0;
    double job_s = 0;
    int doublings = 1;

    double x(double load) const { return left + width * (load - least_load) / (most_load - least_load); }
    double y(double seconds) const {
        return top + height * (1 - std::clamp(std::log2(seconds / job_s) / doublings, 0.0, 1.0));
    }

    std::string draw(const std::vector<double>& loads) const {
        std::string body;
        for (int doubling = 0; doubling <= doublings; ++doubling) {
            const double seconds = std::ldexp(job_s, doubling);
            body += fmt::format(R"(<path d="M{} {:.0f}h{}" stroke="#ddd"/>)", left, y(seconds), width);
            body += svg_text(left - 6, y(seconds) + 4, "end", format_seconds(seconds));
        }
        for (const double load : loads) {
            body += fmt::format(R"(<path d="M{:.0f} {}v{}" stroke="#ddd"/>)", x(load), top, height);
            body += svg_text(x(load), top + height + 16, "middle", fmt::format("{:.3g}", load));
        }
        return body + svg_text(left + width / 2, top + height + 36, "middle", "load") +
               svg_text(20, top + height / 2, "middle", "mean response time", svg_turned(20, top + height / 2, -90));
    }
};

}  // namespace

std::vector<StudyRow> study_cluster(const StudyPlan& plan) {
    const std::vector<std::string> methods =
        std::ranges::count(plan.methods, "all") > 0 ? schedule::sharing_names() : plan.methods;
    std::ranges::for_each(methods, schedule::check_sharing_name);
    std::vector<double> loads = plan.loads.empty() ? std::vector{0.0} : plan.loads;
    std::ranges::sort(loads);
    std::vector<StudyRow> rows;
    Scenario scenario = plan.scenario;
    for (const std::string& method : methods) {
        for (const double load : loads) {
            scenario.sharing = method;
            scenario.load = load;
            rows.push_back({method, load, mean_result(scenario, plan.repeats)});
        }
    }
    return rows;
}

std::string study_text(const StudyPlan& plan, const std::vector<StudyRow>& rows) {
    const bool is_pool = plan.loads.empty();
    const auto jobs = double(plan.scenario.jobs);
    std::vector<report::TableRow> table{{"method", is_pool ? "makespan" : "load", is_pool ? "efficiency" : "response",
                                         "finished", "messages a job", "moves a job"}};
    for (const auto& [method, load, result] : rows) {
        const std::string figure =
            is_pool ? fmt::format("{:.1f}%", 100 * result.efficiency) : format_seconds(result.response_s);
        table.push_back({method, is_pool ? format_seconds(result.makespan_s) : fmt::format("{}", load),
                         result.is_unstable ? "unstable" : figure, fmt::format("{:.0f}", result.finished),
                         fmt::format("{:.2f}", result.messages / jobs), fmt::format("{:.2f}", result.moves / jobs)});
    }
    for (const double load : plan.loads) {
        const auto theory_s = queueing_theory_s(plan.scenario, load);
        if (theory_s) table.push_back({"none, by M/M/1 theory", fmt::format("{}", load), format_seconds(*theory_s)});
    }
    return study_title(plan) + "\n\n" + report::format_table(table);
}

std::string study_json(const StudyPlan& plan, const std::vector<StudyRow>& rows) {
    using Json = nlohmann::ordered_json;
    Json report{{"version", 1},
                {"simulated", true},
                {"nodes", plan.scenario.nodes},
                {"jobs", plan.scenario.jobs},
                {"pools", plan.repeats},
                {"seed", plan.scenario.seed}};
    for (const auto& [method, load, result] : rows) {
        const auto if_stable = [stable = !result.is_unstable](double figure) { return stable ? Json(figure) : Json(); };
        const std::optional<double> theory_s = queueing_theory_s(plan.scenario, load);
        report["results"].push_back({{"sharing", method},
                                     {"load", load > 0 ? Json(load) : Json()},
                                     {"unstable", result.is_unstable},
                                     {"finished", result.finished},
                                     {"lost", result.lost},
                                     {"makespan_s", if_stable(result.makespan_s)},
                                     {"efficiency", if_stable(result.efficiency)},
                                     {"response_s", if_stable(result.response_s)},
                                     {"mm1_response_s", theory_s ? Json(*theory_s) : Json()},
                                     {"messages", result.messages},
                                     {"moves", result.moves}});
    }
    return report.dump(2) + "\n";
}

std::string study_svg(const StudyPlan& plan, const std::vector<StudyRow>& rows) {
    constexpr std::array colors{"#000",    "#999",    "#e69f00", "#d55e00", "#cc79a7",
                                "#0072b2", "#009e73", "#8c564b", "#56b4e9", "#6a3d9a"};
    constexpr double most_doublings = 6;
    const auto [least, most] = std::ranges::minmax(plan.loads);
    const double job_s = plan.scenario.job_s / std::sqrt(plan.scenario.spread);
    double longest_s = 2 * job_s;
    for (const StudyRow& row : rows)
        longest_s = std::max(longest_s, row.result.is_unstable ? HUGE_VAL : row.result.response_s);
    const ResponseAxes axes{least, most, job_s, int(std::min(most_doublings, std::ceil(std::log2(longest_s / job_s))))};

    std::string body =
        svg_text(ResponseAxes::left, 22, "start", study_title(plan), R"(font-size="13")") + axes.draw(plan.loads);
    constexpr double legend_x = ResponseAxes::left + ResponseAxes::width + 16;
    for (std::size_t line = 0; line < rows.size() / plan.loads.size(); ++line) {
        std::string points;
        for (std::size_t point = 0; point < plan.loads.size(); ++point) {
            const auto& [method, load, result] = rows[line * plan.loads.size() + point];
            points +=
                fmt::format("{:.1f},{:.1f} ", axes.x(load), axes.y(result.is_unstable ? HUGE_VAL : result.response_s));
        }
        const double legend_y = ResponseAxes::top + 18 * double(line);
        body += fmt::format(
            R"(<path d="M{}M{} {}h24" fill="none" stroke="{}" stroke-width="1.8" stroke-dasharray="{}"/>)", points,
            legend_x, legend_y, colors.at(line % colors.size()), line < colors.size() ? "none" : "5 3");
        body += svg_text(legend_x + 30, legend_y + 4, "start", rows[line * plan.loads.size()].method);
    }
    return svg_picture(legend_x + 170, ResponseAxes::top + ResponseAxes::height + 50, study_title(plan), body);
}

}  // namespace pdlb::sim
