// Draws the relevance and the memory of an answer, as lanes above a row of times.

import { element, hint } from "./elements.js";
import { seek } from "./times.js";

const SVG = "http://www.w3.org/2000/svg";
const LEAST_HEIGHTS = { span: 1, cited: 1, idle: 1, slot: 0.15, fit: 0 }; // Of each kind of box.

export function memory({ lanes, ticks, seconds }) {
  const drawn = lanes.flatMap((each) => [
    element("h2", "", each.title),
    hint(each.hint),
    lane(each, seconds),
  ]);
  const labels = ticks.map(({ left, label }) => placed(element("span", "", label), { left }));
  return [...drawn, element("div", "ticks hint", ...labels)];
}

// A slot can be too narrow to hit, so the whole lane is one target.
function lane({ boxes, curve }, seconds) {
  const drawn = element("div", "lane");
  for (const { kind, left, width, strength } of boxes) {
    const height = LEAST_HEIGHTS[kind] + (1 - LEAST_HEIGHTS[kind]) * strength;
    drawn.append(placed(element("i", kind), { left, width, height }));
  }
  if (curve.length) drawn.append(line(curve));
  drawn.onclick = (event) => {
    const { left, width } = drawn.getBoundingClientRect();
    seek((seconds * (event.clientX - left)) / width);
  };
  return drawn;
}

function line(corners) {
  const [picture, path] = ["svg", "polyline"].map((tag) => document.createElementNS(SVG, tag));
  picture.setAttribute("viewBox", "0 -0.05 1 1.1");
  picture.setAttribute("preserveAspectRatio", "none");
  path.setAttribute("points", corners.map(([x, y]) => `${x},${1 - y}`).join(" "));
  picture.append(path);
  return picture;
}

function placed(target, shares) {
  for (const [name, share] of Object.entries(shares)) target.style[name] = `${100 * share}%`;
  return target;
}
