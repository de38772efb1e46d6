import { parentPort, workerData } from "node:worker_threads";
import { GelatoError } from "../support/errors.js";
import { openCheckpoint } from "./checkpoint.js";
import type { CheckpointFacts, MethodCall, Outcome, WorkerInput, WorkerMessage } from "./checkpoint-thread.js";

const { settings, env } = workerData as WorkerInput;
process.env = env; // the caller's may be a sandbox's, as under Jest

const tell = (message: WorkerMessage): void => parentPort?.postMessage(message);

async function attempt<T>(work: () => T | Promise<T>): Promise<Outcome<T>> {
  try {
    return { value: await work() };
  } catch (error) {
    return error instanceof GelatoError ? { code: error.code, problems: error.problems } : { error };
  }
}

async function open(): Promise<CheckpointFacts> {
  const checkpoint = await openCheckpoint(settings, {
    notify: (notice) => tell({ notice }),
    onDownload: (download) => tell({ download }),
  });
  const methods = { ...checkpoint, ...checkpoint.guard };
  parentPort?.on("message", async ({ method, args, port, done }: MethodCall) => {
    port.postMessage(await attempt(() => Reflect.apply(methods[method] as () => unknown, undefined, args)));
    Atomics.store(done, 0, 1);
    Atomics.notify(done, 0);
  });
  const { files, commit, storage, fit, thinking } = checkpoint;
  return { files, commit, storage, fit, thinking };
}

tell({ opened: await attempt(open) });
