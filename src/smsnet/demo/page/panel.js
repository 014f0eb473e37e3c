// The controls and figures beside the picture. Names from files and models are only ever set as text.

import { css } from "./drawing.js";
import { sum } from "./geometry.js";

const REFRESH_MILLISECONDS = 500;

export const element = (id) => document.getElementById(id);

export function showStatus(text) {
  element("status").textContent = text;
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

/** Shows speed and scores for one source, twice a second so that they can be read. */
export class Meter {
  #shownAt = null;
  #durations = [];

  add(people, milliseconds) {
    const now = performance.now();
    this.#durations.push(milliseconds);
    if (this.#shownAt !== null && now - this.#shownAt < REFRESH_MILLISECONDS) return;
    const frames = this.#durations.length;
    element("fps").textContent = this.#shownAt === null ? "–" : ((1000 * frames) / (now - this.#shownAt)).toFixed(1);
    element("milliseconds").textContent = Math.round(sum(this.#durations) / frames);
    [this.#shownAt, this.#durations] = [now, []];
    showPeople(people);
  }
}

export function showPeople(people) {
  element("people").textContent = people.length;
  [...element("joints").children].forEach((row, joint) => {
    row.style.setProperty("--score", `${100 * (people[0]?.scores[joint] ?? 0)}%`);
  });
}
