// Pillow's antialiased bilinear resize, bit for bit. A canvas scales differently in each browser.
// A picture is { width, height, channels, data }, with rows of interleaved bytes.

const PRECISION_BITS = 22;
const ONE = 1 << PRECISION_BITS;

export function blank(width, height, channels) {
  return { width, height, channels, data: new Uint8Array(width * height * channels) };
}

/** For each output position, the first input that it reads and the weights from there on. */
function taps(inputs, from, to, outputs) {
  // Pillow holds the box in single precision.
  const start = Math.fround(from);
  const scale = Math.fround(Math.fround(to) - start) / outputs;
  const reach = Math.max(1, scale);
  return Array.from({ length: outputs }, (_, index) => {
    const centre = start + (index + 0.5) * scale;
    const first = Math.max(0, Math.trunc(centre - reach + 0.5));
    const end = Math.min(inputs, Math.trunc(centre + reach + 0.5));
    const weights = Float64Array.from({ length: end - first }, (_, offset) =>
      Math.max(0, 1 - Math.abs((first + offset - centre + 0.5) * (1 / reach))),
    );
    const total = weights.reduce((sum, weight) => sum + weight, 0);
    return { first, weights: weights.map((weight) => weight / total) };
  });
}

/** Resamples along "width" or "height". `finish` turns a weighted sum into a byte. */
function pass(source, axis, axisTaps, quantize, finish) {
  const { width, channels, data } = source;
  const across = axis === "width";
  const size = { ...source, [axis]: axisTaps.length };
  const result = blank(size.width, size.height, channels);
  const weights = axisTaps.map((tap) => Int32Array.from(tap.weights, quantize));
  const step = across ? channels : width * channels;
  for (let y = 0, next = 0; y < size.height; y++) {
    for (let x = 0; x < size.width; x++) {
      const own = weights[across ? x : y];
      const pixel = across ? y * width + axisTaps[x].first : axisTaps[y].first * width + x;
      for (let start = pixel * channels; start < (pixel + 1) * channels; start++) {
        let sum = 0;
        for (let tap = 0; tap < own.length; tap++) sum += own[tap] * data[start + tap * step];
        result.data[next++] = finish(sum);
      }
    }
  }
  return result;
}

function resample(picture, width, height, [left, top, right, bottom], ...arithmetic) {
  const passes = [
    ["width", taps(picture.width, left, right, width)],
    ["height", taps(picture.height, top, bottom, height)],
  ];
  // Each pass rounds, so Pillow's choice of order shows in the result.
  if (picture.height - height > Math.max(0, 2 * (picture.width - width))) passes.reverse();
  return passes.reduce((source, along) => pass(source, ...along, ...arithmetic), picture);
}

export function resize(picture, width, height, box = [0, 0, picture.width, picture.height]) {
  const quantize = (weight) => 0.5 + weight * ONE;
  const finish = (sum) => Math.min(255, (sum + ONE / 2) >> PRECISION_BITS);
  return resample(picture, width, height, box, quantize, finish);
}

/** 1 wherever `resize` would mix in a pixel of the hole. */
export function resizeHole(hole, width, height) {
  return resample(hole, width, height, [0, 0, hole.width, hole.height], Math.sign, Math.sign);
}

/** The largest centred box of that shape, shrunk by `fraction`, then resized. */
export function centreCrop(picture, width, height, fraction) {
  const scale = Math.min(picture.width / width, picture.height / height) * fraction;
  const left = Math.max(0, picture.width - width * scale) / 2;
  const top = Math.max(0, picture.height - height * scale) / 2;
  return resize(picture, width, height, [left, top, picture.width - left, picture.height - top]);
}
