// The camera, a photo or a clip as frames: {picture, width, height, time}.
// Each source stops, and lets go of what it holds, when its AbortSignal fires.

import { eachFrame } from "./clip.js";

// Safari's limit for a canvas. A larger picture is scaled down; `width` and `height` stay the original's.
const MOST_PIXELS = 4096 * 4096;
const CAMERA_FAULTS = {
  NotAllowedError: "The camera was refused. Allow it in the browser's site settings, or choose a photo or clip.",
  NotFoundError: "No camera was found. Connect one, or choose a photo or clip.",
  NotReadableError: "The camera could not be started. Another program may be using it.",
};

const scratch = document.createElement("canvas").getContext("2d", { willReadFrequently: true });

function grab(image, width, height, time) {
  const scale = Math.min(Math.sqrt(MOST_PIXELS / (width * height)), 1);
  const size = [width, height].map((side) => Math.max(Math.floor(side * scale), 1));
  [scratch.canvas.width, scratch.canvas.height] = size;
  scratch.drawImage(image, 0, 0, ...size);
  return { picture: scratch.getImageData(0, 0, ...size), width, height, time };
}

const grabVideo = (video, time) => grab(video, video.videoWidth, video.videoHeight, time);

function createVideo(signal) {
  const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  document.body.append(video); // Browsers stop presenting the frames of a video that is not in the page.
  signal.addEventListener("abort", () => video.remove());
  return video;
}

/** Always the newest frame: those that arrive while the last is being worked on are skipped. */
export async function* cameraFrames(facingMode, signal) {
  if (!navigator.mediaDevices) throw new Error("Browsers offer the camera only to pages on https or on localhost.");
  const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode } }).catch((error) => {
    throw new Error(CAMERA_FAULTS[error.name] ?? `The camera could not be opened: ${error.message}`);
  });
  const [track] = stream.getVideoTracks();
  if (signal.aborted) return track.stop();
  signal.addEventListener("abort", () => track.stop());
  const video = Object.assign(createVideo(signal), { srcObject: stream });
  const nextFrame = () =>
    new Promise((resolve) => {
      video.requestVideoFrameCallback(() => resolve(true));
      track.onended = signal.onabort = () => resolve(false);
    });
  await video.play();
  const mirrored = track.getSettings().facingMode !== "environment";
  let start;
  for (let arrived = nextFrame(); (await arrived) && track.readyState === "live";) {
    arrived = nextFrame();
    start ??= performance.now();
    yield { ...grabVideo(video, (performance.now() - start) / 1000), live: true, mirrored };
  }
  if (!signal.aborted) throw new Error("The camera stopped. It may have been unplugged or switched off.");
}

/** What the file holds decides whether it is a photo or a clip, not its name. */
export async function* fileFrames(file, signal) {
  // Python ignores colour profiles too.
  const photo = await createImageBitmap(file, { colorSpaceConversion: "none" }).catch(() => null);
  if (photo) {
    const frame = grab(photo, photo.width, photo.height, 0);
    photo.close();
    yield { ...frame, still: true };
  } else if (!signal.aborted) {
    yield* clipFrames(file, signal);
  }
}

async function* clipFrames(file, signal) {
  const video = Object.assign(createVideo(signal), { src: URL.createObjectURL(file), preload: "auto" });
  signal.addEventListener("abort", () => URL.revokeObjectURL(video.src));
  let frames = 0;
  for await (const frame of eachFrame(video, (time) => grabVideo(video, time), signal)) {
    frames++;
    yield frame;
  }
  if (frames && video.error) throw new Error(`${file.name} is damaged after ${video.currentTime.toFixed(1)} seconds.`);
  if (!frames) {
    throw new Error(
      `${file.name} is not a photo or clip that this browser can read, or it is damaged. Try JPEG, PNG, MP4 or WebM.`,
    );
  }
}
