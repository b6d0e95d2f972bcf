// Makes the page's elements. Whatever a visitor or the model wrote goes in as text, never as HTML.

const SVG = "http://www.w3.org/2000/svg";
const TIME = /((?<![\d:])\d+(?::[0-5]\d){1,2}(?![\d:]| ?[ap]\.?m\b))/i;

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function clock(seconds) {
  const whole = Math.floor(seconds);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const padded = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(whole % 60)}`;
}

export function notice(text) {
  return element("p", "notice", text);
}

// A line that says what is going on. Without `share`, its bar only shows that something is.
export function progress(text, share) {
  const bar = element("progress", "");
  bar.ariaLabel = text;
  if (Number.isFinite(share)) bar.value = share;
  return element("p", "hint", text, bar);
}

function seek(seconds) {
  const player = document.getElementById("player");
  player.currentTime = seconds;
  player.scrollIntoView({ block: "nearest" });
}

function seeker(className, seconds, ...children) {
  const button = element("button", className, ...children);
  button.type = "button";
  button.onclick = () => seek(seconds);
  return button;
}

// A time beyond the video's end is no place in it: it may be a time of day on a slide.
export function withClickableTimes(text, end) {
  return text.split(TIME).map((piece, index) => {
    const seconds = piece.split(":").reduce((total, part) => 60 * total + Number(part), 0);
    return index % 2 && seconds <= end ? seeker("time", seconds, piece) : piece;
  });
}

export function evidence(spans) {
  const buttons = spans.map(({ time, label, picture }) => {
    const image = Object.assign(new Image(), { src: picture, alt: `The frame at ${clock(time)}` });
    return seeker("", time, image, label);
  });
  return element("div", "evidence", ...buttons);
}

export function chapter({ start, title }) {
  return seeker("chapter", start, element("span", "time", clock(start)), title);
}

export function memory({ lanes, ticks, seconds }) {
  const drawn = lanes.flatMap((each) => [
    element("h2", "", each.title),
    element("p", "hint", each.hint),
    lane(each, seconds),
  ]);
  const labels = ticks.map(({ left, label }) => placed(element("span", "", label), { left }));
  return [...drawn, element("div", "ticks hint", ...labels)];
}

// A slot can be too narrow to hit, so the whole lane is one target.
function lane({ kind, boxes, curve }, seconds) {
  const drawn = element("div", `lane ${kind}s`);
  for (const { left, width, strength } of boxes) {
    const height = kind === "slot" ? 0.15 + 0.85 * strength : 1;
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
