// The joints of every frame played, in the JSON that `smsnet predict` writes (smsnet/formats/native.py).

import { HALF_PIXEL } from "./geometry.js";

const FRAMES_PER_BLOB = 1000;

const rounded = (value, digits) => Number(value.toFixed(digits));

export class Recording {
  frames = 0;
  /** Records by frame, as text: a third of the memory that objects take. */
  #lines = [];
  /** A camera's older records. The browser can move blobs to disk, so a camera left on does not fill the memory. */
  #blobs = [];

  constructor(source, { sides, ...skeleton }, version) {
    Object.assign(this, { source, skeleton, version });
  }

  get isPartial() {
    return this.frames < this.source.times?.length || Boolean(this.source.isCut);
  }

  has(index) {
    return index in this.#lines;
  }

  get(index) {
    return JSON.parse(this.#lines[index]);
  }

  put({ picture, width, height, index, time }, model, people) {
    const { version, source } = this;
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
    if (source.live && index && index % FRAMES_PER_BLOB === 0) {
      this.#blobs.push(new Blob([...this.#text(), ",\n"]));
      this.#lines = [];
    }
    if (!this.has(index)) this.frames++;
    const when = source.still ? {} : { frame: index, time: rounded(time, 6) };
    const frame = { version, source: source.name, ...when, width, height, model, people: people.map(record) };
    this.#lines[index] = JSON.stringify(frame);
  }

  download() {
    const parts = this.source.still ? this.#text() : ["[\n", ...this.#blobs, ...this.#text(), "\n]"];
    const href = URL.createObjectURL(new Blob([...parts, "\n"], { type: "application/json" }));
    const download = `${this.source.name}${this.isPartial ? ".partial" : ""}.json`;
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  /** The file's first record also holds the skeleton. */
  #text() {
    const [first, ...others] = Object.values(this.#lines);
    const start = this.#blobs.length ? first : JSON.stringify({ ...JSON.parse(first), skeleton: this.skeleton });
    return [start, ...others.flatMap((line) => [",\n", line])];
  }
}
