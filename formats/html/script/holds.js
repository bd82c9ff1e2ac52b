// Where ktrace held the program: for each GPU, its launches and the holds on one axis.
/* global data, byId, add, duration */
"use strict";

// A digit says how much of its cell is covered. Even the least must be seen.
function addHoldRow(name, digits, colour) {
  add(byId("holds"), "span", name);
  const canvas = add(byId("holds"), "canvas", "", { width: digits.length, height: 1, role: "img", ariaLabel: name });
  const context = canvas.getContext("2d");
  context.fillStyle = colour;
  for (let cell = 0; cell < digits.length; cell++) {
    if (digits[cell] === "0") continue;
    context.globalAlpha = 0.4 + (0.6 * Number(digits[cell])) / 9;
    context.fillRect(cell, 0, 1, 1);
  }
}

for (const { gpu, pid, ns, launches, holds } of data.holdStrips) {
  const place = data.holdStrips.length > 1 ? ` of GPU ${gpu} in process ${pid}` : "";
  add(byId("holds"), "p", `The whole run${place}: ${duration(ns)}`, { className: "faint" });
  addHoldRow("launches", launches, "#4b87c8");
  addHoldRow(data.holdName, holds, "#e0662a");
}
