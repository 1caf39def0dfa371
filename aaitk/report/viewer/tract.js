// The midsagittal view.

const TRAIL_S = 0.12;

function sensorChannels(scene, sensor) {
  return ["x", "y"].map((axis) => scene.channels.find(({ name }) => name === `${sensor}_${axis}`));
}

/** A sensor's [x, y] in mm; `kind` is "predicted", "measured" or "deviation". */
function position(scene, sensor, kind, frame) {
  return sensorChannels(scene, sensor).map((channel) => valueAt(channel[kind], frame));
}

function outlinePoints(scene, { sensors, offsets, weights }, frame) {
  const positions = sensors.map((sensor) => position(scene, sensor, "predicted", frame));
  return offsets.map((offset, point) =>
    offset.map((mm, axis) => positions.reduce((sum, at, sensor) => sum + weights[point][sensor] * at[axis], mm)),
  );
}

function ellipse([x, y], radiusX, radiusY = radiusX) {
  const path = new Path2D();
  path.ellipse(x, y, Math.abs(radiusX), Math.abs(radiusY), 0, 0, 2 * Math.PI);
  return path;
}

function drawTract(canvas, scene, frame) {
  const context = freshContext(canvas);
  const [left, bottom, right, top] = scene.view;
  const axes = { width: 34, height: 20 };
  const room = { width: canvas.clientWidth - axes.width - 8, height: canvas.clientHeight - axes.height - 6 };
  const scale = Math.min(room.width / (right - left), room.height / (top - bottom));
  const [width, height] = [scale * (right - left), scale * (top - bottom)];
  const [x0, y0] = [axes.width + (room.width - width) / 2, 6 + (room.height - height) / 2];
  const pixel = ([x, y]) => [x0 + scale * (x - left), y0 + scale * (top - y)];

  function drawSensor(sensor) {
    const { colour } = sensorChannels(scene, sensor)[0];
    const at = (kind, when) => pixel(position(scene, sensor, kind, when));
    const centre = at("predicted", frame);
    const since = frameAt(scene.times, scene.times[frame] - TRAIL_S);
    const trail = Array.from({ length: frame - since + 1 }, (_, i) => at("predicted", since + i));
    fill(context, ellipse(centre, ...position(scene, sensor, "deviation", frame).map((mm) => mm * scale)), `${colour}44`);
    stroke(context, polyline(trail), `${colour}88`, 2);
    stroke(context, polyline([centre, at("measured", frame)]), FAINT, 0.75);
    stroke(context, ellipse(centre, 4.5), "#fff", 2.5);
    fill(context, ellipse(centre, 4.5), colour);
    stroke(context, ellipse(at("measured", frame), 4), INK, 1.25);
    label(context, sensor, centre[0] - 5, centre[1] + 13, "right", INK);
  }

  clipped(context, [x0, y0, width, height], () => {
    for (const outline of scene.outlines) {
      const path = polyline(outlinePoints(scene, outline, frame).map(pixel));
      fill(context, path, outline.fill);
      stroke(context, path, outline.edge, 1.25);
    }
    for (const x of ticks(left, right, width / 24)) {
      stroke(context, polyline([pixel([x, bottom]), pixel([x, top])]), "#0000000d");
    }
    for (const y of ticks(bottom, top, height / 24)) {
      stroke(context, polyline([pixel([left, y]), pixel([right, y])]), "#0000000d");
    }
    scene.sensors.forEach(drawSensor);
  });
  Object.assign(context, { strokeStyle: RULE, lineWidth: 1 }).strokeRect(x0, y0, width, height);
  for (const x of ticks(left, right, width / 45)) label(context, x, pixel([x, 0])[0], y0 + height + 11);
  for (const y of ticks(bottom, top, height / 45)) label(context, y, x0 - 5, pixel([0, y])[1], "right");
  label(context, "mm", x0 - 10, y0 + height + 11, "right");
}
