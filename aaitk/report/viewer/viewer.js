// The page's state: its settings, its panes, and which of them is heard.

/** For little room: three signals, by choice the lips, the tongue's tip and its dorsum. */
function fewSignals(names) {
  const isMinor = (name) => /^(LI|TB)/.test(name);
  const kept = names.toSorted((a, b) => isMinor(a) - isMinor(b)).slice(0, 3);
  return names.filter((name) => kept.includes(name));
}

class Viewer {
  /** `onDraw` is told of each new picture, so that the controls can show the same state. */
  constructor(takes, match, onDraw) {
    const [first, second] = takes;
    Object.assign(this, { takes, match, onDraw, player: new Player(document.getElementById("audio")) });
    const main = document.querySelector("main");
    this.panes = takes.map((take, number) => {
      const onUse = () => this.hear(number);
      const events = { onUse, onChange: () => this.redraw(), onSeek: () => this.resume() };
      return new Pane(take, main, { ...events, onPlay: () => this.play(), onPause: () => this.pause() });
    });
    this.pane = this.panes[0];
    this.set({
      speed: 1,
      loop: false,
      signals: first.areChosen || (innerWidth > NARROW && !second) ? first.shown : fewSignals(first.shown),
      ceiling: 5000,
      landmarks: true,
      mouthOnly: false,
      layout: second && innerWidth > 900 ? "beside" : "overlaid",
      timing: match.knots && !match.isDoubted ? "matched" : "spoken",
    });
    this.pane.openView();
    for (const type of ["play", "pause"]) this.player.audio.addEventListener(type, () => this.redraw());
    this.player.audio.onended = () => {
      this.pane.time = this.timeAfterPlaying;
      this.redraw();
    };
    const sizes = new ResizeObserver(() => this.redraw());
    for (const canvas of main.querySelectorAll("canvas")) sizes.observe(canvas);
  }

  get otherPane() {
    return this.panes.find((pane) => pane !== this.pane);
  }

  get shownPanes() {
    return this.settings.layout === "beside" ? this.panes : [this.pane];
  }

  /** The pane that is drawn into the one that is heard. */
  get overlaid() {
    return this.settings.layout === "overlaid" ? this.otherPane : undefined;
  }

  set(changes = {}) {
    const settings = (this.settings = { ...this.settings, ...changes });
    if (changes.timing && this.otherPane) {
      this.pair = new Pair(this.takes, settings.timing === "matched" ? this.match.knots : null);
      this.pane.agreed = {};
    }
    this.player.speed = settings.speed;
    this.player.audio.loop = settings.loop;
    document.body.classList.toggle("mouth-only", settings.mouthOnly);
    document.body.classList.toggle("beside", settings.layout === "beside");
    for (const pane of this.panes) {
      pane.element.hidden = !this.shownPanes.includes(pane);
      pane.element.classList.toggle("heard", pane === this.pane);
      pane.arrange(settings, this.panes, this.pair);
    }
    this.redraw();
  }

  hear(number) {
    if (this.panes[number] === this.pane) return;
    this.agree();
    this.pane = this.panes[number];
    this.set();
    this.resume();
  }

  agree() {
    this.pair?.handOn(this.pane, this.otherPane);
    this.pair?.handOn(this.otherPane, this.pane);
  }

  /** The cursor goes back into a selection, so that the readout is of that, and not of what follows it. */
  get timeAfterPlaying() {
    const { from, to } = this.player;
    return this.pane.selection ? (from + to) / 2 : to;
  }

  /** The selection, or else the recording. Only a pause within it is taken up where it was. */
  play() {
    const { take, selection, time, viewport } = this.pane;
    const stretch = (selection ?? [take.start, take.end]).map((edge) => this.pane.within(edge));
    if (stretch[0] === stretch[1]) return this.player.pause(); // the pane says why
    const goesOn = (!selection || time === this.pausedAt) && stretch[0] <= time && time < stretch[1];
    this.pane.time = goesOn ? time : stretch[0];
    viewport.reveal(this.pane.time);
    this.player.play(take, stretch, this.pane.time);
  }

  pause() {
    if (this.player.isPlaying) this.pausedAt = this.pane.time;
    this.player.pause();
  }

  togglePlay() {
    if (this.player.isPlaying) this.pause();
    else this.play();
  }

  /** If it is playing, go on from wherever the cursor now is. */
  resume() {
    if (this.player.isPlaying) this.play();
  }

  /** The plots turn a page when the cursor leaves them, but stay where the user has panned away to. */
  followSound() {
    const { pane } = this;
    const wasSeen = pane.viewport.holds(pane.time);
    const { time, to } = this.player;
    pane.time = time < to ? time : this.timeAfterPlaying;
    if (wasSeen && !pane.viewport.holds(pane.time)) pane.viewport.show(pane.time - pane.viewport.span / 20);
  }

  /** Once, before the screen's next refresh. */
  redraw() {
    this.request ??= requestAnimationFrame(() => {
      this.request = null;
      if (this.player.isPlaying) {
        this.followSound();
        this.redraw();
      }
      this.agree();
      for (const pane of this.shownPanes) pane.draw(this.overlaid);
      this.onDraw();
    });
  }
}
