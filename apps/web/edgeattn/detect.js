// From a photo to labelled boxes. The graph decodes them; overlaps are suppressed here.
import { resize } from "./resize.js";

const [MIN_SCORE, MAX_OVERLAP, MAX_DETECTIONS] = [0.3, 0.5, 100];

const area = ([left, top, right, bottom]) => Math.max(0, right - left) * Math.max(0, bottom - top);

function overlaps(one, other) {
  const shared = area(one.map((edge, at) => (at < 2 ? Math.max : Math.min)(edge, other[at])));
  return shared > MAX_OVERLAP * (area(one) + area(other) - shared);
}

/** Best first, as shares of the picture. Equal scores keep the order of anchors, then classes. */
function suppress(boxes, scores, minScore) {
  const classes = scores.length / (boxes.length / 4);
  const candidates = [];
  scores.forEach((score, at) => {
    if (!(score >= minScore)) return;
    const start = 4 * Math.floor(at / classes);
    const edges = Array.from(boxes.subarray(start, start + 4), (it) =>
      Math.min(1, Math.max(0, it)),
    );
    if (area(edges) > 0) candidates.push({ index: at % classes, score, edges });
  });
  const kept = [];
  for (const next of candidates.sort((a, b) => b.score - a.score)) {
    if (kept.length === MAX_DETECTIONS) break;
    if (!kept.some((it) => it.index === next.index && overlaps(it.edges, next.edges))) {
      kept.push(next);
    }
  }
  return kept;
}

export async function detect(photo, about, session, minScore = MIN_SCORE) {
  const { width, height } = session.size;
  const [boxes, scores] = await session.run([resize(photo, width, height).data]);
  return suppress(boxes, scores, minScore).map(({ index, score, edges }) => {
    const [left, top, right, bottom] = edges.map(
      (edge, at) => edge * (at % 2 ? photo.height : photo.width),
    );
    return { label: about.labels[index], index, score, box: { left, top, right, bottom } };
  });
}
