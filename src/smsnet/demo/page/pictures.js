// Anything that a canvas can draw, as pixels.

// Safari's limit for a canvas.
const MOST_PIXELS = 4096 * 4096;

const scratch = document.createElement("canvas").getContext("2d", { willReadFrequently: true });

/** `image` may be a function that draws. A huge one is scaled down; `width` and `height` stay the original's. */
export function grab(width, height, image) {
  const scale = Math.min(Math.sqrt(MOST_PIXELS / (width * height)), 1);
  const size = [width, height].map((side) => Math.max(Math.floor(side * scale), 1));
  [scratch.canvas.width, scratch.canvas.height] = size;
  if (typeof image === "function") image(scratch, 0, 0, ...size);
  else scratch.drawImage(image, 0, 0, ...size);
  return { picture: scratch.getImageData(0, 0, ...size), width, height };
}
