// What a model found, over the photo, and the legend beside it.
import { classColour } from "../edgeattn/index.js";
import { byId, element } from "./dom.js";

export const inkOf = (index) => `--class:rgb(${classColour(index)})`;

export const legendItem = ({ label, index }, value, text) =>
  element(
    "li",
    { style: inkOf(index) },
    element("span", {}, label),
    element("data", { value }, text),
  );

export function showFindings(drawn = [], legend = []) {
  byId("findings").replaceChildren(...drawn);
  byId("legend").replaceChildren(...legend);
}
