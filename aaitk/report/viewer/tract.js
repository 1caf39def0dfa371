// The midsagittal view. Its geometry comes from midsagittal.py: an outline is offsets plus weights times a pose.

class Tract {
  /** `value(channel, kind, frame)` gives mm or NaN; `kind` is "predicted", "measured" or "deviation". */
  constructor(canvas, mouth, value) {
    Object.assign(this, { canvas, mouth, value });
    this.setMoves(mouth.moves ?? "");
  }

  setMoves(packed) {
    const text = atob(packed);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    this.moves = new DataView(bytes.buffer);
  }

  /** Each handle's [x, y] in mm; at rest for frame -1. */
  pose(frame) {
    const { rest, moveUnit } = this.mouth;
    const move = (handle, axis) => this.moves.getInt16(4 * (frame * rest.length + handle) + 2 * axis, true);
    return frame < 0 ? rest : rest.map((at, handle) => at.map((mm, axis) => mm + moveUnit * move(handle, axis)));
  }

  /** Each outline's points by its name, in mm. */
  shapes(frame) {
    const pose = this.pose(frame);
    return Object.fromEntries(this.mouth.outlines.map((outline) => [outline.name, Tract.points(outline, pose)]));
  }

  static points({ offsets, weights }, pose) {
    return offsets.map(([x, y], point) => {
      weights[point].forEach((weight, handle) => {
        x += weight * pose[handle][0];
        y += weight * pose[handle][1];
      });
      return [x, y];
    });
  }

  position(sensor, kind, frame) {
    return ["x", "y"].map((axis) => (frame < 0 ? NaN : this.value(`${sensor}_${axis}`, kind, frame)));
  }

  /** Whether a part has lost all the sensors that move it. */
  isIdle(part, frame) {
    const isLost = (name) => !this.position(name, "predicted", frame).every(Number.isFinite);
    return this.mouth.partSensors[part]?.every(isLost) ?? false;
  }

  /** `overlay` is `{other, frame}`: a second Tract in the same mouth, which is drawn in dashes. */
  draw(frame, overlay) {
    const pen = new TractPen(this.canvas, this.mouth);
    const pose = this.pose(frame);
    const { otherColour, idle, outlines, sensors } = this.mouth;
    const second = overlay?.other && overlay.frame >= 0 ? overlay : null;
    const theirs = second?.other.shapes(second.frame) ?? {};
    const dashed = (name) => {
      if (theirs[name] && !second.other.isIdle(name, second.frame)) pen.line(theirs[name], otherColour, 1.8, [4, 2.5]);
    };

    for (const outline of outlines) {
      const [fill, edge] = this.isIdle(outline.name, frame) ? idle : [outline.fill, outline.edge];
      pen.shape(Tract.points(outline, pose), fill, edge);
      if (outline.name === "tongue") dashed("tongue");
    }
    ["upper lip", "lower lip"].forEach(dashed);
    for (const { name } of second?.other.mouth.sensors ?? []) {
      pen.square(second.other.position(name, "predicted", second.frame), otherColour);
    }
    for (const sensor of sensors) this.drawSensor(pen, sensor, frame);
    for (const { name, label, colour } of sensors) pen.name(name, label, colour);
    pen.finish();
  }

  drawSensor(pen, { name, colour, label }, frame) {
    if (frame >= 0 && this.value(`${name}_rebuilt`, "predicted", frame) > 0) colour = this.mouth.rebuiltColour;
    const centre = this.position(name, "predicted", frame);
    const measured = this.position(name, "measured", frame);
    const trail = Array.from({ length: this.mouth.trailFrames }, (_, ago) => this.position(name, "predicted", frame - ago));
    pen.ellipse(centre, this.position(name, "deviation", frame), `${colour}44`);
    pen.line([centre, label], "#24292f55", 0.6);
    pen.line(trail, `${colour}99`, 2);
    pen.line([centre, measured], "#5c6670", 0.8);
    pen.dot(centre, 4.5, colour, "#fff");
    pen.dot(measured, 4, null, "#24292f");
  }
}

