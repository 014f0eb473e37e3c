// A clip's frames, one by one. A <video> only knows how to play, and drops frames when the browser is busy.

const PATIENCE_MILLISECONDS = 2000;
const SLOWEST_PLAYBACK = 1 / 8;

/** Yields `grab(time)` of each frame, until the clip ends or fails. It plays on only while the taker keeps up. */
export async function* eachFrame(video, grab, signal) {
  const waiting = [];
  const isNext = watchForDrops(video);
  let busy = false;
  let wake;
  const nextEvent = () => new Promise((resolve) => setTimeout((wake = resolve), PATIENCE_MILLISECONDS));
  video.onended = video.onerror = signal.onabort = () => wake();
  video.requestVideoFrameCallback(function onFrame(_, { mediaTime }) {
    video.requestVideoFrameCallback(onFrame);
    if (busy) video.pause();
    if (!video.seeking && isNext(mediaTime)) waiting.push(grab(mediaTime));
    wake();
  });
  await nextEvent(); // Playing at once would skip the first frame.
  const hasNoPicture = () => video.readyState >= video.HAVE_METADATA && !video.videoWidth;
  while (!signal.aborted && (waiting.length || !(video.ended || video.error || hasNoPicture()))) {
    if (waiting.length) {
      busy = true;
      yield waiting.shift();
      busy = false;
    } else {
      if (!video.seeking) video.play().catch(() => {}); // A pause rejects this; real faults arrive as `video.error`.
      await nextEvent();
    }
  }
}

/** Tells whether the frame at a time follows the last one. If there is a gap, the video goes back to look into it. */
function watchForDrops(video) {
  let [lastTime, frameSeconds, rewound] = [-Infinity, Infinity, false];
  return (time) => {
    const gap = time - lastTime;
    if (rewound) {
      rewound = false;
      // Slow down if a frame was dropped. Otherwise the clip's own rate has changed.
      if (gap > 0) video.playbackRate = Math.max(video.playbackRate / 2, SLOWEST_PLAYBACK);
      else frameSeconds = Infinity;
    } else if (gap > 1.5 * frameSeconds) {
      rewound = true;
      video.pause();
      video.currentTime = lastTime + 1.5 * frameSeconds;
      return false;
    }
    if (gap > 0) [lastTime, frameSeconds] = [time, Math.min(frameSeconds, gap)];
    return gap > 0;
  };
}
