// From a photo to labelled probabilities.
import { centreCrop } from "./resize.js";

export async function classify(photo, about, session) {
  const { width, height } = session.size;
  const [scores] = await session.run([centreCrop(photo, width, height, about.crop_fraction).data]);
  return about.labels
    .map((label, index) => ({ label, score: scores[index] }))
    .sort((a, b) => b.score - a.score);
}
