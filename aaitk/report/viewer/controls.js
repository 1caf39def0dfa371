// The toolbar and the keys. They keep no state of their own: each picture sets them from the viewer's.

const byId = (id) => document.getElementById(id);
const isConstriction = (name) => /^T[TBD]C[DP]$/.test(name);

const KEYS = {
  " ": "play",
  ArrowLeft: "back",
  ArrowRight: "forward",
  Home: "start",
  End: "end",
  "+": "zoomIn",
  "=": "zoomIn",
  "-": "zoomOut",
  z: "zoomToSelection",
  a: "zoomToAll",
  PageUp: "panBack",
  PageDown: "panForward",
  "[": "selectFrom",
  "]": "selectTo",
  p: "previousLabel",
  n: "nextLabel",
  Escape: "dismiss",
  l: "loop",
  g: "goTo",
  f: "find",
  Enter: "findAgain",
  x: "swap",
  m: "mouthOnly",
  s: "save",
  "?": "help",
};

/** Seconds from "73.2", "73,2 s", "1:13.2" or "250 ms"; NaN from anything else. */
function parseTime(text) {
  const match = /^(?:(?:(\d+):)?(\d+):)?(\d+[.,]?\d*|[.,]\d+)\s*(m?s)?$/i.exec(text.normalize("NFKC").trim());
  if (!match) return NaN;
  const [, hours = 0, minutes = 0, seconds, unit] = match;
  return 3600 * hours + 60 * minutes + seconds.replace(",", ".") / (unit?.toLowerCase() === "ms" ? 1000 : 1);
}

function typeIn(input) {
  input.focus();
  input.select();
}

class Controls {
  constructor(viewer) {
    this.viewer = viewer;
    this.fillIn();
    document.addEventListener("keydown", (event) => this.onKey(event));
    document.addEventListener("click", (event) => this.onClick(event));
    document.addEventListener("change", ({ target }) => this.onChange(target));
    addEventListener("pageshow", () => viewer.redraw());
    byId("clock").onfocus = () => byId("clock").select();
    byId("clock").onblur = () => viewer.redraw();
    byId("find").oninput = () => this.say("");
  }

  get pane() {
    return this.viewer.pane;
  }

  actions = {
    play: () => this.viewer.togglePlay(),
    loop: () => this.viewer.set({ loop: !this.viewer.settings.loop }),
    back: (event) => this.goTo(this.pane.time - (event.shiftKey ? 0.1 : 0.01)),
    forward: (event) => this.goTo(this.pane.time + (event.shiftKey ? 0.1 : 0.01)),
    start: () => this.goTo(-Infinity),
    end: () => this.goTo(Infinity),
    zoomIn: () => this.zoom(2),
    zoomOut: () => this.zoom(0.5),
    zoomToAll: () => this.zoom(0),
    zoomToSelection: () => {
      const [from, to] = this.pane.selection ?? [];
      if (this.pane.selection) this.pane.viewport.centre((from + to) / 2, 1.2 * (to - from));
    },
    panBack: () => this.pan(-0.8),
    panForward: () => this.pan(0.8),
    selectFrom: () => {
      const { selection, time } = this.pane;
      this.pane.select(time, selection?.[1] > time ? selection[1] : Infinity, time);
      this.pane.mark = time;
    },
    selectTo: () => {
      const { selection, time, mark } = this.pane;
      this.pane.select(mark ?? (selection?.[0] < time ? selection[0] : -Infinity), time, time);
      this.pane.mark = null;
    },
    previousLabel: () => this.stepLabel(-1),
    nextLabel: () => this.stepLabel(1),
    goTo: () => typeIn(byId("clock")),
    find: () => typeIn(byId("find")),
    findPrevious: () => this.find(-1),
    findNext: () => this.find(1),
    findAgain: (event) => this.find(event.shiftKey ? -1 : 1),
    hear: ({ target }) => this.viewer.hear(+target.value),
    swap: () => this.viewer.otherPane && this.viewer.hear(this.viewer.panes.indexOf(this.viewer.otherPane)),
    mouthOnly: () => this.viewer.set({ mouthOnly: !byId("mouth-only").hidden && !this.viewer.settings.mouthOnly }),
    save: () => {
      const name = `${this.pane.take.title.replace(/\.\w+$/, "").replaceAll("/", "-")}_${this.pane.time.toFixed(3)}s.png`;
      saveFrame(this.viewer.shownPanes, this.viewer.overlaid, name);
    },
    help: () => byId("help").togglePopover(),
    dismiss: () => {
      const open = document.querySelector(":popover-open");
      if (open) open.hidePopover();
      else if (this.viewer.settings.mouthOnly) this.viewer.set({ mouthOnly: false });
      else Object.assign(this.pane, { mark: null }).select(0, 0, this.pane.time);
    },
  };

