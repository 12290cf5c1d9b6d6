// The timeline and the scatter plot. Both are canvases, so that the page's size does not grow with the jobs.
"use strict";

/** Clears a canvas and gives it as many pixels as the screen has for it. */
function startDrawing(canvas, height) {
  const width = canvas.clientWidth;
  canvas.style.height = `${height}px`;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  const colors = {};
  const color = (name) => (colors[name] ??= style.getPropertyValue(`--${name}`));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  return {
    pen, width, color,
    box(name, x, y, across, down) {
      pen.fillStyle = color(name);
      pen.fillRect(x, y, across, down);
    },
    text(name, words, x, y, align = "left", font = "11px") {
      Object.assign(pen, { fillStyle: color(name), textAlign: align, font: `${font} ${style.fontFamily}` });
      pen.fillText(words, x, y);
    },
  };
}

function pointIn(canvas, event) {
  const box = canvas.getBoundingClientRect();
  return [event.clientX - box.left, event.clientY - box.top];
}

function nearest(items, distanceOf, within) {
  let best;
  for (const item of items) {
    const distance = distanceOf(item);
    if (distance <= within) [best, within] = [item, distance];
  }
  return best;
}

class Timeline {
  constructor(canvas) {
    this.canvas = canvas;
    this.lanes = [];
    this.headings = [];
    const groups = run.devices.map((_, index) => groupBy(timed.filter((job) => job.device === index), (job) => job.lane));
    this.laneHeight = Math.max(14, Math.min(44, Math.floor(250 / sum(groups, (lanes) => lanes.size))));
    let y = 0;
    groups.forEach((lanes, index) => {
      this.headings.push({ device: run.devices[index], y: y + 12 });
      y += 24;
      for (const lane of [...lanes.keys()].sort((a, b) => a - b)) {
        this.lanes.push({ y, jobs: lanes.get(lane) });
        y += this.laneHeight + 2;
      }
      y += 4;
    });
    this.axisY = y;
    this.listen();
    this.zoom(0, run.makespan);
  }

  x(time) { return ((time - this.from) / (this.to - this.from)) * this.canvas.clientWidth; }
  time(x) { return this.from + (x / this.canvas.clientWidth) * (this.to - this.from); }

  zoom(from, to) {
    this.from = Math.max(0, from);
    this.to = Math.max(Math.min(run.makespan, to), this.from + 1e-6);
    byId("whole-run").hidden = this.from === 0 && this.to >= run.makespan;
    this.draw();
  }

  focus(job) {
    this.focused = job;
    this.zoom(job.start - 3 * job.length, job.start + 4 * job.length);
  }

  jobAt([x, y]) {
    const lane = this.lanes.find((lane) => y >= lane.y && y < lane.y + this.laneHeight);
    const time = this.time(x);
    const distance = (job) => Math.max(0, job.start - time, time - job.start - job.length);
    return nearest(lane?.jobs ?? [], distance, this.time(x + 3) - time);
  }

  listen() {
    const canvas = this.canvas;
    let dragStart = null;
    canvas.onpointerdown = (event) => {
      dragStart = pointIn(canvas, event)[0];
      if (event.isTrusted) canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const point = pointIn(canvas, event);
      showTip(event, dragStart === null && this.jobAt(point));
      if (dragStart === null) return;
      const { pen, box } = this.draw();
      pen.globalAlpha = 0.2;
      box("text", dragStart, 0, point[0] - dragStart, this.axisY);
    };
    canvas.onpointerup = (event) => {
      const point = pointIn(canvas, event);
      const [left, right] = [dragStart ?? point[0], point[0]].sort((a, b) => a - b);
      dragStart = null;
      if (right - left > 4) return this.zoom(this.time(left), this.time(right));
      this.focused = this.jobAt(point);
      this.draw();
      if (this.focused) jobTable.reveal(this.focused);
    };
    canvas.onpointerleave = canvas.onpointercancel = () => {
      dragStart = null;
      showTip();
    };
    byId("whole-run").onclick = canvas.ondblclick = () => this.zoom(0, run.makespan);
  }

