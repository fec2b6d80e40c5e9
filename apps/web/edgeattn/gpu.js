// What WebGPU would run on.

const SOFTWARE = /swiftshader|llvmpipe|lavapipe|basic render|\bwarp\b|software/i;

/** { name, software }, or { missing } with the reason why there is no adapter. */
export async function findGpu() {
  if (!isSecureContext) return { missing: "WebGPU needs HTTPS or localhost" };
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) return { missing: "this browser offers no WebGPU adapter" };
  const { vendor, architecture, description, isFallbackAdapter } = adapter.info ?? {};
  const name = [vendor, architecture, description].filter(Boolean).join(" ") || null;
  const software = Boolean(isFallbackAdapter ?? adapter.isFallbackAdapter) || SOFTWARE.test(name);
  return { name, software };
}
