#include <cmath>
#include <nlohmann/json.hpp>

#include "common/scratch.hpp"
#include "report/report_formats.hpp"
#include "report/summary.hpp"

namespace pdlb::report {
namespace {

using nlohmann::json;
using test::Mentions;

JobReport ran(const char* name, std::size_t device, double start_s, double end_s, Status status = Status::done) {
    return {name, {}, {.status = status, .device = device, .start_s = start_s, .end_s = end_s}};
}

RunReport run_of(std::vector<JobReport> jobs) {
    return {"auto", false, {{"cpu0", DeviceKind::cpu, "A CPU"}, {"gpu0", DeviceKind::gpu, "A GPU"}}, std::move(jobs)};
}

std::string text_of(ReportFormat format, const RunReport& report) {
    std::string text;
    format(report, [&](std::string_view piece) { text += piece; });
    return text;
}

json as_json(const RunReport& report) {
    return json::parse(text_of(write_json_report, report));
}

io::NamedArray floats(const char* name, const std::vector<float>& values) {
    const auto bytes = std::as_bytes(std::span(values));
    return {name, {{Scalar::f32}, {values.size()}}, {bytes.begin(), bytes.end()}};
}

TEST(Report, BusyTimeIsTheUnionOfLanesAndUtilizationIsTheLeastBusyDevices) {
    const json report = as_json(run_of({ran("a", 1, 0, 2), ran("b", 1, 1, 1.5), ran("c", 1, 3, 4),
                                        ran("d", 0, 1, 2, Status::failed), ran("earlier", 0, 0, 0, Status::resumed)}));
    EXPECT_EQ(report["version"], 1);
    EXPECT_EQ(report["makespan_s"], 4);
    EXPECT_EQ(report["throughput_jobs_per_s"], 0.75);
    EXPECT_EQ(report["utilization"], 0.25);
    EXPECT_EQ(report["devices"][1]["busy_s"], 3);
    EXPECT_EQ(report["devices"][0]["jobs"], 1);
    EXPECT_EQ(report["jobs"][4]["start_s"], nullptr);
}

TEST(Report, FoldingKeepsTheSummaryAndTheLaterJobsPositions) {
    RunReport report = run_of({ran("a", 1, 0, 2), ran("b", 1, 0, 2), ran("bad", 0, 1, 2, Status::failed),
                               ran("tells", 0, 2, 3), ran("last", 1, 3, 9), ran("later", 0, 3, 4)});
    report.jobs[1].outcome.stolen = true;
    report.jobs[3].values = {floats("x", {7})};
    const std::string whole = format_summary(report, false);
    report.fold(0, 1);
    report.fold(1, 5);
    EXPECT_EQ(report.jobs.size(), 3);
    EXPECT_EQ(report.job(5).name, "later");
    EXPECT_EQ(format_summary(report, false), whole);
}

TEST(Report, AJobCarriesItsParametersPredictionsAndValues) {
    JobReport job = ran("a", 0, 0, 1);
    job.params = {{"big", Number(UINT64_MAX)}, {"tag", "x"}};
    job.outcome.predicted = {std::nullopt, Estimate{.kernel_s = 0.5, .basis = Estimate::Basis::history}};
    const std::vector<float> values{0.1F, NAN, -HUGE_VALF, 4};
    const auto bytes = std::as_bytes(std::span(values));
    job.values = {{"m", {{Scalar::f32, 2}, {2}}, {bytes.begin(), bytes.end()}}};
    const json written = as_json(run_of({job}))["jobs"][0];
    EXPECT_EQ(written["params"].dump(), R"({"big":18446744073709551615,"tag":"x"})");
    EXPECT_EQ(written["predicted_s"].dump(), R"({"gpu0":0.5})");
    EXPECT_EQ(written["predicted_basis"]["gpu0"], "history");
    EXPECT_EQ(written["values"].dump(), R"({"m":[[0.1,"nan"],["-inf",4]]})");
    EXPECT_EQ(written["error"], nullptr);
}

TEST(Report, SaysOfEachKernelWhatWasChangedAndWhatThatGained) {
    JobReport job = ran("a", 0, 0, 1);
    job.outcome.timing.kernels = {{"plain", 1, 0.5}, {"tuned", 2, 0.25, {"restrict", "\"n\" = 4"}, 2.5, true}};
    EXPECT_EQ(as_json(run_of({job}))["jobs"][0]["timing"]["kernels"], json::parse(R"({
        "plain": {"launches": 1, "seconds": 0.5, "changes": [], "speedup": null, "guarded": false},
        "tuned": {"launches": 2, "seconds": 0.25, "changes": ["restrict", "\"n\" = 4"], "speedup": 2.5, "guarded": true}})"));
}

TEST(Report, ListsTheChangesOfKernelsThatWereNotTimed) {
    JobReport job = ran("a", 0, 0, 1);
    job.outcome.timing.untimed_kernels = {{"tuned", 40, 0, {"restrict"}}};
    const json timing = as_json(run_of({job}))["jobs"][0]["timing"];
    EXPECT_TRUE(timing["kernels"].empty());
    EXPECT_EQ(
        timing["untimed_kernels"],
        json::parse(R"({"tuned": {"launches": 40, "changes": ["restrict"], "speedup": null, "guarded": false}})"));
}

TEST(Summary, GivesTheSpeedupOfTunedKernelsOnlyWhereItWasMeasured) {
    JobReport job = ran("a", 0, 0, 1);
    job.outcome.timing.kernels = {{"plain", 1, 7, {}, 1}, {"unmeasured", 1, 9, {"restrict"}}};
    EXPECT_THAT(format_summary(run_of({job})), testing::Not(Mentions("Tuned")));
    job.outcome.timing.kernels.push_back({"short", 1, 1, {"restrict"}, 5});
    job.outcome.timing.kernels.push_back({"long", 1, 3, {"restrict"}, 2});
    EXPECT_THAT(format_summary(run_of({job})), Mentions("Tuned kernels ran 2.75 times as fast"));
}

TEST(Report, UsersTextStaysText) {
    const RunReport report = run_of({{"\"}\x1b[2J", {}, {Status::failed, "not UTF-8: \xE9"}}});
    EXPECT_EQ(as_json(report)["jobs"][0]["name"], "\"}\x1b[2J");
    EXPECT_EQ(as_json(report)["jobs"][0]["error"], "not UTF-8: \uFFFD");
    EXPECT_THAT(format_summary(report), Mentions("\"}?[2J"));
    EXPECT_THAT(format_failure(report.jobs[0]), Mentions("\"}?[2J"));
}

TEST(Report, ARunWithNoJobsIsStillAReport) {
    EXPECT_EQ(as_json(run_of({}))["jobs"], json::array());
    EXPECT_EQ(format_summary(run_of({})), "0 jobs.\n");
}

TEST(Summary, ListsFailuresBeforeSkippedJobsAndStaysShort) {
    std::vector<JobReport> jobs(100, {"follower", {}, {Status::skipped, "it needs job 'broken'"}});
    jobs.push_back(
        {"broken", {}, {Status::failed, "it does not compile:\nwarning: unused\nk.cl:3: error: no such name\nmore"}});
    const std::string summary = format_summary(run_of(jobs));
    EXPECT_THAT(summary,
                Mentions("failed   it does not compile: k.cl:3: error: no such name\nfollower and 99 more  skipped",
                         "101 jobs: 1 failed, 100 skipped."));
    for (std::size_t job = 0; job < 100; ++job) jobs[job].outcome.error = std::to_string(job);
    EXPECT_THAT(format_summary(run_of(jobs)), Mentions("broken", "and 81 more"));
}

TEST(Summary, GivesTheCommandThatRunsTheRestAsAShellTakesIt) {
    EXPECT_THAT(format_rerun({"pdlb-run", "--set", "n=2^4", "--", "it's $x.json"}),
                Mentions(R"(pdlb-run --set 'n=2^4' --resume -- 'it'\''s $x.json')"));
    EXPECT_THAT(format_rerun({"pdlb-run", "--resume", "a"}), Mentions("    pdlb-run --resume a\n"));
}

TEST(CsvReport, HasAColumnForEachParameterAndValueAndKeepsTextAsText) {
    JobReport first = ran("=cmd()", 1, 0, 1.5);
    first.params = {{"x", Number(-2)}, {"device", "+a, b"}};
    first.values = {floats("sum", {-0.5F}), floats("v", {1, 2})};
    const JobReport second{"b", {{"sum", Number(1)}}, {Status::failed, "bad:\nnote\nk.cl:1: error: \"x\""}};
    EXPECT_EQ(text_of(write_csv_report, run_of({first, second})),
              "job,status,x,params.device,sum,values.sum,v[0],v[1],device,start_s,end_s,error,report_version\n"
              "'=cmd(),done,-2,\"'+a, b\",,-0.5,1,2,gpu0,0.000000,1.500000,,1\n"
              "b,failed,,,1,,,,,,,\"bad: k.cl:1: error: \"\"x\"\"\",1\n");
}

TEST(TraceEvents, TheJobsOfABatchFollowEachOtherOnTheirLaneWithTheirPhasesInside) {
    std::vector<JobReport> jobs{ran("a", 1, 1, 2), ran("b", 1, 1, 2), ran("earlier", 0, 0, 0, Status::resumed)};
    jobs[0].outcome.timing = {.upload_s = 0.1, .steps_s = 0.1};
    jobs[1].outcome.timing = {.steps_s = 0.6};
    const json trace = json::parse(text_of(write_trace_events, run_of(jobs)));
    json slices;
    for (const json& event : trace["traceEvents"]) {
        if (event["ph"] == "X") slices.push_back({event["name"], event["pid"], event["ts"], event["dur"]});
    }
    EXPECT_EQ(slices, json::parse(R"([["a", 2, 1e6, 25e4], ["upload", 2, 1e6, 1e5], ["steps", 2, 11e5, 1e5],
                                      ["b", 2, 125e4, 75e4], ["steps", 2, 125e4, 6e5]])"));
    EXPECT_EQ(trace["traceEvents"][2]["args"]["name"], "gpu0: A GPU");
}

}  // namespace
}  // namespace pdlb::report
