// From boxes to people, as in smsnet/pipeline/pipeline.py and nms.py.

import { HALF_PIXEL, area, cropWindow, longerSide, sum, warp } from "./geometry.js";

/** The people in [{box, boxScore}], the most confident first, without false boxes and duplicates. */
export async function confirm(model, picture, detections, rules) {
  const people = [];
  for (const detection of detections) {
    const pose = await locate(model, picture, detection.box, rules);
    const confidence = Math.sqrt(detection.boxScore) * pose.poseScore;
    if (detection.boxScore >= rules.certainBox || confidence >= rules.leastConfidence) {
      people.push({ ...detection, ...pose, confidence });
    }
  }
  return oksNms(people, model.skeleton.sigmas, rules);
}

async function locate(model, picture, box, rules) {
  const network = model.networks.at(longerSide(box) <= rules.smallPerson ? -1 : 0);
  const [height, width] = network.inputSize;
  const margin = network === model.networks[0] ? rules.boxMargin : rules.smallCropMargin;
  const crop = cropWindow(box, network.inputSize, margin);
  const data = await network.run(warp(picture, crop, network.inputSize), network.inputSize);
  const joints = model.skeleton.names.map((_, joint) => data.slice(joint * 4, joint * 4 + 4));
  const scores = joints.map(([, , mass, presence]) => mass * presence);
  const scored = (values) => values.slice(0, model.scoredJoints);
  return {
    keypoints: joints.map(([x, y]) => [
      crop.left + x * width * crop.step - HALF_PIXEL,
      crop.top + y * height * crop.step - HALF_PIXEL,
    ]),
    scores,
    poseScore: sum(scored(scores)) / (sum(scored(joints).map(([, , , presence]) => presence)) + 0.5),
  };
}

export function oksNms(people, sigmas, { poseNmsOks }) {
  const kept = [];
  for (const person of people.sort((a, b) => b.confidence - a.confidence)) {
    if (kept.every((other) => likeness(person, other, sigmas) <= poseNmsOks)) kept.push(person);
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
