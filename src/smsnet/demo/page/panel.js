// The controls and figures beside the picture. Names from files and models are only ever set as text.

import { css } from "./drawing.js";
import { sum } from "./geometry.js";

const REFRESH_MILLISECONDS = 500;

export const element = (id) => document.getElementById(id);

export function showStatus(text) {
  if (element("status").textContent !== text) element("status").textContent = text; // Screen readers speak each change.
}

export function showError(text) {
  Object.assign(element("error"), { textContent: text, hidden: !text });
}

/** Fills a switch with radio buttons, and returns them. */
export function fillSwitch(id, labels, chosen, onChoice) {
  return labels.map((text, index) => {
    const input = Object.assign(document.createElement("input"), {
      type: "radio",
      name: id,
      checked: index === chosen,
    });
    input.onchange = () => onChoice(index);
    element(id).appendChild(document.createElement("label")).append(input, text);
    return input;
  });
}

export function listJoints({ names, sides }, sideColours) {
  names.forEach((name, joint) => {
    const row = element("joints").appendChild(document.createElement("li"));
    row.textContent = row.title = name;
    row.style.setProperty("--colour", css(sideColours[sides[joint]]));
  });
}

/** Shows speed and scores, twice a second so that they can be read. */
export class Meter {
  #shownAt = null;
  #frames = 0;
  #durations = [];

  worked(milliseconds) {
    this.#durations.push(milliseconds);
  }

  shown(people) {
    const now = performance.now();
    this.#frames++;
    if (this.#shownAt !== null && now - this.#shownAt < REFRESH_MILLISECONDS) return;
    const { length } = this.#durations;
    element("fps").textContent = this.#shownAt ? ((1000 * this.#frames) / (now - this.#shownAt)).toFixed(1) : "–";
    if (length) element("milliseconds").textContent = Math.round(sum(this.#durations) / length);
    [this.#shownAt, this.#frames, this.#durations] = [now, 0, []];
    showPeople(people);
  }

  /** Time spent paused is not time spent on frames. */
  rest() {
    this.#shownAt = null;
  }
}

export function showPeople(people) {
  element("people").textContent = people.length;
  [...element("joints").children].forEach((row, joint) => {
    row.style.setProperty("--score", `${100 * (people[0]?.scores[joint] ?? 0)}%`);
  });
}

/** A clip's controls: where it is, and which of its frames are done. Other sources have none. */
export function showTransport({ source: { times }, recording, position, playing, atEnd }) {
  element("transport").hidden = !times;
  if (!times) return;
  element("play").textContent = playing ? "Pause" : atEnd ? "Replay" : "Play";
  element("clock").textContent = `${clock(times[position])} / ${clock(times.at(-1))}`;
  element("progress").textContent = `${recording.frames} of ${times.length} frames`;
  Object.assign(element("seek"), { max: times.length - 1, value: position });
  element("seek").ariaValueText = `frame ${position + 1} of ${times.length}`;
  const pen = element("done").getContext("2d");
  const { width } = pen.canvas;
  pen.fillStyle = getComputedStyle(pen.canvas).color;
  for (let x = 0; x < width; x++) {
    pen[recording.has(Math.floor((x * times.length) / width)) ? "fillRect" : "clearRect"](x, 0, 1, 1);
  }
}

function clock(seconds) {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}
