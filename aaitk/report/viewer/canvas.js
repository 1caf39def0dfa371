// Drawing that the mouth and the timeline have in common.

const INK = "#24292f";
const FAINT = "#5c6670";
const RULE = "#d8dde2";

/** Clear a canvas and return a context that works in CSS pixels, sharp on any screen. */
function freshContext(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, { font: "11px system-ui, sans-serif", textBaseline: "middle", lineJoin: "round" });
  return context;
}

/** A path through [x, y] points that breaks at gaps. */
function polyline(points) {
  const path = new Path2D();
  let joined = false;
  for (const [x, y] of points) {
    const known = Number.isFinite(x + y);
    if (known) path[joined ? "lineTo" : "moveTo"](x, y);
    joined = known;
  }
  return path;
}

function stroke(context, path, strokeStyle, lineWidth = 1) {
  Object.assign(context, { strokeStyle, lineWidth }).stroke(path);
}

function fill(context, path, fillStyle) {
  Object.assign(context, { fillStyle }).fill(path);
}

function label(context, text, x, y, textAlign = "center", fillStyle = FAINT) {
  Object.assign(context, { textAlign, fillStyle }).fillText(text, x, y);
}

function clipped(context, [x, y, width, height], draw) {
  context.save();
  context.beginPath();
  context.rect(x, y, width, height);
  context.clip();
  draw();
  context.restore();
}

/** Round values from low to high, at most about `most` of them. */
function ticks(low, high, most) {
  const least = (high - low) / Math.max(most, 1);
  const step = [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(least))).find((s) => s >= least);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => +((first + i) * step).toFixed(6));
}

/** A series' value at a frame, or NaN in a gap. */
const valueAt = (series, frame) => series[frame] ?? NaN;

/** The frame nearest to a time. */
function frameAt(times, time) {
  let [low, high] = [0, times.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (time > (times[middle] + times[middle + 1]) / 2) low = middle + 1;
    else high = middle;
  }
  return low;
}
