// The stretch of a recording that the plots show. It moves only when told to.

const LEAST_SPAN_S = 0.05;

class Viewport {
  constructor({ start, end }, span) {
    Object.assign(this, { start, end });
    this.show(start, span);
  }

  get to() {
    return this.from + this.span;
  }

  holds(time) {
    return this.from <= time && time <= this.to;
  }

  show(from, span = this.span) {
    this.span = this.allowed(span);
    this.from = clamp(from, this.start, this.end - this.span);
  }

  allowed(span) {
    return Math.min(Math.max(span, LEAST_SPAN_S), this.end - this.start);
  }

  centre(time, span = this.span) {
    this.show(time - this.allowed(span) / 2, span);
  }

  /** Magnify, while one time stays in its place. */
  zoom(factor, about) {
    const span = this.allowed(this.span / factor);
    this.show(about - ((about - this.from) * span) / this.span, span);
  }

  reveal(from, to = from) {
    if (!this.holds(from) || !this.holds(to)) this.centre((from + to) / 2, Math.max(this.span, 1.2 * (to - from)));
  }
}
