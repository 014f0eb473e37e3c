// The page's handle on the worker: one request at a time, on WebGPU until that fails and then on WASM.

export async function hasWebGpu() {
  const adapter = await navigator.gpu?.requestAdapter().catch(() => null);
  // An adapter emulated on the CPU is far slower than WASM.
  return Boolean(adapter) && !adapter.info?.isFallbackAdapter;
}

export class Engine {
  #worker = null;
  #workerProvider = null;
  #queue = Promise.resolve();

  /** `provider` is "webgpu" or "wasm", and may be changed between requests. */
  constructor(settings, provider, onFallback) {
    Object.assign(this, { settings, provider, onFallback });
  }

  request(message) {
    const answer = this.#queue.then(() => this.#attempt(message));
    this.#queue = answer.catch(() => {});
    return answer;
  }

  async #attempt(message) {
    const { provider, settings } = this;
    try {
      if (this.#workerProvider !== provider) {
        this.#worker?.terminate();
        this.#worker = startWorker();
        await this.#send({ method: "start", provider, settings });
        this.#workerProvider = provider;
      }
      return await this.#send(message);
    } catch (error) {
      // ONNX Runtime cannot be trusted after a failure, so the next request gets a new worker.
      this.#workerProvider = null;
      if (provider === "wasm") throw error;
      console.warn("WebGPU failed:", error.message);
      this.provider = "wasm";
      this.onFallback();
      return this.#attempt(message);
    }
  }

  #send(message) {
    return new Promise((resolve, reject) => {
      this.#worker.onmessage = ({ data }) => ("error" in data ? reject(new Error(data.error)) : resolve(data.result));
      this.#worker.onerror = ({ message }) => reject(new Error(message ?? "The page's scripts could not be loaded."));
      this.#worker.postMessage(message);
    });
  }
}

// A worker made from a blob inherits the page's Content-Security-Policy, even on a host that sends no headers.
const workerSource = `import ${JSON.stringify(new URL("worker.js", import.meta.url))};`;
const workerUrl = URL.createObjectURL(new Blob([workerSource], { type: "text/javascript" }));
const startWorker = () => new Worker(workerUrl, { type: "module" });