/** Draws in mm on a canvas of any size. Widths are in pixels of a picture 440 px wide, and grow with it. */
class TractPen {
  constructor(canvas, { view, letter }) {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
    if (width && (canvas.width !== width || canvas.height !== height)) Object.assign(canvas, { width, height });
    const [left, bottom, right, top] = view;
    this.context = canvas.getContext("2d");
    this.scale = Math.min(canvas.width / (right - left), canvas.height / (top - bottom));
    const size = [this.scale * (right - left), this.scale * (top - bottom)];
    this.box = [(canvas.width - size[0]) / 2, (canvas.height - size[1]) / 2, ...size];
    this.pixel = ([x, y]) => [this.box[0] + this.scale * (x - left), this.box[1] + this.scale * (top - y)];
    this.unit = Math.max(size[0] / 440, 0.6 * devicePixelRatio);
    Object.assign(this, { view, letter: Math.max(letter * this.scale, 10.5 * devicePixelRatio), named: [] });

    this.context.fillStyle = "#fff";
    this.context.fillRect(0, 0, canvas.width, canvas.height);
    this.context.save();
    this.context.beginPath();
    this.context.rect(...this.box);
    this.context.clip();
    Object.assign(this.context, { lineJoin: "round", textAlign: "center", textBaseline: "middle" });
  }

  /** It breaks at gaps. */
  trace(points) {
    this.context.beginPath();
    let joined = false;
    for (const point of points) {
      const [x, y] = this.pixel(point);
      if (Number.isFinite(x + y)) this.context[joined ? "lineTo" : "moveTo"](x, y);
      joined = Number.isFinite(x + y);
    }
  }

  paint(fillStyle, strokeStyle, width = 1.25) {
    if (fillStyle) Object.assign(this.context, { fillStyle }).fill();
    if (!strokeStyle || strokeStyle === "none") return;
    Object.assign(this.context, { strokeStyle, lineWidth: width * this.unit }).stroke();
  }

  shape(points, fill, edge) {
    this.trace(points);
    this.context.closePath();
    this.paint(fill, edge);
  }

  line(points, colour, width, dashes = []) {
    this.trace(points);
    this.context.setLineDash(dashes.map((length) => length * this.unit));
    this.paint(null, colour, width);
    this.context.setLineDash([]);
  }

  // A canvas draws nothing at NaN, so a sensor in a gap needs no check.
  ellipse(centre, radii, fill, edge) {
    this.context.beginPath();
    this.context.ellipse(...this.pixel(centre), ...radii.map((mm) => Math.abs(mm) * this.scale), 0, 0, 2 * Math.PI);
    this.paint(fill, edge);
  }

  dot(centre, radius, fill, edge) {
    this.ellipse(centre, Array(2).fill((radius * this.unit) / this.scale), fill, edge);
  }

  square(centre, edge) {
    this.context.beginPath();
    this.context.rect(...this.pixel(centre).map((at) => at - 3.5 * this.unit), 7 * this.unit, 7 * this.unit);
    this.paint("#fff", edge, 1.6);
  }

  /** In a small picture the names are too large for their places, so one that would cover another is left out. */
  name(text, place, colour) {
    const [x, y] = this.pixel(place);
    this.context.font = `600 ${0.85 * this.letter}px system-ui, sans-serif`;
    const width = this.context.measureText(text).width + 0.4 * this.letter;
    const covers = (other) => Math.abs(other.x - x) < (other.width + width) / 2 && Math.abs(other.y - y) < this.letter;
    if (this.named.some(covers)) return;
    this.named.push({ x, y, width });
    this.context.beginPath();
    this.context.roundRect(x - width / 2, y - 0.55 * this.letter, width, 1.1 * this.letter, 0.25 * this.letter);
    this.paint("#fff", colour, 1);
    this.context.fillStyle = "#24292f";
    this.context.fillText(text, x, y + 0.05 * this.letter);
  }

  /** A scale bar, and the picture's edge. */
  finish() {
    const [x, y] = [this.view[2] - 0.6 * (this.letter / this.scale), this.view[1] + 0.7 * (this.letter / this.scale)];
    this.line([[x - 10, y], [x, y]], "#5c6670", 1.6);
    const [right, above] = this.pixel([x, y]);
    Object.assign(this.context, { font: `${0.8 * this.letter}px system-ui, sans-serif`, textAlign: "right", fillStyle: "#5c6670" });
    this.context.fillText("10 mm", right, above - 0.65 * this.letter);
    this.context.beginPath();
    this.context.rect(...this.box);
    this.paint(null, "#d8dde2", 2);
    this.context.restore();
  }
}
