// The live page: sends the microphone's audio to `aaitk stream`, and draws the frames that come back.
"use strict";

const CHUNK_S = 0.02;
const PATIENCE_S = 3; // before the page says that there is no answer, or no sound
const SILENT_DB = -70; // below any working microphone's own noise
// What these do for telephone calls changes the speech that the model hears.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const TROUBLES = {
  NotAllowedError: "The browser may not use the microphone. Allow it beside the address, and press Start.",
  NotFoundError: "There is no microphone. Plug one in, and press Start.",
  NotReadableError: "The microphone cannot be opened. Close any program that uses it, and press Start.",
};

const element = (id) => document.getElementById(id);
let about, tract, listener;
let latest = { frames: 0 };

async function ask(name, options) {
  const hung = () => say("aaitk stream does not answer. Look at its window; if it is stuck, run it again.");
  const timer = setTimeout(hung, 1000 * PATIENCE_S);
  const response = await fetch(name, options).catch(() => null);
  clearTimeout(timer);
  if (!response) throw new Error("aaitk stream has ended. Run it again, and open the new address");
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function draw() {
  tract.draw(latest.frames - 1);
}

function say(text) {
  if (element("status").textContent !== text) element("status").textContent = text;
}

/** The microphone, from Start to Stop. One request is under way at a time, and takes all that is waiting. */
class Listener {
  waiting = [];
  count = 0;
  heardAt = 0; // when there last was any sound, in the context's seconds

  async open() {
    this.context = new AudioContext();
    ({ number: this.number } = await ask(`start/${this.context.sampleRate}`, { method: "POST" }));
    this.media = await navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED });
    this.media.getTracks()[0].onended = () => stop("The microphone was disconnected.");
    await this.context.audioWorklet.addModule("microphone.js").catch(async (error) => {
      await ask("mouth.json"); // which tells if the command has ended
      throw error;
    });
    const mono = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
    this.node = new AudioWorkletNode(this.context, "microphone", mono);
    this.node.port.onmessage = ({ data }) => this.take(data);
    this.source = this.context.createMediaStreamSource(this.media);
    this.source.connect(this.node);
    say("Waiting for sound. If none comes, check that the computer has a loudspeaker or headphones too.");
  }

  take(samples) {
    this.waiting.push(samples);
    this.count += samples.length;
    while (this.count > about.mostSamples) this.count -= this.waiting.shift().length; // a busy computer skips ahead
    if (!this.isSending && this.count >= CHUNK_S * this.context.sampleRate) {
      this.send().catch((error) => listener === this && stop(trouble(error)));
    }
  }

  async send() {
    const body = new Float32Array(this.count);
    this.waiting.reduce((at, samples) => (body.set(samples, at), at + samples.length), 0);
    Object.assign(this, { waiting: [], count: 0, isSending: true });
    const answer = await ask(`hear/${this.number}`, { method: "POST", body });
    this.isSending = false;
    if (listener !== this) return;
    const level = 20 * Math.log10(body.reduce((most, sample) => Math.max(most, Math.abs(sample)), 1e-6));
    if (level > SILENT_DB) this.heardAt = this.context.currentTime;
    if (!answer.frames) return;
    element("level").value = Math.max(level, element("level").value - 1.5);
    if (this.context.currentTime - this.heardAt > PATIENCE_S)
      say("The microphone gives only silence. Check that it is not muted, and that the browser uses the right one.");
    else say(`Listening.${answer.narrowBand ? " This microphone has a narrow band, which lowers the accuracy." : ""}`);
    latest = answer;
    tract.setMoves(answer.moves);
    cancelAnimationFrame(this.drawing);
    this.drawing = requestAnimationFrame(draw);
  }

  close() {
    if (this.node) this.node.port.onmessage = null;
    this.media?.getTracks().forEach((track) => track.stop());
    this.context?.close();
    if (this.number) navigator.sendBeacon(`stop/${this.number}`);
  }
}

const trouble = (error) => TROUBLES[error.name] ?? `Stopped: ${error.message}.`;

async function start() {
  element("listen").disabled = true;
  say("Opening the microphone.");
  listener = new Listener();
  await listener.open().then(
    () => (element("listen").textContent = "Stop"),
    (error) => stop(trouble(error)),
  );
  element("listen").disabled = false;
  element("listen").focus();
}

function stop(why) {
  listener?.close();
  listener = null;
  element("listen").textContent = "Start";
  element("level").value = element("level").min;
  say(why);
}

function valueOf(channel, kind, frame) {
  return (kind === "deviation" ? latest.deviation?.[channel] : latest[kind]?.[channel]?.[frame]) ?? NaN;
}

ask("mouth.json").then(
  (description) => {
    about = description;
    tract = new Tract(element("tract"), about.mouth, valueOf);
    const names = Object.entries(about.names).map(([sensor, name]) => `${sensor}: ${name}`);
    element("names").textContent = names.join(" · ");
    element("note").textContent = `${about.note} ${about.mouth.caption}`;
    new ResizeObserver(draw).observe(element("tract"));
    element("listen").onclick = () => (listener ? stop("Stopped. The microphone is off.") : start());
    element("listen").disabled = false;
    element("listen").focus();
    onpagehide = () => stop("Stopped. The microphone is off.");
  },
  (error) => say(trouble(error)),
);
