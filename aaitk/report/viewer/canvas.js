// Drawing on a canvas, in CSS pixels.

const INK = "#1f2933";
const FAINT = "#52606d";
const RULE = "#d9dee4";
const CURSOR = "#c62828";
const SELECTED = "#0b63a81c";
const SECOND = "#7a3e9d"; // the recording that is laid over another
const font = (pixels, weight = 400) => `${weight} ${pixels}px system-ui, sans-serif`;

/** How much larger than usual the page's text is, as on a projector. */
const zoom = () => parseFloat(getComputedStyle(document.documentElement).fontSize) / 13;

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/** Clear a canvas to white, and return a context that is sharp on any screen. */
function freshContext(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  rectangle(context, 0, 0, width, height, "#fff");
  return Object.assign(context, { font: font(11), textBaseline: "middle", lineJoin: "round" });
}

function rectangle(context, x, y, width, height, fillStyle) {
  Object.assign(context, { fillStyle }).fillRect(x, y, width, height);
}

function write(context, text, x, y, textAlign = "center", fillStyle = FAINT) {
  Object.assign(context, { textAlign, fillStyle }).fillText(text, x, y);
}

function clipped(context, { left, top, width, height }, draw) {
  context.save();
  context.beginPath();
  context.rect(left, top, width, height);
  context.clip();
  draw();
  context.restore();
}

/** The text, or as much as fits with an ellipsis; nothing if not even its first letter does. */
function fitted(context, text, width) {
  const fits = (candidate) => context.measureText(candidate).width <= width;
  if (fits(text)) return text;
  const letters = [...text];
  const shortened = (count) => `${letters.slice(0, count).join("")}…`;
  const tooMany = firstWhere(letters.length, (count) => !fits(shortened(count)));
  return tooMany > 1 ? shortened(tooMany - 1) : "";
}

/** Round values from low to high, at most about `most` of them, as text with equal decimals. */
function ticks(low, high, most) {
  const least = (high - low) / Math.max(most, 1);
  const power = Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((multiple) => multiple * 10 ** power).find((each) => each >= least);
  const decimals = clamp(-Math.floor(Math.log10(step) + 1e-9), 0, 20);
  const first = Math.ceil(low / step - 1e-9);
  const count = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length: count }, (_, index) => ((first + index) * step + 0).toFixed(decimals));
}

/** Fill between the low and the high y of [x, low, high] points. The shape breaks at gaps. */
function fillBetween(context, points, fillStyle) {
  context.beginPath();
  for (const run of knownRuns(points)) {
    context.moveTo(run[0][0], run[0][1]);
    for (const [x, low] of run) context.lineTo(x, low);
    for (const [x, , high] of run.reverse()) context.lineTo(x, high);
  }
  Object.assign(context, { fillStyle }).fill();
}

/** A line through [x, y] points that breaks at gaps. */
function strokeThrough(context, points, strokeStyle, lineWidth, dashes = []) {
  context.beginPath();
  for (const run of knownRuns(points)) {
    context.moveTo(run[0][0] - 0.5, run[0][1]); // so that a lone point shows
    for (const [x, y] of run) context.lineTo(x, y);
  }
  context.setLineDash(dashes);
  Object.assign(context, { strokeStyle, lineWidth }).stroke();
  context.setLineDash([]);
}

function knownRuns(points) {
  const runs = [[]];
  for (const point of points) {
    if (point.every(Number.isFinite)) runs.at(-1).push(point);
    else if (runs.at(-1).length) runs.push([]);
  }
  return runs.filter((run) => run.length);
}
