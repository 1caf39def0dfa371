// Saving what is on the screen as a PNG file.

const MOUTH_ALONE = { width: 1200, height: 1000 };
const CAPTION_HEIGHT = 72;

/** The mouth drawn anew, since the one on the screen may be small. */
function mouthPicture(pane, overlaid, width, height) {
  const canvas = make("canvas", { className: "off-screen" });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  document.body.append(canvas);
  pane.drawMouth(new Tract(canvas, pane.take.mouth, pane.take.value), overlaid);
  canvas.remove();
  return { canvas, width, height };
}

/** A pane's mouth and plots side by side, under its name, time and labels. */
function panePicture(pane, overlaid) {
  const { take, plots, time } = pane;
  const { clientWidth: width, clientHeight: height } = plots.canvas;
  const mouth = width ? { width: height, height } : MOUTH_ALONE;
  const parts = take.mouth ? [mouthPicture(pane, overlaid, mouth.width, mouth.height)] : [];
  if (width) parts.push({ canvas: plots.canvas, width, height });
  const whole = { width: parts.reduce((sum, part) => sum + part.width, 0), height: parts[0].height + CAPTION_HEIGHT };
  const canvas = make("canvas");
  const context = freshContext(canvas, whole.width, whole.height);
  drawInRow(context, parts, CAPTION_HEIGHT);
  if (width && pane.viewport.holds(time)) {
    rectangle(context, whole.width - width + plots.axis.x(time) - 0.75, CAPTION_HEIGHT, 1.5, height - 20, CURSOR);
  }
  const labels = pane.readout.labels.map(({ element }) => element.textContent);
  const heading = [take.title, inSeconds(time), ...labels, overlaid && `purple: ${overlaid.take.title}`];
  write(context, fitted(context, take.note, whole.width - 24), 12, 42, "left");
  write(context, fitted(context, byId("remarks").textContent, whole.width - 24), 12, 58, "left");
  context.font = font(18, 600);
  write(context, fitted(context, heading.filter(Boolean).join("  ·  "), whole.width - 24), 12, 20, "left", INK);
  return { canvas, ...whole };
}

function drawInRow(context, pictures, top) {
  let left = 0;
  for (const { canvas, width, height } of pictures) {
    context.drawImage(canvas, left, top, width, height);
    left += width;
  }
}

function saveFrame(panes, overlaid, name) {
  const pictures = panes.map((pane) => panePicture(pane, overlaid));
  const width = pictures.reduce((sum, picture) => sum + picture.width, 0);
  const canvas = make("canvas");
  drawInRow(freshContext(canvas, width, Math.max(...pictures.map(({ height }) => height))), pictures, 0);
  make("a", { href: canvas.toDataURL("image/png"), download: name }).click();
}
