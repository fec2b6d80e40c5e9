import { byId, element } from "./dom.js";

const SHOWN = 5;

export function classifyScreen({ withModel }) {
  return {
    title: "Classify",
    rerunsOnNewModel: true,
    async open(photo) {
      byId("scores").replaceChildren();
      const scores = await withModel("Classifying…", (model) => model.classify(photo));
      const item = ({ label, score }) =>
        element(
          "li",
          { style: `--share:${100 * score}%` },
          element("span", {}, label),
          element("data", { value: score }, `${(100 * score).toFixed(1)}%`),
        );
      byId("scores").replaceChildren(...scores.slice(0, SHOWN).map(item));
    },
  };
}
