// Runs the networks off the page's thread. Each message names a method below, and gets one answer.

import { detectPeople } from "./detection.js";
import { confirm } from "./estimator.js";
import { Follower } from "./following.js";

const MOST_THREADS = 4;
const networks = new Map();
let ort, provider, settings, follower, followedRun;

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

  async load({ model }) {
    await open(settings.detector);
    await open(settings.models[model]);
  },

  async estimate({ model, picture, time, live, run }) {
    const { rules } = settings;
    const [detector, network] = [await open(settings.detector), await open(settings.models[model])];
    if (run !== followedRun) [follower, followedRun] = [new Follower(rules, live), run];
    return follower.step(
      picture,
      time,
      () => detectPeople(detector, picture, rules),
      (detections) => confirm(network, picture, detections, rules),
    );
  },
};

async function fetchOwn(file, what) {
  const response = await fetch(new URL(file, import.meta.url)).catch(() => null);
  if (response?.ok) return response;
  const cure = response ? "Copy the whole demo folder to the host." : "Is the server still running?";
  throw new Error(`${what} is missing: ${file} could not be loaded. ${cure}`);
}

async function open(model) {
  if (!networks.has(model)) {
    const graph = await (await fetchOwn(model.file, `The model “${model.name}”`)).arrayBuffer();
    const options = { executionProviders: [provider], logSeverityLevel: 3 };
    const session = await ort.InferenceSession.create(graph, options).catch((error) => {
      throw new Error(`The model “${model.name}” could not be started from ${model.file}: ${error.message ?? error}`);
    });
    const output = model.skeleton ? "joints" : "boxes";
    const run = (rgb, size) => runSession(session, output, rgb, size);
    // The first run compiles code: better while the user is still choosing a picture.
    await run(new Uint8Array(model.inputSize[0] * model.inputSize[1] * 3), model.inputSize);
    networks.set(model, { ...model, run });
  }
  return networks.get(model);
}

async function runSession(session, output, rgb, [height, width]) {
  const pixels = new ort.Tensor(new Float32Array(rgb), [1, height, width, 3]);
  return (await session.run({ pixels }, [output]))[output].data;
}

onmessage = async ({ data: request }) => {
  try {
    postMessage({ result: await methods[request.method](request) });
  } catch (error) {
    postMessage({ error: String(error.message ?? error) });
  }
};
