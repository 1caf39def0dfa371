// What a mouse, a wheel and fingers do on a pane's plots and on its overview.

const [MOUSE_PIXELS, FINGER_PIXELS] = [3, 8]; // a shorter movement is a click
const EDGE_PIXELS = 4; // from which a selection's edge is grabbed

function placeIn(element, { clientX, clientY }) {
  const { left, top } = element.getBoundingClientRect();
  return { x: clientX - left, y: clientY - top };
}

/** Turning zooms about the pointer, and sideways movement pans. Neither changes which recording is heard. */
function onWheel(event, pane, axis) {
  const { viewport } = pane;
  event.preventDefault();
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
  const [across, down] = [event.deltaX * unit, event.deltaY * unit];
  if (event.shiftKey || Math.abs(across) > Math.abs(down)) {
    viewport.show(viewport.from + ((across || down) * viewport.span) / axis.width);
  } else {
    const about = clamp(axis.time(placeIn(event.currentTarget, event).x), viewport.from, viewport.to);
    const isPinch = event.ctrlKey && Math.abs(down) < 50; // as a touchpad reports it
    viewport.zoom(2 ** (-down / (isPinch ? 60 : 240)), about);
  }
}

class PlotsPointer {
  static holdMs = 450; // after which a finger selects rather than pans
  pressed = new Map(); // by pointer: where it is, and the time at which it went down

  constructor(pane) {
    Object.assign(this, { pane, plots: pane.plots, viewport: pane.viewport });
    const { element } = pane.plots;
    const on = (type, handle) =>
      element.addEventListener(type, (event) => {
        handle(event, placeIn(element, event));
        pane.onChange();
      });
    on("pointerdown", (event, place) => this.press(event, place));
    on("pointermove", (event, place) => this.move(event, place));
    on("pointerup", (event) => this.release(event));
    on("pointercancel", (event) => this.pressed.delete(event.pointerId)); // the page scrolls instead
    on("pointerleave", () => (pane.hover = null));
    on("wheel", (event) => onWheel(event, pane, this.plots.axis));
    on("dblclick", () => pane.onPlay());
    on("contextmenu", (event) => this.pressed.size && event.preventDefault());
  }

  timeAt(x) {
    return clamp(this.plots.axis.time(x), this.viewport.from, this.viewport.to);
  }

  /** The far edge of the selection, if the near one is at this x. */
  farEdge(x) {
    const edges = this.pane.selection ?? [];
    const near = edges.findIndex((time) => Math.abs(this.plots.axis.x(time) - x) <= EDGE_PIXELS);
    return near < 0 ? undefined : edges[1 - near];
  }

  press(event, { x, y }) {
    if (event.button) return;
    this.plots.element.setPointerCapture(event.pointerId);
    this.pressed.set(event.pointerId, { x, time: this.timeAt(x) });
    const { row } = this.plots.rowAt(y);
    const anchor = event.shiftKey ? this.pane.time : (this.farEdge(x) ?? this.timeAt(x));
    this.drag = { x, y, row, anchor, since: event.timeStamp, does: "" };
    if (this.pressed.size > 1) this.drag.does = "pan";
    else if (event.shiftKey) this.selectUpTo(x);
  }

  selectUpTo(x) {
    this.pane.onUse();
    this.pane.mark = null;
    this.pane.select(this.drag.anchor, this.timeAt(x), this.timeAt(x));
  }

  move(event, { x, y }) {
    const { pane, drag } = this;
    const pointer = this.pressed.get(event.pointerId);
    pane.hover = event.pointerType === "touch" || pointer ? null : { x, y };
    this.plots.element.classList.toggle("at-edge", this.farEdge(x) !== undefined);
    if (!pointer) return;
    pointer.x = x;
    drag.does ||= this.purpose(event, x - drag.x, y - drag.y);
    if (drag.does === "scrub" || drag.does === "select") {
      pane.onPause();
      pane.onUse();
    }
    if (drag.does === "pan") this.followFingers();
    if (drag.does === "scrub") pane.seek(this.timeAt(x));
    if (drag.does === "select") this.selectUpTo(x);
  }

  /** What a drag that has come so far is for; nothing while it may still be a click. */
  purpose({ pointerType, timeStamp }, across, down) {
    const isFinger = pointerType === "touch";
    if (isFinger && Math.abs(down) > Math.max(Math.abs(across), FINGER_PIXELS)) return "scroll";
    if (Math.abs(across) < (isFinger ? FINGER_PIXELS : MOUSE_PIXELS)) return "";
    if (this.drag.row instanceof RulerRow) return "scrub";
    return isFinger && timeStamp - this.drag.since < PlotsPointer.holdMs ? "pan" : "select";
  }

  /** Keep under each finger the time at which it went down: one pans, and two zoom. */
  followFingers() {
    const { left, width } = this.plots.axis;
    const [one, two] = this.pressed.values();
    const pinched = two && Math.abs((width * (two.time - one.time)) / (two.x - one.x));
    const span = this.viewport.allowed(pinched || this.viewport.span);
    const middle = (key) => (one[key] + (two ?? one)[key]) / 2;
    this.viewport.show(middle("time") - ((middle("x") - left) * span) / width, span);
  }

  release(event) {
    const { pane, drag } = this;
    if (!this.pressed.delete(event.pointerId) || drag.does || event.shiftKey) return;
    pane.onUse();
    const time = this.timeAt(drag.x);
    const label = drag.row.labelAt?.(time, this.plots.axis);
    if (label) pane.selectLabel(label, drag.row.tier);
    else pane.select(time, time);
  }
}

/** Dragging the frame moves it, and a press beside it brings it there. With no plots in sight, it scrubs. */
function listenToOverview(pane) {
  const { overview, viewport } = pane;
  const { element } = overview;
  const timeOf = (event) => overview.axis.time(placeIn(element, event).x);
  let grip = 0;
  element.onpointerdown = (event) => {
    element.setPointerCapture(event.pointerId);
    grip = viewport.holds(timeOf(event)) ? timeOf(event) - viewport.from : viewport.span / 2;
    if (event.pointerType !== "touch") element.onpointermove(event);
  };
  element.onpointermove = element.onpointerup = (event) => {
    if (!element.hasPointerCapture(event.pointerId)) return;
    if (pane.plots.element.clientWidth) viewport.show(timeOf(event) - grip);
    else {
      pane.onUse();
      pane.select(timeOf(event), timeOf(event));
    }
    pane.onChange();
  };
  element.addEventListener("wheel", (event) => {
    onWheel(event, pane, overview.axis);
    pane.onChange();
  });
}
