// Runs on the audio thread, and hands the microphone's samples to the page.

registerProcessor(
  "microphone",
  class extends AudioWorkletProcessor {
    process([[samples]]) {
      this.port.postMessage(samples?.slice() ?? new Float32Array(128)); // Firefox gives no channel for a muted one
      return true;
    }
  },
);
