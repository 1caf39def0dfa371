// Playing a stretch. The browser is given that stretch alone, so it stops on the very sample, and keeps the pitch when slowed.

const REST_SAMPLES = 0.2 * SAMPLE_RATE; // of silence after a stretch, which parts the turns of a loop
const MOST_GUESSED_S = 0.1; // browsers tell their place in the sound only now and then

function wavFile(samples) {
  const bytes = 2 * (samples.length + REST_SAMPLES);
  const format = [16, 0x10001, SAMPLE_RATE, 2 * SAMPLE_RATE, 0x100002]; // one channel of 16-bit integers
  const integers = new Int16Array(bytes / 2);
  for (let index = 0; index < samples.length; index++) integers[index] = 32767 * samples[index];
  const parts = [
    "RIFF",
    Uint32Array.of(36 + bytes),
    "WAVEfmt ",
    Uint32Array.from(format),
    "data",
    Uint32Array.of(bytes),
  ];
  return new Blob([...parts, integers], { type: "audio/wav" });
}

class Player {
  constructor(audio) {
    this.audio = audio;
  }

  get isPlaying() {
    return !this.audio.paused;
  }

  set speed(rate) {
    this.audio.defaultPlaybackRate = this.audio.playbackRate = rate;
  }

  play(take, [from, to], time) {
    const { audio } = this;
    if (take !== this.take || from !== this.from || to !== this.to) {
      Object.assign(this, { take, from, to });
      URL.revokeObjectURL(audio.src);
      audio.src = URL.createObjectURL(wavFile(take.samples.subarray(take.sampleAt(from), take.sampleAt(to))));
    }
    audio.currentTime = time - from;
    this.told = { seconds: audio.currentTime, at: Infinity };
    audio.play().catch((error) => {
      if (error.name !== "AbortError") throw error; // which only says that a pause came first
    });
  }

  pause() {
    this.audio.pause();
  }

  /** The time that is being heard. */
  get time() {
    const { currentTime, playbackRate } = this.audio;
    if (currentTime !== this.told.seconds) this.told = { seconds: currentTime, at: performance.now() };
    const since = clamp((performance.now() - this.told.at) / 1000, 0, MOST_GUESSED_S);
    return Math.min(this.from + currentTime + since * playbackRate, this.to);
  }
}
