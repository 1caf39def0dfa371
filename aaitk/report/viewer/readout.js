// The labels and the numbers at the cursor. Whatever a user wrote enters the page as text, never as markup.

const POINT_REACH_S = 0.02;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function swatch(colour) {
  const dot = make("span", { className: "swatch" });
  dot.style.background = colour;
  return dot;
}

const unbroken = (text) => text.replaceAll(" ", "\u00a0");

/** The short names in the mouth, spelt out. A line breaks only between two of them. */
function sensorKey({ sensors }) {
  const explained = Object.entries(sensors).filter(([name, words]) => name !== words);
  return explained.map((pair) => unbroken(pair.join(" "))).join(", ");
}

/** A selection's times, and the landmarks of its phone or why there are none. */
function describeSelection(take, [from, to]) {
  if (from >= take.end) return `${take.title} ends at ${inSeconds(take.end)}, before the selection.`;
  if (to <= from) return `${take.title} has nothing that matches the selection.`;
  const isWhole = ([start, end, text]) => text && Math.abs(start - from) + Math.abs(end - to) < 0.001;
  const labels = new Set(take.tiers.flatMap((tier) => labelsWithin(tier, from, to).filter(isWhole)).map((each) => each[2]));
  const times = `${[...labels].join(", ") || "Selection"}: ${from.toFixed(3)} to ${inSeconds(to)}.`;
  return `${times} ${describeGestures(take, from, to)}`;
}

function describeGestures(take, from, to) {
  const tokens = take.tokens.filter(({ middle }) => from <= middle && middle <= to);
  const found = tokens.filter(({ times }) => times.length);
  if (found.length > 1) return `It has ${found.length} gestures. Select one phone to read its landmarks.`;
  if (found.length) {
    const [{ label, signal, times }] = found;
    const marks = times.map((time, index) => unbroken(`${take.landmarks[index]} ${time.toFixed(3)}`));
    return `Landmarks of ${label}, in ${take.channels.get(signal).words}: ${marks.join(", ")}\u00a0s.`;
  }
  const reasons = [...new Set(tokens.map(({ problem }) => problem))].join("; ");
  return `No landmarks: ${reasons || (take.tokens.length ? "no phone is selected" : "they need labels of phones")}.`;
}

function valueAt({ take, time }, name, kind = "predicted") {
  return take.value(name, kind, take.frameAt(time));
}

/** A channel at a pane's cursor, marked if it is rebuilt. */
function reading({ take, time }, { name }) {
  const [channel, frame] = [take.channels.get(name), take.frameAt(time)];
  return channel ? (isRebuilt(take, channel, frame) ? "≈ " : "") + withErrorBar(take, channel, frame) : "–";
}

/** [heading, text of a channel] for each column of the table. Two recordings keep their order, whichever is heard. */
function columnsOf(panes, channels) {
  const [first, second] = panes;
  const { title, kind } = first.take;
  const columns = [[second ? title : kind.replace("unknown", "value"), (channel) => reading(first, channel)]];
  if (channels.some(({ name }) => first.take.channels.get(name)?.measured))
    columns.push(["measured", (channel) => asNumber(valueAt(first, channel.name, "measured"), channel)]);
  if (!second) return columns;
  const difference = (channel) => {
    const [one, other] = panes.map((pane) => rounded(valueAt(pane, channel.name), channel));
    return asNumber(other - one, channel).replace(/^(?=.*[1-9])\d/, "+$&");
  };
  return [...columns, [second.take.title, (channel) => reading(second, channel)], ["difference", difference]];
}

class Readout {
  constructor(element, take) {
    Object.assign(this, { take, table: element.querySelector("table") });
    this.labels = take.tiers.map((tier) => ({ tier, element: make("dd") }));
    const entries = this.labels.flatMap(({ tier, element }) => [make("dt", {}, tier.name), element]);
    element.querySelector(".sensors").textContent = sensorKey(take);
    element.querySelector("dl").append(...entries);
  }

  /** A line for each of the plotted channels. */
  show(channels, panes) {
    const columns = columnsOf(panes, channels);
    this.cells = [];
    const lines = channels.map((channel) => {
      const { colour, words, name, unit } = channel;
      const names = [make("span", { className: "long" }, words), make("span", { className: "short" }, name)];
      const cells = columns.map(([, read]) => ({ element: make("td"), read: () => read(channel) }));
      this.cells.push(...cells);
      const heading = make("th", { scope: "row" }, swatch(colour), ...names, " ", make("small", {}, unit));
      return make("tr", {}, heading, ...cells.map(({ element }) => element));
    });
    const headings = columns.map(([heading]) => make("th", { scope: "col" }, heading));
    this.table.replaceChildren(make("thead", {}, make("tr", {}, make("td"), ...headings)), make("tbody", {}, ...lines));
    this.table.classList.toggle("broad", columns.length > 1);
  }

  draw(time) {
    for (const { element, read } of this.cells) setText(element, read());
    for (const { tier, element } of this.labels) {
      const text = labelAt(tier, time, POINT_REACH_S)?.[2] ?? "";
      if (element.textContent !== text) element.textContent = element.title = text;
    }
  }
}
