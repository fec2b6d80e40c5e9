// Finding the ICC profile in a JPEG or PNG file.
import { pipe } from "./png.js";

const text = (bytes, start, length) =>
  String.fromCharCode(...bytes.subarray(start, start + length));

function inJpeg(bytes, view) {
  const [APP2, START_OF_SCAN] = [0xffe2, 0xffda];
  const pieces = [];
  for (let at = 2; at + 4 < bytes.length && view.getUint16(at) !== START_OF_SCAN;) {
    const end = at + 2 + view.getUint16(at + 2);
    if (view.getUint16(at) === APP2 && text(bytes, at + 4, 12) === "ICC_PROFILE\0") {
      pieces[bytes[at + 16]] = bytes.subarray(at + 18, end);
    }
    at = end;
  }
  return Uint8Array.from(pieces.flatMap((piece) => [...piece]));
}

function inPng(bytes, view) {
  for (let at = 8; at + 8 < bytes.length; at += 12 + view.getUint32(at)) {
    if (text(bytes, at + 4, 4) === "iCCP") {
      const body = bytes.subarray(at + 8, at + 8 + view.getUint32(at));
      const packed = body.subarray(body.indexOf(0) + 2);
      return pipe([packed], new DecompressionStream("deflate")).catch(() => null);
    }
  }
  return null;
}

/** The profile, or null if there is none for RGB. Undefined for any other kind of file. */
export async function readProfile(blob) {
  const bytes = new Uint8Array(await blob.arrayBuffer());
  const find = { "\xff\xd8": inJpeg, "\x89P": inPng }[text(bytes, 0, 2)];
  if (!find) return undefined;
  const profile = await find(bytes, new DataView(bytes.buffer));
  return profile && text(profile, 16, 4) === "RGB " ? profile : null;
}
