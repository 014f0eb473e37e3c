// Boxes, crops and overlaps, as in smsnet/core/geometry.py. Pixel i covers [i, i + 1).
// A picture is {data, width, height} with RGBA bytes; what goes to a network is RGB bytes.

export const HALF_PIXEL = 0.5;

export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);
export const longerSide = ([x1, y1, x2, y2]) => Math.max(x2 - x1, y2 - y1);
export const hasArea = ([x1, y1, x2, y2]) => x2 > x1 && y2 > y1;
export const clipBox = (box, { width, height }) => box.map((edge, i) => clamp(edge, 0, i % 2 ? height : width));

export function iou(a, b) {
  const along = (axis) => Math.max(Math.min(a[axis + 2], b[axis + 2]) - Math.max(a[axis], b[axis]), 0);
  const shared = along(0) * along(1);
  return shared / (area(a) + area(b) - shared + 1e-9);
}

/** The box grown about its centre to the crop's shape: the crop's corner, and picture pixels per crop pixel. */
export function cropWindow([x1, y1, x2, y2], [height, width], margin) {
  const step = Math.max((x2 - x1) / width, (y2 - y1) / height) * margin;
  return { step, left: (x1 + x2 - step * width) / 2, top: (y1 + y2 - step * height) / 2 };
}

/** The crop in that window: bilinear, and black outside the picture. */
export function warp(picture, { step, left, top }, [height, width]) {
  const { data } = picture;
  const crop = new Uint8ClampedArray(height * width * 3);
  const columns = neighbours(left, step, width, picture.width, 4);
  let out = 0;
  for (const row of neighbours(top, step, height, picture.height, picture.width * 4)) {
    for (const { first, second, firstShare, secondShare } of columns) {
      for (let channel = 0; channel < 3; channel++) {
        const upper = row.first + channel;
        const lower = row.second + channel;
        crop[out++] =
          (data[upper + first] * firstShare + data[upper + second] * secondShare) * row.firstShare +
          (data[lower + first] * firstShare + data[lower + second] * secondShare) * row.secondShare;
      }
    }
  }
  return crop;
}

/** Along one axis: the byte offsets of the two pixels about each sample, and their shares. */
function neighbours(start, step, samples, length, stride) {
  const offset = (pixel) => clamp(pixel, 0, length - 1) * stride;
  const inside = (pixel) => pixel >= 0 && pixel < length;
  return Array.from({ length: samples }, (_, i) => {
    const place = start + (i + HALF_PIXEL) * step - HALF_PIXEL;
    const pixel = Math.floor(place);
    return {
      first: offset(pixel),
      second: offset(pixel + 1),
      firstShare: inside(pixel) ? pixel + 1 - place : 0,
      secondShare: inside(pixel + 1) ? place - pixel : 0,
    };
  });
}

/** The picture averaged by area to one size, in the corner of a black image of another. */
export function resizeAndPad(picture, [height, width], [paddedHeight, paddedWidth]) {
  const { data } = picture;
  const padded = new Uint8ClampedArray(paddedHeight * paddedWidth * 3);
  const columns = coverage(width, picture.width);
  const line = new Float32Array(picture.width * 4);
  // OpenCV rounds ties to even, as the array does, except when it halves a picture.
  const tieBreak = picture.width === 2 * width && picture.height === 2 * height ? 0.1 : 0;
  coverage(height, picture.height).forEach((rows, y) => {
    line.fill(0);
    for (const { pixel, share } of rows) {
      const start = pixel * line.length;
      for (let i = 0; i < line.length; i++) line[i] += data[start + i] * share;
    }
    let out = y * paddedWidth * 3;
    for (const covered of columns) {
      for (let channel = 0; channel < 3; channel++) {
        let value = tieBreak;
        for (const { pixel, share } of covered) value += line[pixel * 4 + channel] * share;
        padded[out++] = value;
      }
    }
  });
  return padded;
}

/** Along one axis: the pixels under each sample, and how much of it each covers. */
function coverage(samples, length) {
  return Array.from({ length: samples }, (_, i) => {
    // Whole numbers: a sample is `length` units wide, and a pixel `samples`.
    const [start, end] = [i * length, (i + 1) * length];
    const covered = [];
    for (let pixel = Math.floor(start / samples); pixel * samples < end; pixel++) {
      covered.push({
        pixel,
        share: (Math.min((pixel + 1) * samples, end) - Math.max(pixel * samples, start)) / length,
      });
    }
    return covered;
  });
}
