"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const SPAN_FIELDS = 5, ROW = 16, GUTTER = 170;
const count = (value) => value.toLocaleString("en-US");

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function showTable(id) {
  const { headings, rows } = data[id];
  const table = document.getElementById(id), head = add(table, "tr");
  const style = (key) => (rows.some((row) => typeof row[key] === "number") ? "number" : "");
  for (const key in headings) add(head, "th", headings[key], style(key));
  for (const row of rows) {
    const line = add(table, "tr");
    for (const key in headings) add(line, "td", row[key] === null ? "-" : count(row[key]), style(key));
  }
}

function showHistogram({ site, bins }) {
  if (!bins.length) return;
  const figure = add(document.getElementById("histograms"), "figure");
  add(figure, "figcaption", `${data.sites[site].name} (${data.sites[site].kind})`);
  const bars = add(figure, "div", "", "bars"), ends = add(figure, "div", "", "ends");
  const tallest = Math.max(...bins.map((bin) => bin[2]));
  for (const [low, high, hits] of bins) {
    const bar = add(bars, "div");
    bar.style.height = hits ? `max(2px, ${(100 * hits) / tallest}%)` : "0";
    bar.style.background = data.sites[site].colour;
    bar.title = `${count(low)} to ${count(high)} cycles: ${count(hits)}`;
  }
  add(ends, "span", count(bins[0][0]));
  add(ends, "span", `${count(bins[bins.length - 1][1])} cycles, log scale`);
}

function showTimeline(launch) {
  const canvas = document.getElementById("timeline"), pen = canvas.getContext("2d");
  const rows = launch.warps.flatMap((warp) =>
    (warp.lanes.length ? warp.lanes : [[]]).map((lane, index) => ({ warp, lane, index })));
  const view = { start: 0, length: Math.max(launch.duration, 1), top: 0 };
  const scale = () => (canvas.clientWidth - GUTTER) / view.length;
  const xOf = (ns) => GUTTER + (ns - view.start) * scale();

  function bar(from, to, y, colour) {
    const left = Math.max(GUTTER, xOf(from)), right = Math.min(canvas.clientWidth, xOf(to));
    pen.fillStyle = colour;
    if (right >= left) pen.fillRect(left, y, Math.max(right - left, 0.5), ROW - 1);
    return [left, right - left];
  }

  function drawRow({ warp, lane, index }, y) {
    pen.fillStyle = getComputedStyle(canvas).color;
    if (!index) pen.fillText(warp.name, 4, y + 12, GUTTER - 8);
    bar(warp.start, warp.keptUntil, y, "#8882");
    if (warp.keptUntil < warp.end) bar(warp.keptUntil, warp.end, y, "#f006");
    for (let i = 0; i < lane.length; i += SPAN_FIELDS) {
      const site = data.sites[lane[i]];
      const [left, width] = bar(lane[i + 1], lane[i + 1] + lane[i + 2], y, site.colour);
      pen.fillStyle = site.dark ? "#fff" : "#000";
      if (width > 7 * site.name.length + 4) pen.fillText(site.name, left + 2, y + 12);
    }
  }

  function draw() {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px monospace";
    pen.fillStyle = getComputedStyle(canvas).color;
    for (let x = GUTTER; x < canvas.clientWidth; x += 150)
      pen.fillText(`|${count(Math.round(view.start + (x - GUTTER) / scale()))} ns`, x, 12);
    const first = Math.floor(view.top);
    rows.slice(first, first + canvas.clientHeight / ROW).forEach((row, i) => drawRow(row, (i + 1) * ROW));
  }

  function describe(event) {
    const row = rows[Math.floor(view.top) + Math.floor(event.offsetY / ROW) - 1];
    const ns = view.start + (event.offsetX - GUTTER) / scale(), slack = 2 / scale();
    for (let i = 0; row && i < row.lane.length; i += SPAN_FIELDS) {
      const [site, start, length, cycles, unmeasured] = row.lane.slice(i, i + SPAN_FIELDS);
      if (ns < start - slack || ns > start + length + slack) continue;
      const { name, kind, place } = data.sites[site];
      const time = kind === "mark" ? "a mark" : unmeasured ? "its end is unknown" : `${count(cycles)} cycles`;
      document.getElementById("detail").textContent = `${name}: ${time}, from ${count(start)} ns, ${row.warp.name} ${place}`;
    }
  }

  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const factor = event.deltaY > 0 ? 1.25 : 0.8;
    view.start += ((event.offsetX - GUTTER) / scale()) * (1 - factor);
    view.length *= factor;
    draw();
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!event.buttons) return describe(event);
    view.start -= event.movementX / scale();
    view.top = Math.min(Math.max(view.top - event.movementY / ROW, 0), rows.length - 1);
    draw();
  });
  addEventListener("resize", draw);
  const shown = launch.warps.length < launch.warpCount ? `; its first ${count(launch.warps.length)} warps` : "";
  document.getElementById("launch").textContent = launch.title + shown;
  draw();
}

document.getElementById("overview").textContent = data.overview;
for (const notice of data.notices) add(document.getElementById("notices"), "li", notice);
showTable("stats");
showTable("resources");
data.histograms.forEach(showHistogram);
if (data.launch) showTimeline(data.launch);
