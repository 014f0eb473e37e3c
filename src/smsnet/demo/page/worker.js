// Runs the networks off the page's thread. Each message names a method below, and gets one answer.

import { detectPeople } from "./detection.js";
import { confirm } from "./estimator.js";
import { follow } from "./following.js";

const MOST_THREADS = 4;
const sessions = new Map();
let ort, provider, settings;

const methods = {
  async start(request) {
    ({ provider, settings } = request);
    const binary = await fetchOwn(`runtime/${provider}.bin`, "ONNX Runtime Web");
    ort = await import(`./runtime/${provider}.js`);
    ort.env.logLevel = "error";
    ort.env.wasm.numThreads = crossOriginIsolated ? Math.min(navigator.hardwareConcurrency, MOST_THREADS) : 1;
    ort.env.wasm.wasmBinary = await new Response(
      binary.body.pipeThrough(new DecompressionStream("gzip")),
    ).arrayBuffer();
  },

  /** The first run compiles code: better while the user is still choosing a picture. */
  async load({ model }) {
    for (const { networks } of [settings.detector, settings.models[model]].map(runnable)) {
      const [{ file, inputSize, run }] = networks;
      if (!sessions.has(file)) await run(new Uint8Array(inputSize[0] * inputSize[1] * 3), inputSize);
    }
  },

  estimate(request) {
    const { rules, detector, models } = settings;
    return follow(
      request,
      rules,
      () => detectPeople(runnable(detector).networks[0], request.picture, rules),
      (detections) => confirm(runnable(models[request.model]), request.picture, detections, rules),
    );
  },
};

async function fetchOwn(file, what) {
  const response = await fetch(new URL(file, import.meta.url)).catch(() => null);
  if (response?.ok) return response;
  const cure = response ? "Copy the whole demo folder to the host." : "Is the server still running?";
  throw new Error(`${what} is missing: ${file} could not be loaded. ${cure}`);
}

/** The model with a `run` for each of its networks, which are fetched when first needed. */
function runnable(model) {
  const output = model.skeleton ? "joints" : "boxes";
  const networks = model.networks.map(({ file, inputSize }) => ({
    file,
    inputSize,
    async run(rgb, [height, width]) {
      if (!sessions.has(file)) sessions.set(file, await openSession(file, model.name));
      const pixels = new ort.Tensor(new Float32Array(rgb), [1, height, width, 3]);
      return (await sessions.get(file).run({ pixels }, [output]))[output].data;
    },
  }));
  return { ...model, networks };
}

async function openSession(file, name) {
  const graph = await (await fetchOwn(file, `The model “${name}”`)).arrayBuffer();
  return ort.InferenceSession.create(graph, { executionProviders: [provider], logSeverityLevel: 3 }).catch((error) => {
    throw new Error(`The model “${name}” could not be started from ${file}: ${error.message ?? error}`);
  });
}

onmessage = async ({ data: request }) => {
  try {
    postMessage({ result: await methods[request.method](request) });
  } catch (error) {
    postMessage({ error: String(error.message ?? error) });
  }
};
