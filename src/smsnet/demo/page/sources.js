// The camera, a photo or a clip as a source: {name, frames(from, signal), close()}.
// A frame is {picture, width, height, index, time}. A clip also has the `times` of all its frames.

import { openClip } from "./clip.js";
import { grab } from "./pictures.js";

const CAMERA_FAULTS = {
  NotAllowedError: "The camera was refused. Allow it in the browser's site settings, or choose a photo or clip.",
  NotFoundError: "No camera was found. Connect one, or choose a photo or clip.",
  NotReadableError: "The camera could not be started. Another program may be using it.",
};
// A hidden tab is not told of new frames, so it looks this often.
const HIDDEN_MILLISECONDS = 100;

/** What the file holds decides whether it is a photo or a clip, not its name. */
export async function openFile(file) {
  const source = (await openPhoto(file)) ?? (await openClip(file));
  if (source) return source;
  throw new Error(
    `${file.name} is not a photo or clip that this browser can read, or it is damaged. Try JPEG, PNG, MP4 or WebM.`,
  );
}

async function openPhoto(file) {
  // Python ignores colour profiles too.
  const photo = await createImageBitmap(file, { colorSpaceConversion: "none" }).catch(() => null);
  if (!photo) return null;
  const frame = { ...grab(photo.width, photo.height, photo), index: 0, time: 0 };
  photo.close();
  return { name: file.name, still: true, frames: () => [frame], close() {} };
}

/** It gives the newest frame, and counts as `skipped` those that came while the last was being worked on. */
export async function openCamera(facingMode) {
  if (!navigator.mediaDevices) throw new Error("Browsers offer the camera only to pages on https or on localhost.");
  const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode } }).catch((error) => {
    throw new Error(CAMERA_FAULTS[error.name] ?? `The camera could not be opened: ${error.message}`);
  });
  const [track] = stream.getVideoTracks();
  const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true, srcObject: stream });
  document.body.append(video); // Browsers stop presenting the frames of a video that is not in the page.
  const received = () => video.getVideoPlaybackQuality().totalVideoFrames;
  const nextFrame = () =>
    new Promise((resolve) => {
      const callback = video.requestVideoFrameCallback(resolve);
      setTimeout(() => resolve(video.cancelVideoFrameCallback(callback)), HIDDEN_MILLISECONDS);
    });
  return {
    name: "camera",
    live: true,
    mirrored: track.getSettings().facingMode !== "environment",
    skipped: 0,
    async *frames(_, signal) {
      await video.play();
      let [index, seen, start, arrived] = [0, -1, null, nextFrame()];
      while (!signal.aborted && track.readyState === "live") {
        const presented = await arrived;
        arrived = nextFrame();
        if (!video.videoWidth || !(presented || received() > seen)) continue;
        if (index) this.skipped += Math.max(received() - seen - 1, 0);
        seen = received();
        const now = performance.now();
        start ??= now;
        yield { ...grab(video.videoWidth, video.videoHeight, video), index: index++, time: (now - start) / 1000 };
      }
      if (!signal.aborted) throw new Error("The camera stopped. It may have been unplugged or switched off.");
    },
    close() {
      track.stop();
      video.remove();
    },
  };
}
