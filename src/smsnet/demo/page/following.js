// Video: each crop comes from the person's last pose, so the detector runs only now and then.

import { clipBox, hasArea, iou } from "./geometry.js";

const MISSED_BOX_SCORE = 0.4; // so that someone whom the detector misses stays only with a clear pose
// A clip can wait for the detector; a camera cannot.
const SECONDS_BETWEEN_DETECTIONS = { live: 1, clip: 0.25 };
const SAME_PERSON_IOU = 0.3;
// A pose that falls to this share of its score at the last detection has slipped off its person.
const SLIPPED = 0.6;

/**
 * A frame's people, and the `following` to give with the next frame. New people get ids after `lastId`.
 * `detect()` gives the frame's detections, and `confirm(detections)` their people.
 */
export async function follow({ picture, time, live, following, lastId }, rules, detect, confirm) {
  let { followed, detectAt } = following ?? { followed: [] };
  const detecting = !followed.length || time >= detectAt;
  const candidates = detecting ? associate(await detect(), followed) : followed;
  const people = (await confirm(candidates)).filter(({ anchor, poseScore }) => !(poseScore < SLIPPED * anchor?.score));
  for (const person of people) person.id ??= ++lastId;
  followed = people.map((person) => nextCrop(person, picture, rules)).filter(({ box }) => hasArea(box));
  if (detecting) detectAt = time + SECONDS_BETWEEN_DETECTIONS[live ? "live" : "clip"];
  else if (followed.length < candidates.length) detectAt = time;
  return { people, following: { followed, detectAt } };
}

/** Detections take the ids of the people they cover. Someone the detector missed stays while their pose is clear. */
function associate(detections, followed) {
  const missed = new Set(followed);
  const pairs = detections.flatMap((detection) =>
    followed.map((person) => ({ detection, person, shared: iou(detection.box, person.box) })),
  );
  for (const { detection, person, shared } of pairs.sort((a, b) => b.shared - a.shared)) {
    if (shared >= SAME_PERSON_IOU && !detection.id && missed.delete(person)) detection.id = person.id;
  }
  return [...detections, ...[...missed].map((person) => ({ ...person, boxScore: MISSED_BOX_SCORE }))];
}

/** The detected box, with each edge moved as far as the outermost joint has. A still person keeps their crop. */
function nextCrop(person, picture, rules) {
  const { id, boxScore } = person;
  const sure = person.keypoints.filter((_, joint) => person.scores[joint] >= rules.keypointThreshold);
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
