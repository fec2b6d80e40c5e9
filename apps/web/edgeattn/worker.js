// A classic worker, because LiteRT.js loads its WASM with importScripts, which modules lack.
const service = import("./service.js");

self.onmessage = async ({ data: { method, args }, ports: [port] }) => {
  try {
    port.postMessage({ value: await (await service)[method](...args) });
  } catch (error) {
    port.postMessage({ error: String(error?.message ?? error) });
  }
};
