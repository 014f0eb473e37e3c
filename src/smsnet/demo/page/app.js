// Joins a source of frames to the engine, the drawing and the recording.

import { draw } from "./drawing.js";
import { Engine, hasWebGpu } from "./engine.js";
import { Meter, element, fillSwitch, listJoints, showError, showPeople, showStatus } from "./panel.js";
import { Recording } from "./recording.js";
import { cameraFrames, fileFrames } from "./sources.js";

const PROVIDERS = ["webgpu", "wasm"];

let settings, engine, model, recording;
let playing = new AbortController();
let runs = 0;
let facingMode = "user";
/** Set while a photo is shown, to look at it again with another size or engine. */
let repeat = null;

async function play(name, openFrames) {
  playing.abort();
  const controller = (playing = new AbortController());
  const { signal } = controller;
  const { skeleton } = settings.models[model];
  const [run, meter, record] = [++runs, new Meter(), new Recording(name, skeleton, settings.formatVersion)];
  const earlierRepeat = repeat;
  let people;
  repeat = null;
  showError("");
  showStatus("Loading…");
  element("turn").hidden = true;
  try {
    await engine.request({ method: "load", model });
    if (signal.aborted) return;
    for await (const frame of openFrames(signal)) {
      const [{ picture, time, live }, used, began] = [frame, model, performance.now()];
      if (frame.still && !signal.aborted) repeat = () => play(name, openFrames);
      const found = await engine.request({ method: "estimate", model: used, picture, time, live, run });
      if (signal.aborted) break;
      people = found;
      meter.add(people, performance.now() - began);
      record.add(frame, settings.models[used].name, people);
      if (recording !== record) reveal(record, frame);
      draw(element("view"), picture, people, skeleton, settings);
    }
  } catch (error) {
    if (!signal.aborted) showError(error.message);
  }
  controller.abort();
  if (run !== runs) return;
  element("stop").hidden = element("turn").hidden = true;
  if (people) showPeople(people);
  else repeat ??= earlierRepeat;
  showStatus(people ? `${name}: ${summary(record.frames, people.length)}` : "");
}

function summary(frames, people) {
  if (frames > 1) return `${frames} frames`;
  return ["nobody found", "1 person"][people] ?? `${people} people`;
}

/** The last results stay on offer until a new source has given its first frame. */
function reveal(record, { still, live, mirrored }) {
  recording = record;
  element("welcome").hidden = true;
  element("view").hidden = element("download").disabled = false;
  element("view").classList.toggle("mirrored", Boolean(mirrored));
  element("stop").hidden = Boolean(still);
  showStatus(record.source);
  if (live) offerOtherCamera();
}

async function offerOtherCamera() {
  const cameras = (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");
  element("turn").hidden = cameras.length < 2 || !matchMedia("(pointer: coarse)").matches;
}

const playCamera = () => play("camera", (signal) => cameraFrames(facingMode, signal));
const playFile = (file) => file && play(file.name, (signal) => fileFrames(file, signal));

async function* exampleFrames(signal) {
  yield* fileFrames(new File([await (await fetch("example.jpg")).blob()], "example.jpg"), signal);
}

function connectSources() {
  element("camera").onclick = playCamera;
  element("turn").onclick = () => {
    facingMode = facingMode === "user" ? "environment" : "user";
    playCamera();
  };
  element("example").onclick = () => play("example.jpg", exampleFrames);
  element("choose").onclick = () => element("file").click();
  element("file").onchange = ({ target }) => {
    playFile(target.files[0]);
    target.value = ""; // So that the same file can be chosen again.
  };
  document.ondragover =
    document.ondragleave =
    document.ondrop =
      (event) => {
        event.preventDefault();
        document.body.classList.toggle("dragging", event.type === "dragover");
        if (event.type === "drop") playFile(event.dataTransfer.files[0]);
      };
  element("stop").onclick = () => playing.abort();
  element("download").onclick = () => recording.download();
}

async function start() {
  showStatus("Loading…");
  const response = await fetch("settings.json");
  if (!response.ok) throw new Error("settings.json is missing. Copy the whole demo folder to the host.");
  settings = await response.json();
  model = settings.firstModel;
  if (settings.title) element("model-name").textContent = settings.title;
  listJoints(settings.models[model].skeleton, settings.sideColours);
  fillSwitch(
    "sizes",
    settings.models.map(({ name }) => name),
    model,
    (index) => {
      model = index;
      repeat?.();
    },
  );
  const provider = (await hasWebGpu()) ? "webgpu" : "wasm";
  const [webGpu, wasm] = fillSwitch("engines", ["WebGPU", "WASM"], PROVIDERS.indexOf(provider), (index) => {
    engine.provider = PROVIDERS[index];
    repeat?.();
  });
  webGpu.disabled = provider !== "webgpu";
  engine = new Engine(settings, provider, () => (webGpu.disabled = wasm.checked = true));
  connectSources();
  element("panel").disabled = element("example").disabled = false;
  await engine.request({ method: "load", model });
}

await start().catch((error) => showError(error.message));
if (!runs) showStatus("");
