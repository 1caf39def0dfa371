// One recording's data: its sound, signals, labels and gestures. page.py describes them.

const SAMPLE_RATE = 16000;
const GAP = -(2 ** 31);
const EDGE_S = 0.025; // a model's first and last frames lie up to this far inside the audio

/** The first index below `count` from which a test holds; `count` if it never does. */
function firstWhere(count, holds) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The y at an x, on the line through points whose xs rise; NaN outside them. */
function interpolate(xs, ys, x) {
  const after = firstWhere(xs.length, (index) => xs[index] >= x);
  if (xs[after] === x) return ys[after];
  return ys[after - 1] + ((ys[after] - ys[after - 1]) * (x - xs[after - 1])) / (xs[after] - xs[after - 1]);
}

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

/** Undo `packed` of page.py. */
async function unpacked(series) {
  if (!series) return null;
  const stream = new Blob([bytesOf(series.data)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const differences = new Int32Array(await new Response(stream).arrayBuffer());
  const values = new Float64Array(differences.length);
  for (let index = 0, steps = 0; index < values.length; index++) {
    steps = (steps + differences[index]) | 0;
    values[index] = steps === GAP ? NaN : series.least + steps * series.step;
  }
  return values;
}

async function decoded(flac) {
  const buffer = await new OfflineAudioContext(1, 1, SAMPLE_RATE).decodeAudioData(bytesOf(flac).buffer);
  return buffer.getChannelData(0);
}

class Take {
  static async open(data) {
    const unpackChannel = async (channel) => {
      for (const kind of ["predicted", "measured", "deviation"]) channel[kind] = await unpacked(channel[kind]);
    };
    const [samples, times] = await Promise.all([
      decoded(data.audio),
      unpacked(data.times),
      ...data.channels.map(unpackChannel),
    ]);
    const channels = new Map(data.channels.map((channel) => [channel.name, channel]));
    const gestures = data.tokens.filter((token) => token.times.length);
    return Object.assign(new Take(), data, { audio: null, samples, times, channels, gestures });
  }

  has(kind) {
    return [...this.channels.values()].some((channel) => channel[kind]);
  }

  /** A channel's "predicted", "measured" or "deviation" at a frame; NaN where there is none. */
  value = (name, kind, frame) => this.channels.get(name)?.[kind]?.[frame] ?? NaN;

  /** The nearest frame, or -1 where the trajectories do not reach. */
  frameAt(time) {
    const { times } = this;
    const half = (times[1] - times[0]) / 2 || 0;
    const from = times[0] - this.start <= EDGE_S ? this.start : times[0] - half;
    const to = this.end - times.at(-1) <= EDGE_S ? this.end : times.at(-1) + half;
    if (!(from <= time && time <= to)) return -1;
    return firstWhere(times.length - 1, (frame) => time <= (times[frame] + times[frame + 1]) / 2);
  }

  sampleAt(time) {
    return clamp(Math.round((time - this.start) * SAMPLE_RATE), 0, this.samples.length);
  }

  /** [first, stop] of the frames in a stretch, and one to each side. */
  framesAround(from, to) {
    const after = (time) => firstWhere(this.times.length, (frame) => this.times[frame] > time);
    return [Math.max(after(from) - 1, 0), Math.min(after(to) + 1, this.times.length)];
  }

  /** [least, most] of all that is drawn of a channel in a stretch. */
  range(name, { from, to }) {
    const { predicted, measured, deviation } = this.channels.get(name) ?? {};
    const [first, stop] = this.framesAround(from, to);
    let [least, most] = [Infinity, -Infinity];
    for (let frame = first; frame < stop; frame++) {
      const spread = deviation?.[frame] || 0;
      for (const value of [predicted?.[frame] - spread, predicted?.[frame] + spread, measured?.[frame]]) {
        if (value < least) least = value;
        if (value > most) most = value;
      }
    }
    return [least, most];
  }
}

/** A tier's [start, end, text] labels that touch a stretch. */
function labelsWithin({ labels }, from, to) {
  const first = firstWhere(labels.length, (index) => labels[index][1] >= from);
  return labels.slice(
    first,
    firstWhere(labels.length, (index) => labels[index][0] > to),
  );
}

/** The interval at a time, or the nearest point within `reach` seconds. */
function labelAt(tier, time, reach) {
  if (!tier.arePoints) return labelsWithin(tier, time, time).at(-1);
  const away = ([point]) => Math.abs(point - time);
  return labelsWithin(tier, time - reach, time + reach).sort((a, b) => away(a) - away(b))[0];
}

/** The next label that holds a text, or with a step of -1 the one before. It goes through each take, and then round. */
function findLabel(takes, text, current, time, step) {
  const plain = (each) => each.normalize().toLowerCase();
  const wanted = text.normalize().trim();
  const all = takes.flatMap((take) =>
    take.tiers
      .flatMap((tier) => tier.labels.map((label) => ({ take, tier, label })))
      .sort((a, b) => a.label[0] - b.label[0] || b.label[1] - a.label[1]),
  );
  // A phone such as "t" must find neither "T" nor every word with a t in it.
  const tests = [
    (label) => label === wanted,
    (label) => plain(label) === plain(wanted),
    (label) => plain(label).includes(plain(wanted)),
  ];
  const found = tests.map((test) => all.filter(({ label }) => test(label[2]))).find((each) => each.length);
  if (!wanted || !found) return null;
  const beyond = ({ take, label }) =>
    step * (takes.indexOf(take) - takes.indexOf(current) || Math.max(label[0], take.start) - time) > 0;
  const place = step > 0 ? Math.max(found.findIndex(beyond), 0) : found.findLastIndex(beyond);
  return { ...found.at(place), number: ((place + found.length) % found.length) + 1, count: found.length };
}
