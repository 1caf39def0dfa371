// The spectrogram, the phones and the trajectories, on one time axis.

const WINDOW_S = 5;
const GUTTER = { left: 78, right: 8 };
const HEIGHT = { spectrogram: 84, phones: 20, leastRow: 36, axis: 18 };

class Timeline {
  constructor(canvas, scene, spectrogram) {
    Object.assign(this, { canvas, scene, spectrogram, from: scene.start, channels: [] });
    this.span = Math.min(WINDOW_S, scene.end - scene.start);
    this.rowsTop = HEIGHT.spectrogram + (scene.phones.length ? HEIGHT.phones : 0);
  }

  get width() {
    return this.canvas.clientWidth - GUTTER.left - GUTTER.right;
  }

  x(time) {
    return GUTTER.left + (this.width * (time - this.from)) / this.span;
  }

  timeAt(x) {
    return this.from + (this.span * (x - GUTTER.left)) / this.width;
  }

  show(channels) {
    this.channels = channels;
    this.canvas.style.minHeight = `${this.rowsTop + channels.length * HEIGHT.leastRow + HEIGHT.axis}px`;
  }

  /** Scroll just far enough to keep a time clear of the window's edges. */
  follow(time) {
    const margin = this.span / 10;
    const from = Math.min(Math.max(this.from, time + margin - this.span), time - margin);
    this.from = Math.max(this.scene.start, Math.min(from, this.scene.end - this.span));
  }

  draw(time) {
    this.follow(time);
    const { scene, from, span } = this;
    const context = freshContext(this.canvas);
    const bottom = this.canvas.clientHeight - HEIGHT.axis;
    const rowHeight = (bottom - this.rowsTop) / this.channels.length;
    clipped(context, [GUTTER.left, 0, this.width, bottom], () => {
      const [left, right] = [this.x(scene.start), this.x(scene.end)];
      context.drawImage(this.spectrogram, left, 0, right - left, HEIGHT.spectrogram);
      this.drawPhones(context, bottom);
    });
    for (const kHz of [2, 4, 6]) label(context, kHz, GUTTER.left - 5, HEIGHT.spectrogram * (1 - kHz / 8), "right");
    label(context, "kHz", 0, HEIGHT.spectrogram / 2, "left");
    this.channels.forEach((channel, row) => this.drawRow(context, channel, this.rowsTop + row * rowHeight, rowHeight));
    for (const tick of ticks(from, from + span, this.width / 70)) label(context, tick, this.x(tick), bottom + 10);
    label(context, "s", 0, bottom + 10, "left");
    stroke(context, polyline([[this.x(time), 0], [this.x(time), bottom]]), "#d1242f", 1.5);
  }

  drawPhones(context, bottom) {
    for (const [start, end, text] of this.scene.phones) {
      if (end < this.from || start > this.from + this.span) continue;
      const [left, right] = [this.x(start), this.x(end)];
      for (const x of [left, right]) stroke(context, polyline([[x, HEIGHT.spectrogram], [x, bottom]]), "#e9ecef");
      if (context.measureText(text).width < right - left + 4) {
        label(context, text, (left + right) / 2, HEIGHT.spectrogram + HEIGHT.phones / 2, "center", INK);
      }
    }
  }

  drawRow(context, channel, top, height) {
    const { times } = this.scene;
    const [low, high] = channel.range;
    const y = (value) => top + (height * (high - value)) / (high - low);
    const [first, last] = [frameAt(times, this.from), frameAt(times, this.from + this.span)];
    const frames = Array.from({ length: last - first + 1 }, (_, i) => first + i);
    const point = (kind, frame, deviations = 0) => [
      this.x(times[frame]),
      y(valueAt(channel[kind], frame) + (deviations && deviations * valueAt(channel.deviation, frame))),
    ];
    // One quadrilateral a frame, so that the band breaks at gaps.
    const band = new Path2D();
    for (const frame of channel.deviation.length ? frames.slice(1) : []) {
      const corners = [[frame - 1, 1], [frame, 1], [frame, -1], [frame - 1, -1]];
      band.addPath(polyline(corners.map((corner) => point("predicted", ...corner))));
    }
    clipped(context, [GUTTER.left, top, this.width, height], () => {
      fill(context, band, `${channel.colour}33`);
      stroke(context, polyline(frames.map((frame) => point("measured", frame))), INK, 1);
      stroke(context, polyline(frames.map((frame) => point("predicted", frame))), channel.colour, 2);
    });
    stroke(context, polyline([[0, top + height], [GUTTER.left + this.width, top + height]]), RULE);
    for (const value of [low + 0.2 * (high - low), high - 0.2 * (high - low)]) {
      const tick = +value.toFixed(channel.unit ? 0 : 2);
      label(context, tick, GUTTER.left - 5, y(tick), "right");
    }
    label(context, channel.name, 0, top + height / 2 - 6, "left", channel.colour);
    label(context, channel.unit, 0, top + height / 2 + 7, "left");
  }
}
