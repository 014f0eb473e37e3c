// Finding people's boxes, as in smsnet/pipeline/detection.py with `exact`.

import { clamp, clipBox, hasArea, iou, longerSide, resizeAndPad, sum } from "./geometry.js";

/** [{box, boxScore}], the best first. */
export async function detectPeople(detector, picture, rules) {
  const sides = [picture.height, picture.width];
  const scale = detectorScale(detector.inputSize, sides, rules);
  const cells = await cellBoxes(detector, picture, scale, rules);
  const closerScale = Math.min(rules.closestLook, rules.mostZoom * scale, rules.longestInputSide / Math.max(...sides));
  const closer = closerScale >= rules.leastZoom * scale ? await cellBoxes(detector, picture, closerScale, rules) : [];
  const small = closer.filter(({ box }) => longerSide(box) * closerScale < rules.largestInCloserLook);
  return nmsWithBoxVoting([...cells, ...small], rules);
}

/** What a picture is scaled by: to the usual area, then to fit whole tiles, so that little input is padding. */
function detectorScale(inputSize, sides, { usualShape, mostStretch, sideMultiple: tile, longestInputSide }) {
  const byArea = Math.sqrt((usualShape * inputSize[0] * inputSize[1]) / (sides[0] * sides[1]));
  const scale = Math.min(byArea, (mostStretch * Math.max(...inputSize)) / Math.max(...sides));
  const tiles = (side) => clamp(Math.floor((side * scale) / tile + 0.5), 1, longestInputSide / tile);
  return Math.min(...sides.map((side) => (tiles(side) * tile) / side));
}

/** A box for every cell that scores above the threshold, so several for each person. */
async function cellBoxes(detector, picture, scale, { sideMultiple, boxThreshold }) {
  const small = [picture.height, picture.width].map((side) => Math.max(roundHalfToEven(side * scale), 1));
  const padded = small.map((side) => Math.ceil(side / sideMultiple) * sideMultiple);
  const cells = await detector.run(resizeAndPad(picture, small, padded), padded);
  const stretch = [picture.width / small[1], picture.height / small[0]];
  const found = [];
  for (let row = 0; row < cells.length; row += 5) {
    const boxScore = cells[row + 4];
    if (boxScore <= boxThreshold) continue;
    const edges = [0, 1, 2, 3].map((edge) => cells[row + edge] * stretch[edge % 2]);
    found.push({ box: clipBox(edges, picture), boxScore });
  }
  return found.filter(({ box }) => hasArea(box));
}

// As Python rounds.
const roundHalfToEven = (value) => (value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value));

/** Each person's best score, with the mean of the boxes that agree with the best one. */
function nmsWithBoxVoting(found, { boxNmsIou, maxPeople }) {
  const kept = [];
  for (const candidate of found.sort((a, b) => b.boxScore - a.boxScore)) {
    if (kept.length < maxPeople && kept.every(({ box }) => iou(box, candidate.box) <= boxNmsIou)) kept.push(candidate);
  }
  return kept.map((best) => {
    const agreeing = found.filter(({ box }) => iou(box, best.box) > boxNmsIou);
    const weighted = (value) => sum(agreeing.map(({ box, boxScore }) => boxScore ** 2 * value(box)));
    return { ...best, box: best.box.map((_, edge) => weighted((box) => box[edge]) / weighted(() => 1)) };
  });
}