  drawAxis({ width, box, text }) {
    const rough = ((this.to - this.from) * 90) / Math.max(width, 90);
    const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(rough))).find((step) => step >= rough);
    for (let tick = Math.ceil(this.from / step); tick * step <= this.to; ++tick) {
      const x = this.x(tick * step);
      box("faint", x, this.axisY - 4, 1, 5);
      text("faint", seconds(tick * step, 10), x, this.axisY + 10, x < 25 ? "left" : x > width - 25 ? "right" : "center");
    }
  }

  drawLane({ pen, width, box, text, color }, { y, jobs }) {
    const height = this.laneHeight;
    const scale = width / (this.to - this.from);
    const visible = jobs.filter((job) => job.start <= this.to && job.start + job.length >= this.from);
    const place = (job, least) => [(job.start - this.from) * scale, y, Math.max(job.length * scale, least), height];
    box("track", 0, y, width, height);
    for (const job of visible) {
      const [left, , across] = place(job, 0);
      if (across < 2 || job.measured === 0) {
        const longest = job.measured > 0 ? job.parts.indexOf(Math.max(...job.parts)) : 1;
        box(phases[longest][0], ...place(job, 1));
      } else {
        box("deliver", left, y, across, height);
        let x = left;
        job.parts.forEach((part, phase) => {
          box(phases[phase][0], x, y, part * scale, height);
          x += part * scale;
        });
      }
      if (across > 4) box("card", left + across - 1, y, 1, height);
    }
    // Drawn last and never thinner than a line, so that one among thousands shows.
    const mark = (name, job, down) => {
      const [left, , across] = place(job, 2);
      box(name, Math.min(left, width - 2), y + height - down, across, down);
    };
    for (const job of visible.filter((job) => job.stolen)) mark("stolen", job, 4);
    for (const job of visible.filter((job) => job.wentWrong)) mark("failed", job, height);
    for (const job of visible) {
      const [left, , across] = place(job, 0);
      const [lead, room] = job.wentWrong || job.measured === 0 ? [0, across] : job.parts.map((part) => part * scale);
      const start = Math.max(left + lead, 0);
      const fits = Math.floor((left + lead + room - start - 8) / 6.5);
      const label = job.name.length > fits ? job.name.slice(job.name.lastIndexOf("/") + 1) : job.name;
      if (fits >= Math.min(label.length, 8)) text("card", shortened(label, fits), start + 4, y + height / 2);
    }
    if (!visible.includes(this.focused)) return;
    Object.assign(pen, { strokeStyle: color("text"), lineWidth: 2 });
    pen.strokeRect(...place(this.focused, 2));
  }

  draw() {
    const drawing = startDrawing(this.canvas, this.axisY + 18);
    for (const { device, y } of this.headings) {
      drawing.text("text", device.id, 0, y, "left", "600 13px");
      drawing.text("faint", device.name, drawing.pen.measureText(device.id).width + 10, y, "left", "12px");
    }
    for (const lane of this.lanes) this.drawLane(drawing, lane);
    this.drawAxis(drawing);
    return drawing;
  }
}

class Scatter {
  constructor(canvas, compared) {
    this.canvas = canvas;
    this.jobs = compared;
    const extreme = (pick) => Math.log10(compared.reduce((best, job) => pick(best, job.measured, job.predicted), compared[0].measured));
    this.low = Math.floor(extreme(Math.min));
    this.high = Math.floor(extreme(Math.max)) + 1;
    const jobAt = (event) => {
      const [x, y] = pointIn(canvas, event);
      return nearest(compared, (job) => Math.hypot(this.x(job.predicted) - x, this.y(job.measured) - y), 8);
    };
    canvas.onpointermove = (event) => showTip(event, jobAt(event));
    canvas.onpointerleave = () => showTip();
    canvas.onclick = (event) => jobAt(event) && jobTable.reveal(jobAt(event));
    this.draw();
  }

  part(time) { return (Math.log10(time) - this.low) / (this.high - this.low); }
  x(time) { return 64 + this.part(time) * (this.width - 84); }
  y(time) { return 188 - this.part(time) * 180; }

  draw() {
    const { pen, width, box, text, color } = startDrawing(this.canvas, 222);
    this.width = width;
    const [least, most] = [10 ** this.low, 10 ** this.high];
    for (let power = this.low; power <= this.high; ++power) {
      const time = 10 ** power;
      box("line", this.x(time), this.y(most), 1, this.y(least) - this.y(most));
      box("line", this.x(least), this.y(time), this.x(most) - this.x(least), 1);
      text("faint", seconds(time), this.x(time), this.y(least) + 11, "center");
      text("faint", seconds(time), this.x(least) - 6, this.y(time), "right");
    }
    text("faint", "predicted", this.x(Math.sqrt(least * most)), 215, "center");
    pen.save();
    pen.rotate(-Math.PI / 2);
    text("faint", "measured", -this.y(Math.sqrt(least * most)), 6, "center");
    pen.restore();
    pen.strokeStyle = color("faint");
    pen.moveTo(this.x(least), this.y(least));
    pen.lineTo(this.x(most), this.y(most));
    pen.stroke();
    const crowded = this.jobs.length > 1000;
    pen.globalAlpha = crowded ? 0.3 : 0.7;
    for (const job of this.jobs) {
      pen.fillStyle = color(deviceColor(job.device));
      pen.beginPath();
      pen.arc(this.x(job.predicted), this.y(job.measured), crowded ? 1.5 : 3, 0, 2 * Math.PI);
      pen.fill();
    }
  }
}

function showLegend(id, entries) {
  byId(id).append(...entries.map(([color, label]) => element("span", "", painted(element("i"), color), label)));
}

function showAccuracy(compared) {
  const factors = Float64Array.from(compared, (job) => Math.max(job.measured / job.predicted, job.predicted / job.measured)).sort();
  byId("accuracy").textContent =
    `Half of the jobs are within a factor of ${factors[(factors.length - 1) >> 1].toFixed(2)}. ` +
    "A prediction is for a job alone, so those that shared a device tend to lie above the line.";
}

const compared = timed.filter((job) => job.status === "done" && job.measured > 0 && job.predicted > 0);
byId("timeline-card").hidden = byId("devices-card").hidden = !(run.makespan > 0);
byId("prediction-card").hidden = compared.length === 0;
const timeline = run.makespan > 0 ? new Timeline(byId("timeline")) : null;
const scatter = compared.length > 0 ? new Scatter(byId("scatter"), compared) : null;
showLegend("phase-legend", [...(run.dryRun ? [["steps", "planned"]] : [...phases, ["failed", "failed"]]), ["stolen", "stolen"]]);
showLegend("device-legend", run.devices.map((device, index) => [deviceColor(index), device.id]));
if (scatter) showAccuracy(compared);

function redraw() {
  timeline?.draw();
  scatter?.draw();
}
new ResizeObserver(redraw).observe(document.querySelector("header"));
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
