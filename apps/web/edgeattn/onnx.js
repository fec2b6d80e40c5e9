// ONNX Runtime Web. See session.js for what a runtime's `start` gives.

export async function start(backend, threads) {
  // The build without WebGPU is half the download.
  const ort = await import(`../vendor/onnx/ort.${backend}.min.mjs`);
  ort.env.wasm.numThreads = threads;
  ort.env.webgpu.powerPreference = "high-performance";

  async function load(bytes, signature, precision) {
    // Otherwise the optimiser takes the image's DequantizeLinear for int8, and adds a
    // QuantizeLinear, which WebGPU lacks.
    const common = precision === "int8" ? {} : { disable_quant_qdq: "1" };
    const create = (options) =>
      ort.InferenceSession.create(bytes, {
        executionProviders: [backend],
        logSeverityLevel: 3,
        extra: { session: { ...common, ...options } },
      });
    let began = performance.now();
    // Forbidding the CPU is the only way to learn whether it would be used.
    const whole =
      backend === "webgpu" && (await create({ disable_cpu_ep_fallback: "1" }).catch(() => null));
    if (!whole) began = performance.now();
    const session = whole || (await create());
    const loadMs = performance.now() - began;

    async function run(inputs) {
      const feeds = signature.inputs.map(({ dtype, shape }, index) => [
        session.inputNames[index],
        new ort.Tensor(dtype, inputs[index], shape),
      ]);
      const outputs = await session.run(Object.fromEntries(feeds));
      return session.outputNames.map((name) => outputs[name].data);
    }
    return { run, loadMs, onGpu: backend === "wasm" ? "none" : whole ? "whole" : "part" };
  }
  return { name: `onnxruntime-web ${ort.env.versions.web}`, threads, load };
}
