// Whether a clip's file ends sooner than it says. The reader gives the frames that are there, and tells nothing.

const MATROSKA_SEGMENT = "\x18\x53\x80\x67";

const bytesAt = async (file, at, count) => new Uint8Array(await file.slice(at, at + count).arrayBuffer());
const text = (bytes) => String.fromCharCode(...bytes);
const number = (bytes) => bytes.reduce((value, byte) => value * 256 + byte, 0);

export const isCutShort = async (file) => (await isCutMatroska(file)) || (await isCutMp4(file));

/** WebM and MKV state their whole size, in seven bytes after a 1. One that was streamed has all bits set there. */
async function isCutMatroska(file) {
  const head = await bytesAt(file, 0, 128);
  const at = text(head).indexOf(MATROSKA_SEGMENT) + MATROSKA_SEGMENT.length;
  if (at < MATROSKA_SEGMENT.length || head[at] !== 1) return false;
  const size = head.subarray(at + 1, at + 8);
  return size.some((byte) => byte !== 255) && at + 8 + number(size) > file.size;
}

/** MP4 and MOV are a row of boxes, each led by its size and kind. Phones append other things, so only `mdat` counts. */
async function isCutMp4(file) {
  for (let at = 0, size; at < file.size; at += size) {
    const head = await bytesAt(file, at, 16);
    size = number(head.subarray(0, 4));
    if (size === 1) size = number(head.subarray(8));
    if (size < 8) return false;
    if (at + size > file.size) return ["mdat", "moof"].includes(text(head.subarray(4, 8)));
  }
  return false;
}
