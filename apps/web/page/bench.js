// The page of `edgeattn bench --device browser`: takes the job, measures, and sends the rows back.
import { byId, reporting } from "./dom.js";
import { showBenchmark } from "./results.js";

// The command talks to the first tab that answers, also after a reload.
sessionStorage.tab ??= crypto.getRandomValues(new Uint32Array(4)).join("-");

async function post(name, body) {
  const headers = { "Content-Type": "application/json", "X-Tab": sessionStorage.tab };
  const response = await fetch(name, { method: "POST", headers, body: JSON.stringify(body) }).catch(
    () => {
      throw new Error("edgeattn bench is no longer listening.");
    },
  );
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

await reporting(async () => {
  byId("progress").textContent = "";
  const { name, options } = await post("start", {});
  byId("name").textContent = name;
  try {
    const { skipped } = await showBenchmark("bundle/", options, (row) => post("row", row));
    await post("finish", { note: skipped });
  } catch (error) {
    await post("finish", { error: error.message.slice(0, 500) }).catch(() => {});
    throw error;
  }
  byId("progress").prepend("Done. The results were sent, and you can close this page. ");
})();
