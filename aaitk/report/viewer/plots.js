// Rows on one time axis. They are drawn only when the view changes; the cursor and the selection float above them.

const MARGIN = 12; // pixels right of the rows
const NARROW = 480; // pixels

/** Between times and pixels. */
class Axis {
  constructor({ from, to }, left, width) {
    Object.assign(this, { from, to, left, width, scale: width / (to - from) });
  }

  x(time) {
    return this.left + (time - this.from) * this.scale;
  }

  time(x) {
    return this.from + (x - this.left) / this.scale;
  }
}

/** Stretch an element over some time, or hide it if none of that is on the axis. */
function placeOver(element, axis, from, to = from) {
  element.hidden = !(to >= axis.from - 1e-9 && from <= axis.to + 1e-9);
  const [left, right] = [from, to].map((time) => axis.x(clamp(time, axis.from, axis.to)));
  Object.assign(element.style, { transform: `translateX(${left}px)`, width: `${right - left}px` });
}

class Plots {
  rows = [];

  constructor(element, viewport) {
    Object.assign(this, { element, viewport, canvas: element.querySelector("canvas") });
  }

  /** Left of the rows, in their pixels. */
  get gutter() {
    return this.element.clientWidth < NARROW ? 48 : 64;
  }

  axisOf(stretch) {
    return new Axis(stretch, zoom() * this.gutter, this.element.clientWidth - zoom() * (this.gutter + MARGIN));
  }

  get axis() {
    return this.axisOf(this.viewport);
  }

  show(rows) {
    Object.assign(this, { rows, drawn: "" });
    this.fit();
  }

  fit() {
    for (const row of this.rows) row.fit?.(this.gutter);
    this.element.style.setProperty("--least", `${this.total("least") / 13}rem`);
  }

  total(key) {
    return this.rows.reduce((sum, row) => sum + row[key], 0);
  }

  /** Each row with its box. */
  layout() {
    const { left, width } = this.axis;
    const scale = zoom();
    const spare = (this.element.clientHeight - scale * this.total("least")) / this.total("share");
    let top = 0;
    return this.rows.map((row) => {
      const height = Math.floor(scale * row.least + row.share * spare);
      top += height;
      return { row, box: { left, width, top: top - height, height } };
    });
  }

  rowAt(y) {
    const layout = this.layout();
    return layout.find(({ box }) => y < box.top + box.height) ?? layout.at(-1);
  }

  /** `guides` are the tiers whose boundaries run through the signals. The `viewports` of all panes set the scales. */
  draw(guides, viewports) {
    const { canvas } = this;
    const sizes = [canvas.clientWidth, canvas.clientHeight, devicePixelRatio, zoom()];
    const view = [...viewports.flatMap(({ from, to }) => [from, to]), ...sizes].join();
    if (view === this.drawn || this.axis.width <= 0) return;
    this.drawn = view;
    this.fit();
    const [context, scale] = [freshContext(canvas), zoom()];
    const axis = new Axis(this.viewport, this.gutter, this.axis.width / scale);
    context.scale(scale, scale);
    const labels = guides.flatMap((tier) => labelsWithin(tier, axis.from, axis.to));
    const boundaries = labels.length < axis.width / 8 ? labels.flatMap(([start, end]) => [start, end]) : [];
    for (const { row, box: place } of this.layout()) {
      const box = { left: axis.left, width: axis.width, top: place.top / scale, height: place.height / scale };
      for (const time of row instanceof SignalRow ? boundaries.filter((each) => this.viewport.holds(each)) : []) {
        rectangle(context, Math.round(axis.x(time)) - 0.5, box.top, 1, box.height, "#edf0f3");
      }
      row.draw(context, box, axis);
      if (box.top) rectangle(context, box.left, box.top, box.width, 1, RULE);
      if (!(row instanceof RulerRow)) rectangle(context, box.left - 1, box.top, 1, box.height, RULE);
    }
  }

  /** Lines of text on what lies at a place. */
  describe(x, y) {
    const { row, box } = this.rowAt(y);
    return row.describe(this.axis.time(x), this.axis, 1 - (y - box.top) / box.height);
  }
}

/** The whole recording in a strip, with a frame round what the plots show. */
class Overview {
  constructor(element, waveform) {
    Object.assign(this, { element, waveform, canvas: element.querySelector("canvas") });
  }

  get axis() {
    const { start, end } = this.waveform.take;
    return new Axis({ from: start, to: end }, 0, this.element.clientWidth);
  }

  draw({ from, to }, time, selection) {
    const { axis, canvas, element } = this;
    const size = [axis.width, canvas.clientHeight, devicePixelRatio].join();
    if (size !== this.drawn && axis.width) {
      const box = { left: 0, top: 0, width: axis.width, height: canvas.clientHeight };
      this.waveform.draw(freshContext(canvas), box, axis, "#8795a1");
      this.drawn = size;
    }
    placeOver(element.querySelector(".frame"), axis, from, to);
    placeOver(element.querySelector(".chosen"), axis, ...(selection ?? [NaN]));
    placeOver(element.querySelector(".cursor"), axis, time);
    Object.assign(element, { ariaValueMin: axis.from, ariaValueMax: axis.to, ariaValueNow: time.toFixed(2) });
  }
}
