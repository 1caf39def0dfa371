// Saving what is on the screen as a PNG file, with a key to every mark in it.

const MOUTH_ALONE = { width: 1200, height: 1000 };
const LEAST_WIDTH = 640; // of a picture with plots, so that a phone's has room for its key

/** The mouth drawn anew, since the one on the screen may be small. */
function mouthPicture(pane, overlaid, { width, height }) {
  const canvas = make("canvas", { className: "off-screen" });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  document.body.append(canvas);
  pane.drawMouth(new Tract(canvas, pane.take.mouth, pane.take.value), overlaid);
  canvas.remove();
  return { canvas, width, height };
}

function plotsPicture({ plots, time, selection, viewport }) {
  const { clientWidth: width, clientHeight: height } = plots.canvas;
  const canvas = make("canvas");
  const context = freshContext(canvas, width, height);
  context.drawImage(plots.canvas, 0, 0, width, height);
  const rows = plots.layout().at(-1).box.top;
  const [left, right] = (selection ?? []).map((edge) => plots.axis.x(clamp(edge, viewport.from, viewport.to)));
  if (selection) rectangle(context, left, 0, right - left, rows, SELECTED);
  if (viewport.holds(time)) rectangle(context, plots.axis.x(time) - 0.75, 0, 1.5, rows, CURSOR);
  return { canvas, width, height };
}

/** Paragraphs of [text, colour] pieces, broken into lines of a width. A piece is split only if it must be. */
function textPicture(paragraphs, width, size, weight) {
  const canvas = make("canvas");
  const measure = Object.assign(canvas.getContext("2d"), { font: font(size, weight) });
  const widthOf = (text) => measure.measureText(text).width;
  const split = (text, at) => (widthOf(text) < width - 2 * size ? [text] : text.split(at));
  const placed = [];
  let y = 0;
  for (const pieces of paragraphs) {
    let x = Infinity;
    for (const [text, colour] of pieces) {
      for (const part of split(text, /(?<= )/).flatMap((word) => split(word, /(?:)/u))) {
        if (x + widthOf(part.trimEnd()) > width - size) [x, y] = [size, y + 1.4 * size];
        placed.push([part, x, y, "left", colour]);
        x += widthOf(part);
      }
    }
  }
  const height = Math.ceil(y + size);
  const context = Object.assign(freshContext(canvas, width, height), { font: font(size, weight) });
  for (const each of placed) write(context, ...each);
  return { canvas, width, height };
}

/** Side by side, or one below another. */
function joined(pictures, along) {
  const sizes = (key) => pictures.map((picture) => picture[key]);
  const size = (key) => (key === along ? sizes(key).reduce((sum, each) => sum + each) : Math.max(...sizes(key)));
  const whole = { canvas: make("canvas"), width: size("width"), height: size("height") };
  const context = freshContext(whole.canvas, whole.width, whole.height);
  for (const { canvas, width, height } of pictures) {
    context.drawImage(canvas, 0, 0, width, height);
    context.translate(along === "width" ? width : 0, along === "height" ? height : 0);
  }
  return whole;
}

/** A pane's mouth and plots, under its name, time and labels. */
function panePicture(pane, overlaid) {
  const { take, time } = pane;
  const plots = pane.plots.canvas.clientWidth ? plotsPicture(pane) : null;
  const room = plots ? { width: plots.height, height: plots.height } : MOUTH_ALONE;
  const body = joined([take.mouth && mouthPicture(pane, overlaid, room), plots].filter(Boolean), "width");
  const labels = pane.readout.labels.map(({ element }) => element.textContent);
  const heading = [take.title, inSeconds(time), ...labels, pane.part("ended").textContent].filter(Boolean).join("  ·  ");
  return joined([textPicture([[[heading, INK]]], Math.max(body.width, LEAST_WIDTH), 18 * zoom(), 600), body], "height");
}

/** The page's own keys, but for those of what is not in the picture, and its notes. */
function explanation(panes) {
  const hasPlots = panes[0].plots.canvas.clientWidth > 0;
  const keys = [...document.querySelectorAll(hasPlots ? ".key" : ".key:not(.for-plots)")].filter((key) => !key.hidden);
  const entries = keys.map(({ firstChild: mark, lastChild: words }) => [
    [`${mark.textContent} `, getComputedStyle(mark).color],
    [words.textContent.trim(), INK],
  ]);
  const sentences = panes.flatMap(({ take }) => [sensorKey(take), take.mouth?.caption]);
  sentences.push(byId("note").textContent, byId("remarks").textContent);
  return { entries, sentences: [...new Set(sentences)].filter(Boolean).map((text) => [[text, FAINT]]) };
}

function saveFrame(panes, overlaid, name) {
  const pictures = panes.map((pane) => panePicture(pane, overlaid));
  const body = joined(pictures, "width");
  const { entries, sentences } = explanation(panes);
  const size = 13 * zoom();
  const columns = Math.max(1, Math.floor(body.width / (28 * size)));
  const count = Math.ceil(entries.length / columns);
  const key = Array.from({ length: columns }, (_, column) =>
    textPicture(entries.slice(column * count, (column + 1) * count), Math.floor(body.width / columns), size),
  );
  const { canvas } = joined([body, joined(key, "width"), textPicture(sentences, body.width, size)], "height");
  make("a", { href: canvas.toDataURL("image/png"), download: name }).click();
}
