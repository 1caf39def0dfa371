// The rows of the plots. Each has a `least` height and a `share` of what is left, draws itself into a box
// on the plots' time axis, and describes what lies under the pointer. Their pixels grow with the page's text.

const PEAK_SAMPLES = 256; // in one block of a waveform's outline
const POINT_REACH = 8; // pixels from which a point is picked
const LEAST_GESTURE = 14; // pixels; a narrower gesture would only hide its curve

const inSeconds = (seconds) => `${seconds.toFixed(3)} s`;
const inMilliseconds = (seconds) => (seconds < 10 ? `${Math.round(1000 * seconds)} ms` : `${seconds.toFixed(1)} s`);

const decimals = ({ unit }) => ({ mm: 1, "mm/s": 0 })[unit] ?? 2;
const rounded = (value, channel) => +value.toFixed(decimals(channel));

function asNumber(value, channel) {
  return Number.isNaN(value) ? "–" : (rounded(value, channel) + 0).toFixed(decimals(channel)).replace("-", "−");
}

const isRebuilt = (take, { rebuilt }, frame) =>
  rebuilt.some(([from, to]) => from <= take.times[frame] && take.times[frame] <= to);

/** Such as "3.2 ± 0.8". */
function withErrorBar(take, channel, frame) {
  const [value, deviation] = ["predicted", "deviation"].map((kind) => take.value(channel.name, kind, frame));
  return asNumber(value, channel) + (Number.isNaN(value + deviation) ? "" : ` ± ${asNumber(deviation, channel)}`);
}

/** [index, least, most] of `lows` and `highs` in each of at most so many equal parts of a range. */
function extremes(lows, highs, first, stop, parts) {
  const size = Math.max(1, (stop - first) / parts);
  return Array.from({ length: Math.max(0, Math.min(stop - first, Math.round(parts))) }, (_, part) => {
    const [from, to] = [part, part + 1].map((edge) => Math.min(first + Math.round(edge * size), stop));
    let [least, most] = [Infinity, -Infinity];
    for (let index = from; index < to; index++) {
      if (lows[index] < least) least = lows[index];
      if (highs[index] > most) most = highs[index];
    }
    return [(from + to - 1) >> 1, least, most];
  });
}

class WaveformRow {
  least = 34;
  share = 0.7;

  constructor(take) {
    const { samples } = take;
    const blocks = extremes(samples, samples, 0, samples.length, Math.ceil(samples.length / PEAK_SAMPLES));
    this.take = take;
    [this.lows, this.highs] = [1, 2].map((column) => Float32Array.from(blocks, (block) => block[column]));
  }

  /** [sample, least, most] for each pixel. A long stretch is read from the blocks. */
  outline(first, stop, pixels) {
    const { samples } = this.take;
    const size = samples.length / this.lows.length;
    if (stop - first < 4 * size * pixels) return extremes(samples, samples, first, stop, pixels);
    const blocks = extremes(this.lows, this.highs, Math.floor(first / size), Math.floor(stop / size), pixels);
    return blocks.map(([block, least, most]) => [(block + 0.5) * size, least, most]);
  }

  draw(context, box, axis, colour = INK) {
    const [first, stop] = [axis.from, axis.to].map((time) => this.take.sampleAt(time));
    const isSparse = stop - first < 6 * box.width;
    const outline = this.outline(first, stop, isSparse ? stop - first : box.width);
    const peak = outline.reduce((most, [, low, high]) => Math.max(most, -low, high), 0.05);
    const x = (sample) => axis.x(this.take.start + sample / SAMPLE_RATE);
    const y = (value) => box.top + box.height / 2 - (value / peak) * (box.height / 2 - 3);
    if (isSparse)
      strokeThrough(
        context,
        outline.map(([at, value]) => [x(at), y(value)]),
        colour,
        1,
      );
    else
      fillBetween(
        context,
        outline.map(([at, low, high]) => [x(at), y(low) + 0.4, y(high) - 0.4]),
        colour,
      );
  }

  describe() {
    return [];
  }
}

class SpectrogramRow {
  least = 100;
  share = 3.5;

  constructor(take, ceiling) {
    Object.assign(this, { take, ceiling });
  }

  draw(context, box, axis) {
    const [first, last] = [axis.from, axis.to].map((time) => this.take.sampleAt(time));
    drawSpectrogram(context, box, this.take.samples, first, last, this.ceiling);
    const top = this.ceiling / 1000;
    const marks = ticks(0, top, Math.min(top, box.height / 17)).filter((kHz) => 0 < kHz && kHz < top);
    for (const kHz of marks) {
      const y = box.top + box.height * (1 - kHz / top);
      write(context, kHz === marks.at(-1) ? `${kHz} kHz` : kHz, box.left - 6, y, "right");
      rectangle(context, box.left - 3, y - 0.5, 3, 1, FAINT);
    }
  }

  describe(time, axis, height) {
    return [`${10 * Math.round((this.ceiling * height) / 10)} Hz`];
  }
}

class TierRow {
  share = 0;

