// From boxes to people, as in smsnet/estimator.py and smsnet/suppression.py.

import { HALF_PIXEL, area, cropWindow, sum, warp } from "./geometry.js";

/** The people in [{box, boxScore}], the most confident first, without false boxes and duplicates. */
export async function confirm(network, picture, detections, rules) {
  const people = [];
  for (const detection of detections) {
    const pose = await locate(network, picture, detection.box, rules);
    const confidence = Math.sqrt(detection.boxScore) * pose.poseScore;
    if (detection.boxScore >= rules.certainBox || confidence >= rules.leastConfidence) {
      people.push({ ...detection, ...pose, confidence });
    }
  }
  return distinctPeople(people, network.skeleton.sigmas, rules);
}

async function locate(network, picture, box, rules) {
  const [height, width] = network.inputSize;
  const crop = cropWindow(box, network.inputSize, rules.boxMargin);
  const data = await network.run(warp(picture, crop, network.inputSize), network.inputSize);
  const joints = network.skeleton.names.map((_, joint) => data.slice(joint * 4, joint * 4 + 4));
  const scores = joints.map(([, , mass, presence]) => mass * presence);
  return {
    keypoints: joints.map(([x, y]) => [
      crop.left + x * width * crop.step - HALF_PIXEL,
      crop.top + y * height * crop.step - HALF_PIXEL,
    ]),
    scores,
    poseScore: sum(scores) / (sum(joints.map(([, , , presence]) => presence)) + 0.5),
  };
}

export function distinctPeople(people, sigmas, { samePose }) {
  const kept = [];
  for (const person of people.sort((a, b) => b.confidence - a.confidence)) {
    if (kept.every((other) => likeness(person, other, sigmas) <= samePose)) kept.push(person);
  }
  return kept;
}

/** COCO's keypoint similarity, weighted by the first person's scores. */
function likeness(person, other, sigmas) {
  const meanArea = (area(person.box) + area(other.box)) / 2;
  const closeness = person.keypoints.map(([x, y], joint) => {
    const squared = (x - other.keypoints[joint][0]) ** 2 + (y - other.keypoints[joint][1]) ** 2;
    return Math.exp(-squared / (8 * sigmas[joint] ** 2 * meanArea + 1e-9)) * person.scores[joint];
  });
  return sum(closeness) / Math.max(sum(person.scores), 1e-9);
}