  goTo(time) {
    this.pane.seek(time);
    this.pane.viewport.reveal(this.pane.time);
  }

  zoom(factor) {
    const { viewport, time } = this.pane;
    viewport.zoom(factor, viewport.holds(time) ? time : viewport.from + viewport.span / 2);
  }

  pan(share) {
    const { viewport } = this.pane;
    viewport.show(viewport.from + share * viewport.span);
  }

  stepLabel(step) {
    this.pane.stepLabel(step);
    this.pane.reveal();
  }

  /** A hit gives the keys back to the page, where Space plays it and Enter finds the next. */
  find(step) {
    const { viewer } = this;
    const { take, selection, time } = this.pane;
    const text = byId("find").value;
    const found = findLabel(viewer.takes, text, take, selection?.[0] ?? time, step);
    if (!found) return this.say(text.trim() && "No such label");
    this.say(`${found.number} of ${found.count}${viewer.pair ? `, in ${found.take.title}` : ""}`);
    viewer.hear(viewer.takes.indexOf(found.take));
    this.pane.selectLabel(found.label, found.tier);
    this.pane.reveal();
    byId("find").blur();
  }

  goToTyped() {
    const { start, end } = this.pane.take;
    const time = parseTime(byId("clock").value);
    const isInside = start - 0.001 <= time && time <= end + 0.001;
    this.say(isInside ? "" : `Type a time from ${start.toFixed(2)} to ${end.toFixed(2)} s`);
    if (!isInside) return;
    this.pane.select(time, time);
    this.pane.reveal();
    byId("clock").blur();
  }

  say(text) {
    byId("status").textContent = text;
  }

  onKey(event) {
    const { target, key } = event;
    if (event.metaKey || ((event.ctrlKey || event.altKey) && !"[]".includes(key))) return; // AltGr types brackets
    if (target === byId("clock") || target === byId("find")) {
      if (key === "Escape") target.blur();
      if (key === "Enter" && target === byId("clock")) this.goToTyped();
      if (key === "Enter" && target === byId("find")) this.find(event.shiftKey ? -1 : 1);
    } else {
      const action = KEYS[key] ?? KEYS[key.toLowerCase()];
      if (!action || ([" ", "Enter"].includes(key) && target.matches("button, input"))) return;
      if (key === "Enter" && target.matches("select")) return;
      event.preventDefault();
      this.actions[action](event);
    }
    this.viewer.redraw();
  }

  onClick(event) {
    const button = event.target.closest("button");
    if (!button) return;
    if (event.detail) button.blur(); // after a click with the mouse, Space should still play
    this.actions[button.dataset.action]?.(event);
    this.viewer.redraw();
  }

  onChange({ id, name, value, checked }) {
    const { viewer } = this;
    const { signals } = viewer.settings;
    if (name === "signal")
      viewer.set({ signals: checked ? [...signals, value] : signals.filter((each) => each !== value) });
    else if (id === "landmarks") viewer.set({ landmarks: checked });
    else if (id === "speed" || id === "ceiling") viewer.set({ [id]: +value });
    else if (id === "layout" || id === "timing") viewer.set({ [id]: value });
  }

