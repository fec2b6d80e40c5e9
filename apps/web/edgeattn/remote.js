// A worker of one's own, whose calls (see service.js) take turns.

export class Remote {
  #worker = new Worker(new URL("worker.js", import.meta.url));
  #queue = Promise.resolve();
  #stopped = null;
  #interrupt = () => {};

  constructor() {
    this.#worker.onerror = ({ message }) => this.close(message ?? "worker.js cannot be loaded");
  }

  call(method, ...args) {
    const answer = this.#queue.then(() => this.#send(method, args));
    this.#queue = answer.catch(() => {});
    return answer;
  }

  #send(method, args) {
    if (this.#stopped) throw this.#stopped;
    return new Promise((resolve, reject) => {
      const { port1, port2 } = new MessageChannel();
      this.#interrupt = reject;
      port1.onmessage = ({ data }) => {
        port1.close();
        if ("error" in data) reject(new Error(data.error));
        else resolve(data.value);
      };
      this.#worker.postMessage({ method, args }, [port2]);
    });
  }

  close(reason = "the model is closed") {
    this.#stopped ??= new Error(reason);
    this.#worker.terminate();
    this.#interrupt(this.#stopped);
  }
}
