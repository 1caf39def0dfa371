// A wide-band spectrogram of the visible stretch, computed anew so that it is sharp at any zoom.

const FFT_SIZE = 256;
const RANGE_DB = 50;
const BLACK_SHARE = 0.001; // of the picture, so that one click does not turn the rest pale
const QUIETEST_TOP_DB = -20; // so that a silent stretch stays pale
const MOST_WINDOWS = 3; // averaged in a column that spans much time

/** 10 ms of a Gaussian: short enough to show each pulse of the voice. */
const TAPER = Float64Array.from({ length: 160 }, (_, index) => Math.exp(-6 * ((index - 79.5) / 80) ** 2));

const COSINES = Float64Array.from({ length: FFT_SIZE / 2 }, (_, k) => Math.cos((2 * Math.PI * k) / FFT_SIZE));
const SINES = Float64Array.from({ length: FFT_SIZE / 2 }, (_, k) => -Math.sin((2 * Math.PI * k) / FFT_SIZE));
const BIT_REVERSED = Uint8Array.from({ length: FFT_SIZE }, (_, index) =>
  parseInt([...index.toString(2).padStart(Math.log2(FFT_SIZE), "0")].reverse().join(""), 2),
);

/** In place, of values that lie in bit-reversed order. */
function fourierTransform(real, imaginary) {
  for (let half = 1; half < FFT_SIZE; half *= 2) {
    const stride = FFT_SIZE / (2 * half);
    for (let k = 0; k < half; k++) {
      const cosine = COSINES[k * stride];
      const sine = SINES[k * stride];
      for (let a = k, b = k + half; a < FFT_SIZE; a += 2 * half, b += 2 * half) {
        const turnedReal = cosine * real[b] - sine * imaginary[b];
        const turnedImaginary = cosine * imaginary[b] + sine * real[b];
        real[b] = real[a] - turnedReal;
        imaginary[b] = imaginary[a] - turnedImaginary;
        real[a] += turnedReal;
        imaginary[a] += turnedImaginary;
      }
    }
  }
}

/** dB for each of so many columns between two samples, and for each of the lowest bins; column after column. */
function spectralLevels(samples, first, last, columns, bins) {
  const [real, imaginary] = [new Float64Array(FFT_SIZE), new Float64Array(FFT_SIZE)];
  const power = new Float32Array(columns * bins);
  const windows = clamp(Math.round((last - first) / columns / (TAPER.length / 4)), 1, MOST_WINDOWS);
  const hop = (last - first) / (columns * windows);
  for (let count = 0; count < columns * windows; count++) {
    const from = Math.round(first + (count + 0.5) * hop - TAPER.length / 2);
    real.fill(0);
    imaginary.fill(0);
    for (let index = Math.max(0, 1 - from); index < Math.min(TAPER.length, samples.length - from); index++) {
      real[BIT_REVERSED[index]] = TAPER[index] * (samples[from + index] - 0.97 * samples[from + index - 1]);
    }
    fourierTransform(real, imaginary);
    const place = Math.floor(count / windows) * bins;
    for (let bin = 0; bin < bins; bin++) power[place + bin] += real[bin] * real[bin] + imaginary[bin] * imaginary[bin];
  }
  return power.map((sum) => 10 * Math.log10(sum / windows + 1e-20));
}

/** Dark where loud, from 0 Hz at the bottom to `ceiling` Hz at the top. */
function drawSpectrogram(context, { left, top, width, height }, samples, first, last, ceiling) {
  const columns = Math.ceil(clamp((last - first) / 4, 1, width));
  const bins = Math.round((ceiling * FFT_SIZE) / SAMPLE_RATE) + 1;
  const levels = spectralLevels(samples, first, last, columns, bins);
  const some = levels.filter((_, place) => place % 7 === 0).sort();
  const black = Math.max(some[Math.floor(some.length * (1 - BLACK_SHARE))], QUIETEST_TOP_DB);
  const image = new ImageData(columns, bins);
  levels.forEach((level, place) => {
    const pixel = (bins - 1 - (place % bins)) * columns + Math.floor(place / bins);
    image.data[4 * pixel + 3] = 255 * clamp(1 - (black - level) / RANGE_DB, 0, 1) ** 1.4;
  });
  const sheet = new OffscreenCanvas(columns, bins);
  sheet.getContext("2d").putImageData(image, 0, 0);
  context.drawImage(sheet, 0, 0.5, columns, bins - 1, left, top, width, height); // from one bin's middle to another's
}
