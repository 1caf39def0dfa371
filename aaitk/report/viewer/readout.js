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

/** The short names in the mouth, spelt out. A line breaks only between two of them. */
function sensorKey({ sensors }) {
  const explained = Object.entries(sensors).filter(([name, words]) => name !== words);
  return explained.map((pair) => pair.join(" ").replaceAll(" ", "\u00a0")).join(", ");
}

class Readout {
  constructor(element, take) {
    Object.assign(this, { take, table: element.querySelector("table") });
    this.labels = take.tiers.map((tier) => ({ tier, element: make("dd") }));
    const entries = this.labels.flatMap(({ tier, element }) => [make("dt", {}, tier.name), element]);
    element.querySelector(".sensors").textContent = sensorKey(take);
    element.querySelector("dl").append(...entries);
  }

  /** A line for each of the plots' rows of signals. */
  show(rows) {
    const { take } = this;
    const own = ({ channel }, frame) => (isRebuilt(take, channel, frame) ? "≈ " : "") + withErrorBar(take, channel, frame);
    const columns = [[take.kind === "given" ? "value" : take.kind, own]];
    const add = (heading, series) => {
      if (rows.some(series))
        columns.push([heading, (row, frame) => asNumber(series(row)?.[frame] ?? NaN, row.channel)]);
    };
    add("measured", (row) => row.channel.measured);
    add("other", (row) => row.overlay?.values);

    this.cells = [];
    const lines = rows.map((row) => {
      const { colour, words, name, unit } = row.channel;
      const names = [make("span", { className: "long" }, words), make("span", { className: "short" }, name)];
      const cells = columns.map(([, read]) => ({ element: make("td"), read: (frame) => read(row, frame) }));
      this.cells.push(...cells);
      const heading = make("th", { scope: "row" }, swatch(colour), ...names, make("small", {}, unit));
      return make("tr", {}, heading, ...cells.map(({ element }) => element));
    });
    const headings = columns.map(([heading]) => make("th", { scope: "col" }, heading));
    this.table.replaceChildren(make("thead", {}, make("tr", {}, make("td"), ...headings)), make("tbody", {}, ...lines));
  }

  draw(time) {
    const frame = this.take.frameAt(time);
    for (const { element, read } of this.cells) setText(element, read(frame));
    for (const { tier, element } of this.labels) {
      const text = labelAt(tier, time, POINT_REACH_S)?.[2] ?? "";
      if (element.textContent !== text) element.textContent = element.title = text;
    }
  }
}
