// The parts of the page that are text: the headline, the devices, the failures, the kernels and the list of jobs.
"use strict";

function showHeadline() {
  document.title = `${run.title} · pdlb`;
  byId("title").textContent = run.title;
  const parts = [`${counted(jobs.length, "job")}${jobs.length > 0 ? ":" : ""}`];
  for (const [status, group] of groupBy(jobs, (job) => job.status)) {
    const words = `${whole(group.length)} ${status}`;
    parts.push(parts.length > 1 ? ", " : " ");
    parts.push(group[0].wentWrong ? Object.assign(element("a", "", words), { href: "#failures" }) : words);
  }
  byId("totals").append(...parts, ` · policy ${run.policy}`, run.sharing && ` · sharing ${run.sharing}`,
    run.restarts > 0 ? ` · ${counted(run.restarts, "restart")}` : "");
  if (!(run.makespan > 0)) return;
  for (const [label, figure] of [
    [run.dryRun ? "predicted makespan" : "makespan", seconds(run.makespan)],
    ["jobs a second", run.throughput >= 100 ? whole(run.throughput) : run.throughput.toPrecision(3)],
    ...run.devices.map((device) => [`${device.id} busy`, percent(device.busy / run.makespan)]),
  ]) {
    byId("figures").append(element("div", "", element("dt", "", label), element("dd", "", figure)));
  }
}

function showDevice(device, index) {
  const own = timed.filter((job) => job.device === index);
  const parts = phases.map((_, phase) => sum(own, (job) => job.parts[phase]));
  const hasPhases = !run.dryRun && parts.some((part) => part > 0);
  if (!hasPhases) parts[1] = 1;
  const total = sum(parts, (part) => part) || 1;
  const widths = parts.map((part) => `${(100 * part * device.busy) / total / run.makespan}%`);
  const facts = `${counted(own.length, "job")}, ${whole(sum(own, (job) => job.stolen))} stolen, busy for ${seconds(device.busy)}` +
    (device.energy === null ? "" : `, ${whole(device.energy)} J`);
  const shares = phases.map(([, label], phase) => `${label} ${percent(parts[phase] / total)}`).join(", ");
  byId("devices").append(element("div", "device",
    element("div", "heading", element("b", "", `${device.id} · ${percent(device.busy / run.makespan)}`), element("span", "faint", facts)),
    element("div", "bar", ...phases.map(([color], phase) => painted(element("span"), color, { width: widths[phase] }))),
    element("p", "note", hasPhases ? shares : "")));
}

/** Jobs with the same error stand together, and those that went wrong before those that they made skip. */
function showFailures() {
  const [mostCauses, mostNames] = [200, 5];
  const failures = [...jobs.filter((job) => job.wentWrong), ...jobs.filter((job) => job.status === "skipped")];
  const causes = [...groupBy(failures, (job) => job.error)];
  byId("failures").hidden = causes.length === 0;
  causes.slice(0, mostCauses).forEach(([error, group], position) => {
    const names = group.slice(0, mostNames).map((job) => shortened(job.name, 200)).join(", ");
    const more = group.length > mostNames ? ` and ${whole(group.length - mostNames)} more` : "";
    const summary = element("summary", "", element("b", group[0].status, group[0].status), " ", names + more,
      element("span", "faint gist", ` ${shortened(error, 160)}`));
    byId("causes").append(Object.assign(element("details", "", summary, element("pre", "", error)), { open: position < 5 }));
  });
  if (causes.length > mostCauses) {
    byId("causes").append(element("p", "", `The list of jobs has the other ${counted(causes.length - mostCauses, "cause")}.`));
  }
}

function showKernels() {
  byId("kernels-card").hidden = run.kernels.length === 0;
  byId("kernels").tBodies[0].append(...run.kernels.map((kernel) => element("tr", "",
    element("td", "", shortened(kernel.name, 200)),
    element("td", "", run.devices[kernel.device].id),
    element("td", "words", kernel.changes.join(", ") || "none"),
    element("td", "number", whole(kernel.jobs)),
    element("td", "number", whole(kernel.guarded)),
    element("td", "number", seconds(kernel.seconds)),
    element("td", "number", kernel.speedup === null ? "" : `${kernel.speedup.toFixed(2)}×`))));
  if (run.moreKernels > 0) {
    byId("more-kernels").textContent = `The table omits ${counted(run.moreKernels, "row")} with less time: --report has every job's kernels.`;
  }
}

class JobTable {
  static pageSize = 50;

  constructor() {
    const time = (value) => (value > 0 ? seconds(value) : "");
    this.columns = [
      ["job", "name", "words"],
      ["status", "status", ""],
      ["device", "id", "", (job) => job.id + (job.stolen ? ", stolen" : "")],
      ["start", "start", "number", (job) => (job.lane === null ? "" : seconds(job.start))],
      ["measured", "measured", "number", (job) => time(job.measured)],
      ["predicted", "predicted", "number", (job) => time(job.predicted)],
      ["route", "route", ""],
      ["exit code", "exitCode", "number"],
      ["command", "command", "words"],
      ["parameters", "params", "words"],
      ["values", "values", "words"],
      ["error", "error", "words"],
    ].filter(([, key]) => jobs.some((job) => job[key]));
    this.sorted = [...jobs];
    for (const [heading, key, kind] of this.columns) {
      const cell = element("th", kind, element("button", "", heading));
      cell.onclick = () => this.sort(cell, key);
      byId("jobs").tHead.rows[0].append(cell);
    }
    byId("search").oninput = () => this.filter();
    byId("previous").onclick = () => this.show(this.first - JobTable.pageSize);
    byId("next").onclick = () => this.show(this.first + JobTable.pageSize);
    this.filter();
  }

  sort(cell, key) {
    const sign = cell.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of cell.parentNode.cells) other.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const compare = typeof jobs[0][key] === "number" ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    this.sorted.sort((a, b) => sign * compare(a[key], b[key]) || a.index - b.index);
    this.filter();
  }

  filter() {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    this.matching = this.sorted.filter((job) => words.every((word) => {
      job.text ??= [job.name, job.status, job.id, job.stolen ? "stolen" : "", job.route, job.command, job.params, job.error]
        .join(" ").toLowerCase();
      return job.text.includes(word);
    }));
    this.show(0);
  }

  /** Starts the list at this job. */
  reveal(job) {
    byId("search").value = "";
    this.filter();
    this.show(this.matching.indexOf(job));
    byId("jobs").tBodies[0].rows[0].scrollIntoView({ block: "nearest" });
  }

  row(job) {
    const cells = this.columns.map(([, key, kind, format]) =>
      element("td", key === "status" ? job.status : kind, format ? format(job) : shortened(job[key], 200)));
    const row = element("tr", "", ...cells);
    row.onclick = () => {
      if (job.lane === null || !getSelection().isCollapsed) return;
      timeline?.focus(job);
      byId("timeline-card").scrollIntoView({ block: "nearest" });
    };
    return row;
  }

  show(first) {
    this.first = Math.max(0, first);
    const page = this.matching.slice(this.first, this.first + JobTable.pageSize);
    const last = this.first + page.length;
    byId("jobs").tBodies[0].replaceChildren(...page.map((job) => this.row(job)));
    byId("shown").textContent = last > 0 ? `${whole(this.first + 1)}–${whole(last)} of ${whole(this.matching.length)}` : "none";
    byId("previous").disabled = this.first === 0;
    byId("next").disabled = last === this.matching.length;
  }
}

showHeadline();
run.devices.forEach(showDevice);
showFailures();
showKernels();
const jobTable = new JobTable();
