export async function download(url) {
  const response = await fetch(url, { cache: "no-cache" });
  if (!response.ok) throw new Error(`${url}: cannot be fetched: HTTP ${response.status}`);
  return response;
}

/**
 * A local address for the script of a runtime's threads. Chrome lets no worker's worker fetch
 * from a site whose certificate was accepted by hand, and the runtime would wait for ever.
 */
export async function threadScript(url) {
  return URL.createObjectURL(await (await download(url)).blob());
}
