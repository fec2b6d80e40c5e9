// From a photo to a class for each of its pixels.
import { resize } from "./resize.js";

/** Each pixel takes the label under its centre. The map may also shrink. */
export function enlarge(map, width, height) {
  const sources = (given, wanted) =>
    Int32Array.from({ length: wanted }, (_, at) => ((2 * at + 1) * given) / (2 * wanted));
  const [columns, data] = [sources(map.width, width), new Uint8Array(width * height)];
  sources(map.height, height).forEach((row, y) => {
    for (let x = 0; x < width; x++) data[y * width + x] = map.data[row * map.width + columns[x]];
  });
  return { width, height, data };
}

function areas({ data }, labels) {
  const counts = new Uint32Array(256);
  for (let at = 0; at < data.length; at++) counts[data[at]]++;
  return labels
    .map((label, index) => ({ label, index, share: counts[index] / data.length }))
    .filter((it) => it.share > 0)
    .sort((a, b) => b.share - a.share);
}

export async function segment(photo, about, session) {
  const { width, height } = session.size;
  const [data] = await session.run([resize(photo, width, height).data]);
  const unknown = data.find((index) => about.labels[index] === undefined);
  if (unknown !== undefined) throw new Error(`${about.name} gives the unknown class ${unknown}`);
  const map = enlarge({ width, height, data }, photo.width, photo.height);
  return { ...map, areas: areas(map, about.labels) };
}
