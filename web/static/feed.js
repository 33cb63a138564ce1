// One stream of responses from the API. Only the response to the latest request is ever kept.

export class Feed {
  /** The response for `path`, or null. After a failed refresh it is the last good one. */
  data = null;
  /** `{ code, message }` if the latest request failed. */
  error = null;
  path = null;
  checkedAt = null;
  #tag = null;
  #text = null;
  #latest = null;

  /** Ask for `path`, again if it is the same. Resolves to whether there is news to draw. */
  async load(path) {
    if (path !== this.path) this.clear();
    this.#latest?.abort();
    const request = (this.#latest = new AbortController());
    this.path = path;
    const reply = await ask(path, this.#tag, request.signal);
    if (request !== this.#latest) return false;
    this.#latest = null;
    const changed = reply.text !== undefined && reply.text !== this.#text;
    const news = changed || reply.error?.code !== this.error?.code;
    this.error = reply.error ?? null;
    if (!reply.error) [this.#tag, this.checkedAt] = [reply.tag, new Date()];
    if (changed) [this.#text, this.data] = [reply.text, JSON.parse(reply.text)];
    return news;
  }

  get isLoading() {
    return this.#latest !== null;
  }

  clear() {
    this.#latest?.abort();
    this.data = this.error = this.path = this.#tag = this.#text = this.#latest = null;
  }
}

async function ask(path, tag, signal) {
  // Built from the origin, since fetch refuses an address that holds a name and password.
  const url = new URL(path, location.origin + location.pathname);
  try {
    const response = await fetch(url, { signal, headers: tag ? { "If-None-Match": tag } : {} });
    if (response.status === 304) return { tag };
    if (response.ok) return { tag: response.headers.get("ETag"), text: await response.text() };
    if ([401, 403].includes(response.status)) return { error: { code: "denied" } };
    return { error: await response.json() };
  } catch {
    return { error: { code: "offline" } };
  }
}
