// The colours that `edgeattn run` draws classes in.

const [GOLDEN_RATIO, SATURATION] = [0.618034, 0.75];

/** [red, green, blue]. Neighbouring classes get distant hues. */
export function classColour(index) {
  const hue = 6 * ((index * GOLDEN_RATIO) % 1);
  return [5, 3, 1].map((offset) => {
    const sector = (offset + hue) % 6;
    return Math.round(255 * (1 - SATURATION * Math.max(0, Math.min(sector, 4 - sector, 1))));
  });
}
