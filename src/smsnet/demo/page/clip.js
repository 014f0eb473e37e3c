// A clip, decoded frame by frame. A <video> would drop frames when the browser is busy, and stop in a hidden tab.

import { grab } from "./pictures.js";
import { isCutShort } from "./truncation.js";

/** A source whose first frame has been decoded once, or null if the file holds no video. */
export async function openClip(file) {
  const media = await import("./runtime/mediabunny.js");
  const formats = [media.MP4, media.QTFF, media.WEBM, media.MATROSKA, media.MPEG_TS];
  const input = new media.Input({ source: new media.BlobSource(file), formats });
  let clip = null;
  try {
    const track = await input.getPrimaryVideoTrack().catch(() => null);
    if (!track) return null;
    if (!(await track.canDecode())) throw new Error(whyNot(file.name, await track.getInternalCodecId()));
    const sink = new media.VideoSampleSink(track);
    const stamps = await timestamps(new media.EncodedPacketSink(track)).catch(() => []);
    const first = await sink.getSample(stamps[0] ?? 0).catch(() => null);
    if (!first) return null;
    first.close();
    const isCut = await isCutShort(file);
    return (clip = {
      name: file.name,
      times: stamps.map((stamp) => stamp - stamps[0]),
      isCut,
      frames: (from) => decode(sink, stamps, from, file.name, isCut),
      close: () => input.dispose(),
    });
  } finally {
    if (!clip) input.dispose();
  }
}

function whyNot(name, codec) {
  if (!isSecureContext) return "Browsers decode clips frame by frame only for pages on https or on localhost.";
  return `This browser cannot decode ${name} (${codec}). Save it as H.264, or use smsnet predict.`;
}

/** Of every frame, in the order shown. Those before zero were trimmed off, and only serve to decode the others. */
async function timestamps(packets) {
  const stamps = [];
  for await (const { timestamp } of packets.packets(undefined, undefined, { metadataOnly: true })) {
    if (timestamp >= 0) stamps.push(timestamp);
  }
  return stamps.sort((a, b) => a - b);
}

async function* decode(sink, stamps, from, name, isCut) {
  let [index, decoded] = [from, 0];
  const place = () => `${(stamps[Math.min(index, stamps.length - 1)] - stamps[0]).toFixed(1)} seconds`;
  try {
    for await (const sample of sink.samples(stamps[from])) {
      let frame;
      try {
        const distance = (other) => Math.abs(stamps[other] - sample.timestamp);
        while (distance(index + 1) < distance(index)) index++;
        if (index >= stamps.length || distance(index - 1) < distance(index)) continue;
        frame = grab(sample.displayWidth, sample.displayHeight, (pen, ...place) => sample.draw(pen, ...place));
      } finally {
        sample.close();
      }
      yield { ...frame, index, time: stamps[index] - stamps[0] };
      index++;
      decoded++;
    }
  } catch (error) {
    throw new Error(`${name} is damaged at about ${place()}. Seek past that to go on.`, { cause: error });
  }
  const lost = stamps.length - from - decoded;
  if (lost) throw new Error(`${name} is damaged: ${lost} of its frames could not be decoded.`);
  if (isCut) throw new Error(`${name} is cut short: it ends after ${place()}, sooner than its header says.`);
}
