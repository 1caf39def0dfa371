// One recording on the screen: its mouth, readout, plots and overview, with its cursor and its selection.

const PIXELS_PER_SECOND = 220; // at first, so that most phones have room for their labels

class Pane {
  selection = null; // [from, to] seconds
  hover = null; // the mouse's place on the plots

  /** `events` has onChange, onSeek, onUse, onPlay and onPause, by which the page hears what is done here. */
  constructor(take, parent, events) {
    const element = parent.appendChild(document.getElementById("pane").content.firstElementChild.cloneNode(true));
    const part = (name) => element.querySelector(`.${name}`);
    Object.assign(this, events, { take, element, part, time: take.start, tier: take.tiers[take.phoneTier] });
    this.viewport = new Viewport(take, Infinity);
    this.waveform = new WaveformRow(take);
    this.plots = new Plots(part("plots"), this.viewport);
    this.overview = new Overview(part("overview"), this.waveform);
    this.readout = new Readout(part("readout"), take);
    this.tract = take.mouth && new Tract(part("tract"), take.mouth, take.value);
    part("name").textContent = take.title;
    part("mouth").hidden = !take.mouth;
    new PlotsPointer(this);
    listenToOverview(this);
  }

  /** Show all of a short recording, and the first seconds of a long one. */
  openView() {
    const { viewport } = this;
    const span = this.plots.axisOf(viewport).width / PIXELS_PER_SECOND;
    if (span > 0 && viewport.span > 1.3 * span) viewport.show(viewport.start, span);
  }

  /** Build the rows anew. With a `pair`, both recordings share their scales. */
  arrange({ signals, ceiling, landmarks, layout }, pair) {
    const { take } = this;
    const other = pair?.other(take);
    const channels = signals.map((name) => take.channels.get(name)).filter(Boolean);
    const rows = channels.map((channel) => {
      const limits = [...channel.range, ...(other?.channels.get(channel.name)?.range ?? [])];
      const gestures = landmarks ? take.gestures.filter(({ signal }) => signal === channel.name) : [];
      const overlay =
        other && layout === "overlaid" ? { title: other.title, values: pair.overlay(take, channel.name) } : null;
      return new SignalRow(take, channel, [Math.min(...limits), Math.max(...limits)], gestures, overlay);
    });
    const tiers = take.tiers.map((tier) => new TierRow(tier));
    this.plots.show([this.waveform, new SpectrogramRow(take, ceiling), ...tiers, ...rows, new RulerRow()]);
    this.readout.show(rows);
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

  /** Take over the matching cursor, selection and view from the other recording's pane. */
  follow(leader, pair) {
    const own = (time) => pair.counterpart(leader.take, leader.within(time));
    const [from, to] = [leader.viewport.from, leader.viewport.to].map(own);
    const selection = leader.selection?.map((time) => this.within(own(time)));
    this.time = own(leader.time);
    this.selection = selection?.[1] > selection?.[0] ? selection : null;
    this.viewport.show(from, to - from);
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
    plots.draw(this.take.tiers[this.take.phoneTier]);
    this.drawTip(axis);
    this.overview.draw(this.viewport, time, selection);
    this.readout.draw(time);
    placeOver(plots.element.querySelector(".cursor"), axis, time);
    placeOver(this.part("selection"), axis, ...(selection ?? [NaN]));
    setText(this.part("duration"), selection ? inMilliseconds(selection[1] - selection[0]) : "");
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
