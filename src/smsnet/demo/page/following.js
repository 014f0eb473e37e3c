// Video: each crop comes from the person's last pose, so the detector runs only now and then.

import { clipBox, hasArea, overlap } from "./geometry.js";

// A clip can wait for the detector; a camera cannot.
const MISSED_BOX_SCORE = 0.4; // so that someone whom the detector misses stays only with a clear pose
const SECONDS_BETWEEN_DETECTIONS = { live: 1, clip: 0.25 };
const SAME_PERSON_OVERLAP = 0.3;
// A pose that falls to this share of its score at the last detection has slipped off its person.
const SLIPPED = 0.6;

export class Follower {
  #followed = [];
  #detectAt = -Infinity;
  #lastId = 0;

  constructor(rules, live) {
    this.rules = rules;
    this.interval = SECONDS_BETWEEN_DETECTIONS[live ? "live" : "clip"];
  }

  /** The people in the next frame. `detect()` gives its detections, and `confirm(detections)` their people. */
  async step(picture, time, detect, confirm) {
    const detecting = time >= this.#detectAt || !this.#followed.length;
    const candidates = detecting ? this.#merge(await detect()) : this.#followed;
    const people = (await confirm(candidates)).filter(
      ({ anchor, poseScore }) => !(poseScore < SLIPPED * anchor?.score),
    );
    for (const person of people) person.id ??= ++this.#lastId;
    this.#followed = people.map((person) => this.#nextCrop(person, picture)).filter(({ box }) => hasArea(box));
    if (detecting) this.#detectAt = time + this.interval;
    if (!detecting && this.#followed.length < candidates.length) this.#detectAt = time;
    return people;
  }

  /** Detections take the ids of the people they cover. Someone the detector missed stays while their pose is clear. */
  #merge(detections) {
    const missed = new Set(this.#followed);
    const pairs = detections.flatMap((detection) =>
      this.#followed.map((person) => ({ detection, person, shared: overlap(detection.box, person.box) })),
    );
    for (const { detection, person, shared } of pairs.sort((a, b) => b.shared - a.shared)) {
      if (shared >= SAME_PERSON_OVERLAP && !detection.id && missed.delete(person)) detection.id = person.id;
    }
    return [...detections, ...[...missed].map((person) => ({ ...person, boxScore: MISSED_BOX_SCORE }))];
  }

  /** The detected box, with each edge moved as far as the outermost joint has. A still person keeps their crop. */
  #nextCrop(person, picture) {
    const { id, boxScore } = person;
    const sure = person.keypoints.filter((_, joint) => person.scores[joint] >= this.rules.sureJoint);
    if (!sure.length) return { id, boxScore, box: [0, 0, 0, 0] };
    const extent = [Math.min, Math.max].flatMap((most) => [0, 1].map((axis) => most(...sure.map((xy) => xy[axis]))));
    const anchor = person.anchor ?? { margins: person.box.map((edge, i) => edge - extent[i]), score: person.poseScore };
    return {
      id,
      boxScore,
      anchor,
      box: clipBox(
        extent.map((edge, i) => edge + anchor.margins[i]),
        picture,
      ),
    };
  }
}
