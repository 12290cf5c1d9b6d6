#include <fmt/core.h>

#include <cstdlib>

#include "common/scratch.hpp"
#include "report/report_formats.hpp"

namespace pdlb::report {
namespace {

constexpr const char* markup = R"(</script><!--<script><img src=x onerror="window.broken=1">&amp;)";

/// Uses the page as a person would, and leaves what it saw in the document.
constexpr const char* visit = R"(<script>
const seen = [];
const note = (name, value) => seen.push(`${name}: ${value}`);
const get = (selector) => document.querySelector(selector);
const rows = () => get("#jobs").tBodies[0].rows;
const kernels = get("#kernels").tBodies[0].rows;
const canvas = get("#timeline");
const point = (type, part, lane) => canvas.dispatchEvent(new PointerEvent(type, {
  clientX: canvas.getBoundingClientRect().left + part * canvas.clientWidth,
  clientY: canvas.getBoundingClientRect().top + timeline.lanes[lane].y + 5 }));
const paints = (id, name) => {
  const pixels = new Uint32Array(get(id).getContext("2d").getImageData(0, 0, get(id).width, get(id).height).data.buffer);
  const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`).trim();
  return pixels.includes(parseInt("ff" + hex.slice(5) + hex.slice(3, 5) + hex.slice(1, 3), 16));
};
note("totals", get("#totals").textContent);
note("few elements", document.querySelectorAll("*").length < 1000);
note("marks show", ["steps", "failed", "stolen"].map((name) => paints("#timeline", name)));
note("accuracy", get("#accuracy").textContent);
note("text stays text", [get("h1"), get("#causes summary"), get("#causes pre"), rows()[0].cells[0],
  kernels[2].cells[0], kernels[2].cells[2]]
  .every((node) => node.textContent.includes(MARKUP)) && !get("img") && !window.broken);
for (const row of [0, 1]) note("kernel", [...kernels[row].cells].map((cell) => cell.textContent).join("|"));
note("kernel rows", `${kernels.length}. ${get("#more-kernels").textContent}`);
point("pointerdown", 0.5, 0);
point("pointerup", 0.51, 0);
note("zoomed", `${timeline.from.toFixed(1)} to ${timeline.to.toFixed(1)}`);
note("phases show", ["upload", "download"].map((name) => paints("#timeline", name)));
point("pointermove", 0.01, 1);
note("tip", get("#tip").textContent.split("\n").slice(0, 2).join(", "));
point("pointerup", 0.01, 1);
note("clicked", rows()[0].cells[0].textContent);
get("#search").value = "JOB-999 gpu0";
get("#search").oninput();
get("#jobs th").click();
get("#jobs th").click();
note("filtered", `${get("#shown").textContent}, ${rows()[0].cells[0].textContent}`);
document.documentElement.replaceChildren(seen.join("\n"));
</script>)";

/// 10,000 jobs of 40 ms, on a CPU and three lanes of a GPU. The first has failed, and the last was stolen.
RunReport long_run() {
    RunReport report{"auto", false, {{"cpu0", DeviceKind::cpu, markup}, {"gpu0", DeviceKind::gpu, "A GPU"}}};
    report.title = markup;
    for (unsigned index = 0; index < 10'000; ++index) {
        const unsigned turn = index / 4;
        report.jobs.push_back({fmt::format("job-{}", index),
                               {{"tag", markup}},
                               {.status = Status::done,
                                .device = index % 4 == 0 ? 0 : 1,
                                .lane = index % 4 == 0 ? 0 : index % 4 - 1,
                                .stolen = index == 9999,
                                .start_s = 0.04 * turn,
                                .end_s = 0.04 * (turn + 1),
                                .predicted = {Estimate{.kernel_s = 0.02}, Estimate{.kernel_s = 0.08}},
                                .timing = {0.01, 0.02, 0.01}}});
        const KernelTime tuned{"blur",   1, 0.02, {"restrict", "work-group [32, 4]"}, index % 2 == 0 ? 0 : 2.5,
                               index < 4};
        report.jobs.back().outcome.timing.kernels = {index % 4 == 0 ? KernelTime{"blur", 1, 0.02} : tuned};
    }
    std::vector<KernelTime>& others = report.jobs[1].outcome.timing.kernels;
    others.push_back({markup, 1, 0.01, {markup}});
    for (int index = 0; index < 60; ++index) others.push_back({fmt::format("short{}", index), 1, 1e-6});
    report.jobs[0] = {
        markup, {}, {.status = Status::failed, .error = markup + std::string("\xE9"), .device = 0, .end_s = 0.04}};
    return report;
}

TEST(Page, WorksInABrowserAtTenThousandJobsAndKeepsTextAsText) {
    if (std::system("command -v chromium > /dev/null") != 0) GTEST_SKIP() << "chromium is not installed";
    std::string page;
    write_html_report(long_run(), [&](std::string_view piece) { page += piece; });
    std::string codes;
    for (const char letter : std::string_view(markup)) codes += std::to_string(int(letter)) + ",";
    const test::Scratch folder;
    const test::ScopedVariable place("FOLDER", folder.path());
    folder.write("page.html", page + "<script>const MARKUP = String.fromCharCode(" + codes + ");</script>" + visit);
    const test::ScopedVariable system_bus("DBUS_SYSTEM_BUS_ADDRESS", "disabled:");
    const test::ScopedVariable session_bus("DBUS_SESSION_BUS_ADDRESS", "disabled:");
    // Containers allow no sandbox. No host resolves, so the page must do without the network.
    ASSERT_EQ(std::system(R"(chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage )"
                          R"(--disable-background-networking --host-resolver-rules="MAP * ~NOTFOUND" )"
                          R"(--user-data-dir="$FOLDER/profile" --window-size=1280,800 --dump-dom )"
                          R"("file://$FOLDER/page.html" > "$FOLDER/seen" 2> "$FOLDER/log")"),
              0)
        << folder.read("log");
    EXPECT_THAT(folder.read("seen").substr(0, 2000),
                test::Mentions("totals: 10,000 jobs: 1 failed, 9,999 done", "few elements: true",
                               "marks show: true,true,true", "within a factor of 2.00", "text stays text: true",
                               "zoomed: 50.0 to 51.0", "phases show: true,true", "tip: job-5001, done on gpu0, lane 0",
                               "clicked: job-5001", "filtered: 1–9 of 9, job-9999"))
        << folder.read("log");
    EXPECT_THAT(folder.read("seen").substr(0, 2000),
                test::Mentions("kernel: blur|gpu0|restrict, work-group [32, 4]|7,500|3|150 s|2.50×\n",
                               "kernel: blur|cpu0|none|2,499|0|50 s|\n", "kernel rows: 50. The table omits 13 rows"));
}

}  // namespace
}  // namespace pdlb::report
