import { byId, element } from "./dom.js";
import { inkOf, legendItem, showFindings } from "./findings.js";

function outline({ label, index, score, box }) {
  const { naturalWidth: width, naturalHeight: height } = byId("photo");
  const insets = [
    box.top / height,
    1 - box.right / width,
    1 - box.bottom / height,
    box.left / width,
  ];
  const style = `${inkOf(index)};inset:${insets.map((it) => `${100 * it}%`).join(" ")}`;
  const caption = element("span", {}, `${label} ${Math.round(100 * score)}%`);
  return element("div", { className: "box", style }, caption);
}

function tally(found) {
  const firsts = found.filter((it) => it === found.find(({ index }) => index === it.index));
  return firsts.map((first) => {
    const count = found.filter(({ index }) => index === first.index).length;
    return legendItem(first, count, `× ${count}`);
  });
}

export function detectScreen({ withModel }) {
  return {
    title: "Detect",
    rerunsOnNewModel: true,
    async open(photo) {
      showFindings();
      const found = await withModel("Detecting…", (model) => model.detect(photo));
      const legend = found.length ? tally(found) : [element("p", {}, "Nothing found.")];
      // The likeliest lies on top.
      showFindings(found.map(outline).reverse(), legend);
    },
  };
}
