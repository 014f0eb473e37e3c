// Joins the controls to the sources, the player and the engine.

import { draw } from "./drawing.js";
import { Engine, hasWebGpu } from "./engine.js";
import { Meter, element, fillSwitch, listJoints, showError, showPeople, showStatus, showTransport } from "./panel.js";
import { Player } from "./player.js";
import { Recording } from "./recording.js";
import { openCamera, openFile } from "./sources.js";

const PROVIDERS = ["webgpu", "wasm"];

let settings, engine, model, player;
/** What is on the screen and on offer. It stays until another source or model has given its first frame. */
let shown = null;
let [asked, adopted] = [0, 0];
let facingMode = "user";

/** What is playing goes on until the new source has proved readable. */
async function open(opening) {
  const turn = ++asked;
  showError("");
  if (!player?.playing) showStatus("Loading…");
  try {
    const source = await opening();
    if (turn < adopted) return source.close();
    adopted = turn;
    play(source);
  } catch (error) {
    if (turn > adopted) showError(error.message);
    refresh();
  }
}

function play(source) {
  player?.pause();
  if (player?.source !== source) player?.source.close();
  const { skeleton } = settings.models[model];
  const [meter, recording] = [new Meter(), new Recording(source, skeleton, settings.formatVersion)];

  async function estimate({ picture, time }, following, lastId) {
    const used = model;
    await engine.request({ method: "load", model: used });
    const began = performance.now();
    const request = { method: "estimate", model: used, picture, time, live: source.live, following, lastId };
    const found = await engine.request(request);
    meter.worked(performance.now() - began);
    return { ...found, model: settings.models[used].name };
  }

  function show({ picture }, record) {
    if (shown?.recording !== recording) reveal(source);
    shown = { recording, people: record.people };
    meter.shown(record.people);
    refresh();
    draw(element("view"), picture, record, skeleton, settings);
  }

  function changed() {
    meter.rest();
    refresh();
  }

  player = new Player(source, recording, estimate, { show, changed, failed: ({ message }) => showError(message) });
  player.play();
}

/** A file is done again from its start, so that its joints are all of one model. A camera just goes on. */
function playAgain() {
  showError("");
  if (player && !player.source.live) play(player.source);
}

function reveal({ live, mirrored }) {
  element("welcome").hidden = true;
  element("view").hidden = element("download").disabled = false;
  element("view").classList.toggle("mirrored", Boolean(mirrored));
  if (live) offerOtherCamera();
}

function refresh() {
  if (!player) return showStatus("");
  const { source, recording, busy } = player;
  const isShown = shown?.recording === recording;
  showTransport(player);
  element("stop").hidden = !(source.live && busy);
  element("turn").hidden ||= element("stop").hidden;
  element("download").textContent = shown?.recording.isPartial ? "Download joints so far" : "Download joints";
  if (busy) return showStatus(isShown ? source.name : "Loading…");
  showStatus(isShown ? `${source.name}: ${summary()}` : "");
  if (isShown) showPeople(shown.people);
}

function summary() {
  const { source, frames, isPartial } = shown.recording;
  const { length } = shown.people;
  if (source.still) return ["nobody found", "1 person"][length] ?? `${length} people`;
  if (source.live) return `${frames} frames; ${source.skipped} more were skipped to keep up`;
  if (!isPartial) return `all ${frames} frames`;
  return frames < source.times.length ? `only ${frames} of ${source.times.length} frames done` : "cut short";
}

async function offerOtherCamera() {
  const cameras = (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");
  element("turn").hidden = cameras.length < 2 || !matchMedia("(pointer: coarse)").matches || element("stop").hidden;
}

function playCamera() {
  if (player?.source.live) player.pause(); // A phone opens one camera at a time.
  open(() => openCamera(facingMode));
}

const playFile = (file) => file && open(() => openFile(file));
const openExample = async () => openFile(new File([await (await fetch("example.jpg")).blob()], "example.jpg"));

function togglePlay() {
  showError("");
  if (player.playing) player.pause();
  else player.play();
}

function connectControls() {
  element("camera").onclick = playCamera;
  element("turn").onclick = () => {
    facingMode = facingMode === "user" ? "environment" : "user";
    playCamera();
  };
  element("example").onclick = () => open(openExample);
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
  element("play").onclick = togglePlay;
  document.onkeydown = (event) => {
    if (event.key !== " " || !player?.source.times || event.target.matches("button, [type=radio]")) return;
    event.preventDefault();
    togglePlay();
  };
  element("seek").oninput = ({ target }) => player.seek(target.valueAsNumber);
  element("stop").onclick = () => player.pause();
  element("error").onclick = () => showError("");
  element("download").onclick = () => shown.recording.download();
}

async function start() {
  showStatus("Loading…");
  const response = await fetch("settings.json");
  if (!response.ok) throw new Error("settings.json is missing. Copy the whole demo folder to the host.");
  settings = await response.json();
  model = settings.firstModel;
  if (settings.title) element("model-name").textContent = settings.title;
  listJoints(settings.models[model].skeleton, settings.sideColours);
  const names = settings.models.map(({ name }) => name);
  fillSwitch("sizes", names, model, (index) => {
    model = index;
    playAgain();
  });
  const provider = (await hasWebGpu()) ? "webgpu" : "wasm";
  const [webGpu, wasm] = fillSwitch("engines", ["WebGPU", "WASM"], PROVIDERS.indexOf(provider), (index) => {
    engine.provider = PROVIDERS[index];
    if (player?.source.still) playAgain(); // The joints would be the same, so a clip keeps those that it has.
  });
  webGpu.disabled = provider !== "webgpu";
  engine = new Engine(settings, provider, () => (webGpu.disabled = wasm.checked = true));
  connectControls();
  element("panel").disabled = element("example").disabled = false;
  await engine.request({ method: "load", model });
}

await start().catch((error) => showError(error.message));
if (!asked) showStatus("");