  constructor(tier) {
    this.tier = tier;
    this.nameWidth = Object.assign(make("canvas").getContext("2d"), { font: font(11) }).measureText(tier.name).width;
  }

  /** A name that has no room beside the row gets a line above it. */
  fit(gutter) {
    this.heading = this.nameWidth > gutter - 6 ? 14 : 0;
    this.least = 24 + this.heading;
  }

  labelAt(time, axis) {
    return labelAt(this.tier, time, POINT_REACH / axis.scale);
  }

  draw(context, whole, axis) {
    const box = { ...whole, top: whole.top + this.heading, height: whole.height - this.heading };
    const labels = labelsWithin(this.tier, axis.from, axis.to);
    context.font = font(11);
    if (this.heading) write(context, fitted(context, this.tier.name, box.width), box.left + 4, whole.top + 8, "left");
    else write(context, this.tier.name, box.left - 5, box.top + box.height / 2, "right");
    clipped(context, box, () => {
      rectangle(context, box.left, box.top, box.width, box.height, "#fbf8ef");
      labels.forEach(([start, end, text], index) => {
        const [left, right] = [start, end].map((time) => clamp(axis.x(time), box.left - 1, box.left + box.width + 1));
        if (this.tier.arePoints) {
          rectangle(context, left - 0.75, box.top, 1.5, box.height, INK);
          this.drawText(context, box, text, left + 3, axis.x(labels[index + 1]?.[0] ?? axis.to), "left");
        } else {
          const edges = right - left > 3 ? [left, right] : [];
          for (const x of edges) rectangle(context, Math.round(x) - 0.5, box.top, 1, box.height, "#a9a28c");
          this.drawText(context, box, text, left, right, "center");
        }
      });
    });
  }

  /** A grey bar stands for a label that has no room. */
  drawText(context, box, text, left, right, align) {
    if (!text) return;
    const [middle, room] = [box.top + box.height / 2, right - left];
    const shown = room > 4 && this.squeezed(context, text, room);
    const width = clamp(room - 5, 1, 10);
    const x = align === "left" ? left : (left + right) / 2;
    if (shown) write(context, shown, x, middle + 1, align, INK);
    else rectangle(context, align === "left" ? x : x - width / 2, middle - 1, width, 3, "#7b8794");
  }

  /** Smaller letters are tried before any are cut off. */
  squeezed(context, text, room) {
    context.font = font(13);
    if (context.measureText(text).width > room - 2) context.font = font(10);
    return fitted(context, text, room);
  }

  describe(time, axis) {
    const [start, end, text] = this.labelAt(time, axis) ?? [];
    return text ? [text, this.tier.arePoints ? `at ${inSeconds(start)}` : inMilliseconds(end - start)] : [];
  }
}

class SignalRow {
  least = 42;
  share = 1;

  /** `limits` gives what the scale must hold. `overlay` has the other take's `title`, and `values` at these frames. */
  constructor(take, channel, limits, gestures, overlay) {
    Object.assign(this, { take, channel, limits, gestures, overlay });
    const { predicted, deviation } = channel;
    const edge = (sign) => predicted.map((value, frame) => value + sign * deviation[frame]);
    this.band = predicted && deviation && [edge(-1), edge(1)];
  }

  /** It holds what is in view, and does not blow up a flat stretch. */
  get range() {
    const { name, unit } = this.channel;
    const limits = this.limits(name).filter(Number.isFinite);
    const [low, high] = limits.length ? [Math.min(...limits), Math.max(...limits)] : [0, 0];
    const margin = Math.max(0.1 * (high - low), unit ? 1 : 0.01);
    return [low - margin, high + margin];
  }

  draw(context, box, axis) {
    const { channel, take, range } = this;
    const [low, high] = range;
    const y = (value) => box.top + 14 + ((box.height - 14) * (high - value)) / (high - low);
    const [first, stop] = take.framesAround(axis.from, axis.to);
    const outline = (lows, highs) =>
      extremes(lows, highs, first, stop, box.width).map(([at, least, most]) => [
        axis.x(take.times[at]),
        y(least),
        y(most),
      ]);
    const curve = (values, colour, width, dashes) => {
      if (!values) return;
      const points = outline(values, values);
      if (stop - first <= box.width) return strokeThrough(context, points, colour, width, dashes);
      // Each column takes in its neighbours, or a steep stretch would be too thin to see.
      const thick = points.map(([x, least, most], at) => {
        const levels = points.slice(Math.max(at - 1, 0), at + width).flatMap((point) => point.slice(1));
        const known = Number.isFinite(least + most) ? levels.filter(Number.isFinite) : [];
        return [x, Math.max(...known) + width / 2, Math.min(...known) - width / 2];
      });
      fillBetween(context, thick, width < 1.5 ? `${colour}55` : colour);
    };

    const gestures = this.gestures
      .filter(({ times }) => times.at(-1) >= axis.from && times[0] <= axis.to)
      .filter(({ times }) => axis.scale * (times.at(-1) - times[0]) >= LEAST_GESTURE);
    clipped(context, box, () => {
      for (const [left, right] of channel.rebuilt.map((stretch) => stretch.map((time) => axis.x(time)))) {
        rectangle(context, left, box.top, Math.max(right - left, 1), box.height, `${take.rebuiltColour}59`);
      }
      for (const { times } of gestures) {
        const [, , target, , release] = times.map((time) => axis.x(time));
        rectangle(context, target, box.top, release - target, box.height, "#f2c94c40");
      }
      if (this.band) fillBetween(context, outline(...this.band), `${channel.colour}2e`);
      curve(channel.predicted, channel.colour, 2);
      curve(channel.measured, INK, 1);
      curve(this.overlay?.values, SECOND, 1.75, [5, 3]);
      for (const gesture of gestures) this.drawLandmarks(context, gesture, axis, y);
    });
    this.drawLegend(context, box, range, y);
  }