  /** Whatever does not change. */
  fillIn() {
    const { takes, match } = this.viewer;
    const any = (test) => takes.some(test);
    const notes = new Set(
      takes
        .flatMap((take) => [take.note, ...take.remarks, take.palateRemark, take.mouth?.caption, sensorKey(take)])
        .filter(Boolean),
    );
    document.title = byId("title").textContent = takes.map(({ title }) => title).join(" and ");
    const [{ note }, { note: second } = { note }] = takes;
    byId("note").textContent = note.endsWith(second) ? note : `${note} ${second}`;
    byId("about").append(...[...notes].map((text) => make("p", {}, text)));
    const hearing = takes.map(({ title }, value) => make("button", { value }, `Hear ${title}`));
    for (const button of hearing) byId("heard").appendChild(button).dataset.action = "hear";
    byId("timing").options[0].text = `Timing matched by ${match.by}`;
    byId("mouth-caption").textContent = takes[0].mouth?.caption ?? "";
    const needs = {
      pair: takes.length > 1,
      match: match.knots,
      labels: any(({ tiers }) => tiers.length),
      phones: any(({ tiers }) => tiers.some((tier) => tier.holdsPhones)),
      gestures: any(({ gestures }) => gestures.length),
      mouth: takes.every(({ mouth }) => mouth),
      head: any(({ mouth }) => mouth?.outlines.length),
      noPalate: !any(({ channels }) => [...channels.keys()].some(isConstriction)),
      measured: any((take) => take.has("measured")),
      deviation: any((take) => take.has("deviation")),
    };
    for (const element of document.querySelectorAll("[data-needs]")) element.hidden = !needs[element.dataset.needs];

    const channels = new Map(takes.flatMap((take) => [...take.channels]));
    for (const [group, members] of Map.groupBy(channels.values(), (channel) => channel.group)) {
      const boxes = members.map(({ name, words, aspect }) => {
        const box = make("input", {
          type: "checkbox",
          name: "signal",
          value: name,
          autocomplete: "off",
          ariaLabel: words,
        });
        return make("label", { title: name }, box, aspect);
      });
      byId("choices").append(make("h3", {}, swatch(members[0].colour), group), make("div", {}, ...boxes));
    }
  }

  draw() {
    const { settings, player, panes, overlaid } = this.viewer;
    const set = (element, key, value) => element[key] === value || (element[key] = value);
    setText(byId("play"), player.isPlaying ? "Pause" : "Play");
    const hasConstriction = settings.signals.some(isConstriction);
    const remarks = [...panes[0].take.remarks, hasConstriction && this.pane.take.palateRemark];
    setText(byId("remarks"), remarks.filter(Boolean).join(" "));
    if (document.activeElement !== byId("clock")) set(byId("clock"), "value", inSeconds(this.pane.time));
    for (const id of ["speed", "ceiling", "layout", "timing"]) set(byId(id), "value", String(settings[id]));
    for (const button of byId("heard").children) set(button, "ariaPressed", String(panes[button.value] === this.pane));
    set(byId("loop"), "ariaPressed", String(settings.loop));
    set(byId("mouth-only"), "ariaPressed", String(settings.mouthOnly));
    set(byId("landmarks"), "checked", settings.landmarks);
    set(byId("zoom-to-selection"), "disabled", !this.pane.selection);
    for (const box of document.getElementsByName("signal")) set(box, "checked", settings.signals.includes(box.value));
    set(byId("key-other"), "hidden", !overlaid);
    setText(byId("key-other").lastChild, ` ${overlaid?.take.title}`);
  }
}

async function openPage() {
  const data = JSON.parse(byId("scene").textContent);
  const takes = await Promise.all(data.takes.map(Take.open));
  document.body.classList.remove("opening");
  const viewer = new Viewer(takes, data.match, () => controls.draw());
  const controls = new Controls(viewer);
  return viewer;
}

const opened = openPage();
opened.catch((error) => {
  document.body.classList.add("opening");
  byId("waiting").textContent = `This browser cannot open the page (${error.message}). Try a newer one.`;
});
