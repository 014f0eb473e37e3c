// The picture with its skeletons, coloured by side for one person and by identity for several.

import { HALF_PIXEL, area, clamp } from "./geometry.js";

export const css = (rgb) => `rgb(${rgb.join(" ")})`;

/** The record is in the original's pixels, of which the picture may be a smaller copy. */
export function draw(canvas, picture, record, { edges, sides }, { rules, sideColours, personColours }) {
  const { people } = record;
  if (canvas.width !== picture.width || canvas.height !== picture.height) {
    [canvas.width, canvas.height] = [picture.width, picture.height];
  }
  const pen = canvas.getContext("2d");
  pen.putImageData(picture, 0, 0);
  pen.setTransform(picture.width / record.width, 0, 0, picture.height / record.height, 0, 0);
  pen.lineCap = "round";
  const screenPixel = Math.max(record.width / canvas.clientWidth, record.height / canvas.clientHeight);
  for (const { id, box, keypoints, scores } of people) {
    const width = clamp(Math.sqrt(area(box)) / 70, 1.5 * screenPixel, 5 * screenPixel);
    const colour = (side) =>
      css(people.length > 1 ? personColours[(id - 1) % personColours.length] : sideColours[side]);
    const isSure = (joint) => scores[joint] >= rules.keypointThreshold;
    const place = (joint) => keypoints[joint].map((value) => value + HALF_PIXEL);
    for (const [from, to] of edges.filter((edge) => edge.every(isSure))) {
      Object.assign(pen, { lineWidth: width, strokeStyle: colour(sides[from] === sides[to] ? sides[from] : "") });
      pen.beginPath();
      pen.moveTo(...place(from));
      pen.lineTo(...place(to));
      pen.stroke();
    }
    for (const joint of [...sides.keys()].filter(isSure)) {
      Object.assign(pen, { lineWidth: width / 3, strokeStyle: "white", fillStyle: colour(sides[joint]) });
      pen.beginPath();
      pen.arc(...place(joint), width * 1.1, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }
  }
}
