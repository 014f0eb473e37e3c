// Finding people's boxes, as in smsnet/detection.py.

import { clipBox, hasArea, overlap, resizeAndPad, sum } from "./geometry.js";

/** [{box, boxScore}], the best first. */
export async function detectPeople(detector, picture, rules) {
  const scale = Math.min(detector.inputSize[0] / picture.height, detector.inputSize[1] / picture.width);
  const small = [picture.height, picture.width].map((side) => Math.max(roundHalfToEven(side * scale), 1));
  const padded = small.map((side) => Math.ceil(side / rules.sideMultiple) * rules.sideMultiple);
  const cells = await detector.run(resizeAndPad(picture, small, padded), padded);
  const stretch = [picture.width / small[1], picture.height / small[0]];
  const found = [];
  for (let row = 0; row < cells.length; row += 5) {
    const boxScore = cells[row + 4];
    if (boxScore <= rules.threshold) continue;
    const box = clipBox(
      [0, 1, 2, 3].map((edge) => cells[row + edge] * stretch[edge % 2]),
      picture,
    );
    if (hasArea(box)) found.push({ box, boxScore });
  }
  return mergeOverlaps(found, rules);
}

// As Python rounds.
const roundHalfToEven = (value) => (value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value));

/** Each person's best score, with the mean of the boxes that agree with the best one. */
function mergeOverlaps(found, { mostOverlap, maxPeople }) {
  const kept = [];
  for (const candidate of found.sort((a, b) => b.boxScore - a.boxScore)) {
    if (kept.length < maxPeople && kept.every(({ box }) => overlap(box, candidate.box) <= mostOverlap)) {
      kept.push(candidate);
    }
  }
  return kept.map((best) => {
    const agreeing = found.filter(({ box }) => overlap(box, best.box) > mostOverlap);
    const weighted = (value) => sum(agreeing.map(({ box, boxScore }) => boxScore ** 2 * value(box)));
    return { ...best, box: best.box.map((_, edge) => weighted((box) => box[edge]) / weighted(() => 1)) };
  });
}
