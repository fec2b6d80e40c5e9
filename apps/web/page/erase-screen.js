import { byId, reporting, save } from "./dom.js";

// The mask is painted at the photo's own size up to this, and scaled by the library beyond it.
const MAX_MASK_SIDE = 2048;
const MAX_UNDO = 10;

export function eraseScreen({ withModel, show }) {
  const canvas = byId("mask");
  const context = canvas.getContext("2d");
  // The photo and each result since, and the strokes on the last of them.
  let versions = [];
  let strokes = [];
  let busy = false;

  function refresh() {
    context.clearRect(0, 0, canvas.width, canvas.height);
    Object.assign(context, { lineCap: "round", lineJoin: "round", strokeStyle: "#ff2d6f" });
    for (const { width, points } of strokes) {
      context.lineWidth = width;
      context.beginPath();
      // Safari draws no dot for a line without length.
      context.moveTo(points[0][0] + 0.01, points[0][1]);
      for (const point of points) context.lineTo(...point);
      context.stroke();
    }
    byId("erase").disabled = busy || !strokes.length;
    byId("undo").disabled = busy || (!strokes.length && versions.length < 2);
    byId("save").disabled = versions.length < 2;
  }

  function paint(event) {
    const stroke = strokes.findLast((it) => it.pointer === event.pointerId);
    if (!stroke || busy || !canvas.hasPointerCapture(event.pointerId)) return;
    const { left, top, width, height } = canvas.getBoundingClientRect();
    const [x, y] = [(event.clientX - left) / width, (event.clientY - top) / height];
    stroke.points.push([x * canvas.width, y * canvas.height]);
    refresh();
  }

  canvas.onpointermove = paint;
  canvas.onpointerdown = (event) => {
    if (busy || event.button) return;
    canvas.setPointerCapture(event.pointerId);
    const width = (byId("brush").value * canvas.width) / canvas.clientWidth;
    strokes.push({ pointer: event.pointerId, width, points: [] });
    paint(event);
  };

  byId("erase").onclick = reporting(async () => {
    const edited = versions;
    busy = true;
    refresh();
    try {
      const result = await withModel("Erasing…", (model) => model.erase(edited.at(-1), canvas));
      // Another photo may have been chosen meanwhile.
      if (edited !== versions) return;
      await show(result);
      [versions, strokes] = [[...versions.slice(-MAX_UNDO), result], []];
    } finally {
      busy = false;
      refresh();
    }
  });
  byId("undo").onclick = reporting(async () => {
    const undoneStroke = strokes.pop();
    if (!undoneStroke) versions.pop();
    refresh();
    if (!undoneStroke) await show(versions.at(-1));
  });
  byId("save").onclick = () => save(versions.at(-1), "erased.png");

  canvas.hidden = byId("erase-tools").hidden = false;
  byId("hint").prepend("Paint over what should go. ");
  return {
    title: "Erase",
    open(photo) {
      const { naturalWidth: width, naturalHeight: height } = byId("photo");
      const scale = Math.min(1, MAX_MASK_SIDE / Math.max(width, height));
      [canvas.width, canvas.height] = [width, height].map((n) =>
        Math.max(1, Math.round(n * scale)),
      );
      [versions, strokes] = [[photo], []];
      refresh();
    },
  };
}
