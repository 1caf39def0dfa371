// One recording on the screen: its mouth, readout, plots and overview, with its cursor and its selection.

const PIXELS_PER_SECOND = 220; // at first, so that most phones have room for their labels

class Pane {
  selection = null; // [from, to] seconds
  mark = null; // the time at which [ was pressed, until ] is
  agreed = {}; // its `state` when it last matched the other pane's
  hover = null; // the mouse's place on the plots

  /** `events` has onChange, onSeek, onUse, onPlay and onPause, by which the page hears what is done here. */
  constructor(take, parent, events) {
    const element = parent.appendChild(document.getElementById("pane").content.firstElementChild.cloneNode(true));
    const part = (name) => element.querySelector(`.${name}`);
    Object.assign(this, events, { take, element, part, time: take.start });
    this.guides = take.tiers.filter((tier) => tier.holdsPhones);
    this.tier = this.guides[0];
    this.viewport = new Viewport(take, Infinity);
    this.waveform = new WaveformRow(take);
    this.plots = new Plots(part("plots"), this.viewport);
    this.overview = new Overview(part("overview"), this.waveform);
    this.readout = new Readout(element, take);
    this.tract = take.mouth && new Tract(part("tract"), take.mouth, take.value);
    part("name").textContent = take.title;
    part("mouth").hidden = !take.mouth;
    new PlotsPointer(this);
    listenToOverview(this);
  }

  /** Show all of a short recording, and the first seconds of a long one. */
  openView() {
    const { viewport } = this;
    const span = this.plots.axisOf(viewport).width / zoom() / PIXELS_PER_SECOND;
    if (span > 0 && viewport.span > 1.3 * span) viewport.show(viewport.start, span);
  }

  get state() {
    return { time: this.time, selection: String(this.selection), view: `${this.viewport.from} ${this.viewport.span}` };
  }

  /** Build the rows anew. */
  arrange({ signals, ceiling, landmarks, layout }, panes, pair) {
    const { take } = this;
    const other = pair?.other(take);
    const channels = signals.map((name) => take.channels.get(name)).filter(Boolean);
    const matching = () => {
      const [from, to] = [this.viewport.from, this.viewport.to].map((time) => pair.counterpart(take, time));
      return layout === "overlaid" ? { from, to } : panes.find((pane) => pane !== this).viewport;
    };
    const limits = (name) => [...take.range(name, this.viewport), ...(other?.range(name, matching()) ?? [])];
    const rows = channels.map((channel) => {
      const gestures = landmarks ? take.gestures.filter(({ signal }) => signal === channel.name) : [];
      const overlay =
        other && layout === "overlaid" ? { title: other.title, values: pair.overlay(take, channel.name) } : null;
      return new SignalRow(take, channel, limits, gestures, overlay);
    });
    const tiers = take.tiers.map((tier) => new TierRow(tier));
    this.plots.show([this.waveform, new SpectrogramRow(take, ceiling), ...tiers, ...rows, new RulerRow()]);
    this.readout.show(channels, panes);
    this.viewports = panes.map(({ viewport }) => viewport);
  }

  within(time) {
    return clamp(time, this.take.start, this.take.end);
  }

  seek(time) {
    this.time = this.within(time);
    this.onSeek();
  }

  /** A stretch between two times, or none if they are the same. */
  select(one, another, cursor = Math.min(one, another)) {
    const [from, to] = [Math.min(one, another), Math.max(one, another)].map((time) => this.within(time));
    this.selection = to - from > 1 / SAMPLE_RATE ? [from, to] : null;
    this.seek(cursor);
  }

  /** The cursor goes to its middle, where the mouth has the label's shape. */
  selectLabel([start, end], tier = this.tier) {
    this.tier = tier;
    this.select(start, end, (this.within(start) + this.within(end)) / 2);
  }

  /** To the next label of the tier last used, or with a step of -1 to the one before. */
  stepLabel(step) {
    const tier = this.tier ?? this.take.tiers[0];
    if (!tier) return;
    const middle = ([start, end]) => (this.within(start) + this.within(end)) / 2;
    const labels = labelsWithin(tier, this.take.start, this.take.end);
    const beyond = labels.filter((label) => label[2] && step * (middle(label) - this.time) > 1e-9);
    if (beyond.length) this.selectLabel(beyond.at(step > 0 ? 0 : -1), tier);
  }

  reveal() {
    this.viewport.reveal(...(this.selection ?? [this.time]));
    this.viewport.reveal(this.time);
  }

  /** `overlaid` is the pane whose mouth is drawn over this one's. */
  drawMouth(tract, overlaid) {
    const over = overlaid?.tract ? { other: overlaid.tract, frame: overlaid.take.frameAt(overlaid.time) } : undefined;
    tract.draw(this.take.frameAt(this.time), over);
  }

  draw(overlaid) {
    const { plots, time, selection } = this;
    const { axis } = plots;
    if (this.tract) this.drawMouth(this.tract, overlaid);
    plots.draw(this.guides, this.viewports);
    this.drawTip(axis);
    this.overview.draw(this.viewport, time, selection);
    this.readout.draw(time === selection?.[1] ? time - INSTANT_S : time); // the next label starts there
    placeOver(plots.element.querySelector(".cursor"), axis, time);
    placeOver(this.part("selection"), axis, ...(selection ?? [NaN]));
    setText(this.part("duration"), selection ? inMilliseconds(selection[1] - selection[0]) : "");
    placeOver(this.part("mark"), axis, this.mark ?? NaN);
    setText(this.part("details"), this.details);
    const ended = [this, overlaid].filter((pane) => pane && pane.time > pane.take.end + INSTANT_S);
    setText(this.part("ended"), ended.map(({ take }) => `${take.title} has ended, at ${inSeconds(take.end)}.`).join(" "));
  }

  get details() {
    if (this.mark !== null) return `The selection starts at ${inSeconds(this.mark)}. Go to its end, and press ].`;
    return this.selection ? describeSelection(this.take, this.selection) : "";
  }

  drawTip(axis) {
    const { hover } = this;
    const [tip, time] = [this.part("tip"), axis.time(hover?.x)];
    tip.hidden = !this.viewport.holds(time);
    placeOver(this.part("hair"), axis, time);
    if (tip.hidden) return;
    const lines = [inSeconds(time), ...this.plots.describe(hover.x, hover.y)];
    tip.replaceChildren(...lines.map((line) => make("p", {}, line)));
    const beside = (place, size, room) => Math.max(0, place + 14 + size < room ? place + 14 : place - 14 - size);
    const { clientWidth, clientHeight } = this.plots.element;
    const [x, y] = [beside(hover.x, tip.offsetWidth, clientWidth), beside(hover.y, tip.offsetHeight, clientHeight)];
    tip.style.transform = `translate(${x}px, ${y}px)`;
  }
}
