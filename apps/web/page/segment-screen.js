import { classColour } from "../edgeattn/index.js";
import { enlarge } from "../edgeattn/segment.js";
import { element } from "./dom.js";
import { legendItem, showFindings } from "./findings.js";

// Safari refuses a canvas as large as a phone's photo.
const MAX_SIDE = 2048;

function painted(map) {
  const scale = Math.min(1, MAX_SIDE / Math.max(map.width, map.height));
  const [width, height] = [map.width, map.height].map((side) => Math.ceil(side * scale));
  const palette = Array.from({ length: 256 }, (_, index) => [...classColour(index), 255]);
  const pixels = new ImageData(width, height);
  enlarge(map, width, height).data.forEach((index, at) => pixels.data.set(palette[index], 4 * at));
  const canvas = element("canvas", { width, height, ariaLabel: "Each pixel's class" });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

export function segmentScreen({ withModel }) {
  return {
    title: "Segment",
    rerunsOnNewModel: true,
    async open(photo) {
      showFindings();
      const map = await withModel("Segmenting…", (model) => model.segment(photo));
      const item = (area) => legendItem(area, area.share, `${(100 * area.share).toFixed(1)}%`);
      showFindings([painted(map)], map.areas.map(item));
    },
  };
}
