// The joints of every frame shown, in the JSON that `smsnet predict` writes (smsnet/formats/native.py).

import { HALF_PIXEL } from "./geometry.js";

const FRAMES_PER_BLOB = 1000;

const rounded = (value, digits) => Number(value.toFixed(digits));

export class Recording {
  frames = 0;
  #parts = [];
  #still = false;

  constructor(source, { sides, ...skeleton }, version) {
    Object.assign(this, { source, skeleton, version });
  }

  add({ picture, width, height, time, still }, model, people) {
    const { version, source, skeleton } = this;
    const stretch = [width / picture.width, height / picture.height];
    const record = ({ id, confidence, box, keypoints, scores }) => ({
      id,
      confidence: rounded(confidence, 3),
      box: box.map((edge, i) => rounded(edge * stretch[i % 2], 2)),
      keypoints: keypoints.map((xy) =>
        xy.map((value, i) => rounded((value + HALF_PIXEL) * stretch[i] - HALF_PIXEL, 2)),
      ),
      scores: scores.map((score) => rounded(score, 3)),
    });
    const when = still ? {} : { frame: this.frames, time: rounded(time, 6) };
    const frame = { version, source, ...when, width, height, model, people: people.map(record) };
    this.#parts.push(this.frames++ ? `,\n${JSON.stringify(frame)}` : JSON.stringify({ ...frame, skeleton }));
    this.#still = still;
    // The browser can move blobs to disk, so a camera left on does not fill the memory.
    if (this.#parts.length > FRAMES_PER_BLOB) this.#parts = [new Blob(this.#parts)];
  }

  download() {
    const parts = this.#still ? this.#parts : ["[\n", ...this.#parts, "\n]"];
    const href = URL.createObjectURL(new Blob([...parts, "\n"], { type: "application/json" }));
    Object.assign(document.createElement("a"), { href, download: `${this.source}.json` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}