  /** Onset and offset are bars, the peaks of speed diamonds, target and release rings, and the extremum a dot. */
  drawLandmarks(context, { times }, axis, y) {
    times.forEach((time, index) => {
      const [x, level] = [axis.x(time), y(interpolate(this.take.times, this.channel.predicted, time))];
      const fromExtremum = Math.abs(index - 3);
      context.beginPath();
      if (fromExtremum === 3) context.rect(x - 0.25, level - 4.5, 0.5, 9);
      else if (fromExtremum < 2) context.arc(x, level, 2.5, 0, 2 * Math.PI);
      else
        for (const [right, up] of [
          [3, 0],
          [0, 3],
          [-3, 0],
          [0, -3],
          [3, 0],
        ])
          context.lineTo(x + right, level + up);
      Object.assign(context, { fillStyle: fromExtremum ? "#fff" : INK, strokeStyle: INK, lineWidth: 1 }).fill();
      context.stroke();
    });
  }

  drawLegend(context, box, [low, high], y) {
    const { name, unit } = this.channel;
    context.font = font(11);
    const inset = (high - low) * Math.min(0.2, 5 / box.height);
    const tries = [0, 1, 2, 3, 4].map((more) => ticks(low + inset, high, Math.max(2, box.height / 30) + more));
    const marks = tries.find((each) => each.length > 1) ?? [];
    for (const mark of box.height < 60 ? [...marks.slice(0, 1), ...marks.slice(-1)] : marks) {
      write(context, mark.replace("-", "−"), box.left - 6, y(+mark), "right");
      rectangle(context, box.left - 3, y(+mark) - 0.5, 3, 1, FAINT);
    }
    context.font = font(11, 600);
    const hasRoom = context.measureText(`${this.channel.words} ${name}, ${unit}`).width < box.width;
    const words = hasRoom ? this.channel.words : name;
    const details = [words === name ? "" : name, unit].filter(Boolean).join(", ");
    const width = context.measureText(words).width;
    rectangle(context, box.left + 1, box.top + 1, width + context.measureText(details).width + 10, 14, "#ffffffcc");
    write(context, words, box.left + 4, box.top + 9, "left", INK);
    context.font = font(11);
    write(context, details, box.left + width + 10, box.top + 9, "left");
  }

  describe(time, axis) {
    const { take, channel, overlay } = this;
    const frame = take.frameAt(time);
    const line = (name, number) => `${name} ${number === "–" ? "none" : `${number} ${channel.unit}`}`.trim();
    const kind = isRebuilt(take, channel, frame) ? "rebuilt" : take.kind.replace("unknown", "");
    const lines = [channel.words, line(kind, withErrorBar(take, channel, frame))];
    if (channel.measured) lines.push(line("measured", asNumber(take.value(channel.name, "measured", frame), channel)));
    if (overlay?.values) lines.push(line(overlay.title, asNumber(overlay.values[frame] ?? NaN, channel)));
    const landmarks = this.gestures
      .filter(
        ({ times }) => times[0] - POINT_REACH / axis.scale < time && time < times.at(-1) + POINT_REACH / axis.scale,
      )
      .flatMap(({ label, times }) => times.map((at, index) => ({ label, at, index, away: Math.abs(at - time) })));
    const [nearest] = landmarks.sort((a, b) => a.away - b.away);
    if (nearest?.away < POINT_REACH / axis.scale) {
      lines.push(`${take.landmarks[nearest.index]} of ${nearest.label} at ${inSeconds(nearest.at)}`);
    }
    return lines;
  }
}

class RulerRow {
  least = 24;
  share = 0;

  draw(context, box, axis) {
    const middle = box.top + box.height / 2 + 2;
    context.font = font(11);
    write(context, "s", box.left - 22, middle, "right");
    for (const mark of ticks(axis.from, axis.to, box.width / 70)) {
      const [x, half] = [axis.x(+mark), context.measureText(mark).width / 2];
      rectangle(context, x - 0.5, box.top, 1, 4, FAINT);
      write(context, mark, Math.min(x, box.left + box.width + MARGIN - half - 1), middle);
    }
  }

  describe() {
    return [];
  }
}
