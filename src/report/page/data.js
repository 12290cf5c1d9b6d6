// The run, and what the charts and tables share. Users' text reaches the page only as text nodes or on a canvas.
"use strict";

const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);
const phases = [
  ["upload", "load and upload"],
  ["steps", "kernels"],
  ["download", "download"],
  ["deliver", "check and save"],
];

function readJob(row, index) {
  const [name, status, device, lane, stolen, batched, start, length, parts, measured, predicted, params, values, error,
         command = "", exitCode = "", route = ""] = row;
  const wentWrong = status === "failed" || status === "timeout";
  const id = run.devices[device]?.id ?? "";
  return { index, name, status, device, id, lane, stolen, batched, start, length, parts, measured, predicted, params,
           values, error, command, exitCode, route, wentWrong };
}

const jobs = run.jobs.map(readJob);
const timed = jobs.filter((job) => job.lane !== null);

/** Strings among the children become text. */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function painted(node, color, style = {}) {
  Object.assign(node.style, { background: `var(--${color})` }, style);
  return node;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const deviceColor = (device) => `device${device % 4}`;
const whole = (number) => Math.round(number).toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (part) => `${Math.round(100 * part)}%`;
const shortened = (text, most) => (text.length > most ? text.slice(0, most) + "…" : text);
const sum = (items, amountOf) => items.reduce((total, item) => total + amountOf(item), 0);

function seconds(time, digits = 3) {
  const [scale, unit] = time === 0 || time >= 0.9995 ? [1, "s"] : time >= 0.9995e-3 ? [1e3, "ms"] : [1e6, "µs"];
  return `${Number((time * scale).toPrecision(digits))} ${unit}`;
}

function describe(job) {
  const notes = [job.stolen && "stolen", job.batched && "in a batch", job.route && `${job.route} route`].filter(Boolean);
  return [
    shortened(job.name, 200),
    [`${job.status} on ${job.id}`, `lane ${job.lane}`, ...notes].join(", "),
    job.measured > 0 && `measured ${seconds(job.measured)}`,
    job.predicted > 0 && `predicted ${seconds(job.predicted)}`,
    job.measured > 0 && !job.route && phases.map(([, label], phase) => `${label} ${seconds(job.parts[phase])}`).join(", "),
    shortened(job.command, 300),
    shortened(job.params, 200),
    shortened(job.error, 300),
  ].filter(Boolean).join("\n");
}

function showTip(event, job) {
  const tip = byId("tip");
  tip.hidden = !job;
  if (!job) return;
  tip.textContent = describe(job);
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24))}px`;
  tip.style.top = `${Math.max(0, Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8))}px`;
}
