// Ties the audio, the controls and the two drawings to one time.

const element = (id) => document.getElementById(id);
const scene = JSON.parse(element("scene").textContent);
const audio = element("audio");
const spectrogram = new Image();
const timeline = new Timeline(element("timeline"), scene, spectrogram);
const channelNamed = (name) => scene.channels.find((channel) => channel.name === name);
const tract = scene.mouth && new Tract(element("tract"), scene.mouth, (name, kind, frame) => valueAt(channelNamed(name)[kind], frame));
let time = scene.start;

const GROUPS = { _y: "Up (y)", _x: "Forward (x)", _z: "Lateral (z)" };
const groupOf = ({ name }) => GROUPS[name.slice(-2)] ?? "Tract variables";

function draw() {
  const frame = frameAt(scene.times, time);
  tract?.draw(frame);
  timeline.draw(time);
  element("scrub").value = time;
  element("clock").textContent = `${time.toFixed(2)} s`;
  element("phone").textContent = scene.phones.find(([start, end]) => start <= time && time < end)?.[2] ?? "";
  scene.sensors.forEach((sensor, row) => {
    tract.position(sensor, "predicted", frame).forEach((mm, axis) => {
      element("positions").rows[row].cells[axis + 1].textContent = Number.isNaN(mm) ? "–" : mm.toFixed(1);
    });
  });
}

function seek(target) {
  time = Math.max(scene.start, Math.min(target, scene.end));
  audio.currentTime = time - scene.start;
  draw();
}

function togglePlay() {
  if (audio.paused) audio.play();
  else audio.pause();
}

function followAudio() {
  time = scene.start + audio.currentTime;
  draw();
  if (!audio.paused) requestAnimationFrame(followAudio);
}

function showGroup() {
  const group = element("group").value;
  timeline.show(scene.channels.filter((channel) => group === "All" || groupOf(channel) === group));
  draw();
}

function onKey(event) {
  const step = event.shiftKey ? 0.1 : 0.01;
  const action = {
    " ": togglePlay,
    ArrowLeft: () => seek(time - step),
    ArrowRight: () => seek(time + step),
    Home: () => seek(scene.start),
    End: () => seek(scene.end),
  }[event.key];
  if (!action || event.ctrlKey || event.altKey || event.metaKey) return;
  event.preventDefault();
  action();
}

function onPointer(event) {
  if (event.type === "pointerdown") event.target.setPointerCapture(event.pointerId);
  if (event.buttons === 1) seek(timeline.timeAt(event.offsetX));
}

function fillIn() {
  document.title = element("title").textContent = scene.title;
  element("note").textContent = scene.note;
  element("mouth").hidden = !tract;
  element("phone").hidden = !scene.phones.length;
  element("key-outlines").hidden = !scene.mouth?.outlines.length;
  for (const kind of ["measured", "deviation"]) {
    element(`key-${kind}`).hidden = !scene.channels.some((channel) => channel[kind].length);
  }
  for (const sensor of scene.sensors) {
    const heading = Object.assign(document.createElement("th"), { textContent: sensor });
    heading.style.color = channelNamed(`${sensor}_x`).colour;
    element("positions").insertRow().append(heading, document.createElement("td"), document.createElement("td"));
  }
  const groups = new Set(scene.channels.map(groupOf));
  for (const group of [...groups, "All"]) element("group").add(new Option(group, group, false, group === GROUPS._y));
  Object.assign(element("scrub"), { min: scene.start, max: scene.end });
}

fillIn();
audio.src = scene.audio;
spectrogram.src = scene.spectrogram;
showGroup();

spectrogram.onload = window.onresize = draw;
document.onkeydown = onKey;
audio.onplay = audio.onpause = () => {
  element("play").textContent = audio.paused ? "Play" : "Pause";
  if (!audio.paused) followAudio();
};
element("play").onclick = togglePlay;
element("speed").onchange = (event) => (audio.playbackRate = +event.target.value);
element("scrub").oninput = (event) => seek(+event.target.value);
element("group").onchange = showGroup;
element("timeline").onpointerdown = element("timeline").onpointermove = onPointer;
