// Two recordings, and which moment of one belongs to which of the other.

const INSTANT_S = 1e-6;

class Pair {
  /** `knots` has a list of matching times for each take, from its start to its end. Without it, they run as spoken. */
  constructor(takes, knots) {
    Object.assign(this, { takes, knots, overlays: new Map() });
  }

  other(take) {
    return this.takes.find((each) => each !== take);
  }

  /** The other recording's time, which as spoken may lie past its end. */
  counterpart(take, time) {
    if (!this.knots) return time - take.start + this.other(take).start;
    const [own, theirs] = take === this.takes[0] ? this.knots : this.knots.toReversed();
    return interpolate(own, theirs, clamp(time, take.start, take.end));
  }

  /** A pause that only the other recording has, just before the stretch or just after it, is no part of it. */
  stretch(take, [from, to]) {
    const start = this.counterpart(take, from + INSTANT_S);
    return [start, Math.max(start, this.counterpart(take, to - INSTANT_S))].map((time) => +time.toFixed(5));
  }

  /** The other recording's channel at each of this one's frames. */
  overlay(take, name) {
    const other = this.other(take);
    const values = other.channels.get(name)?.predicted;
    const key = `${this.takes.indexOf(take)} ${name}`;
    if (values && !this.overlays.has(key)) {
      const matched = take.times.map((time) => interpolate(other.times, values, this.counterpart(take, time)));
      this.overlays.set(key, matched);
    }
    return this.overlays.get(key);
  }

  /** Hands on only what has changed since the two panes last agreed, so that swapping twice changes nothing. */
  handOn(leader, follower) {
    const { take, viewport, selection, state, agreed } = leader;
    const changed = Object.keys(state).filter((key) => state[key] !== agreed[key]);
    for (const key of changed) {
      if (key === "time") follower.time = this.counterpart(take, leader.time);
      if (key === "selection") follower.selection = selection && this.stretch(take, selection);
      if (key === "view") {
        const [from, to] = [viewport.from, viewport.to].map((time) => this.counterpart(take, time));
        follower.viewport.show(from, to - from);
      }
      for (const pane of [leader, follower]) pane.agreed[key] = pane.state[key];
    }
  }
}
