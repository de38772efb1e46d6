/**
 * Keeps a checkpoint on a thread of its own, for a caller whose event loop has other work. Building a tokenizer takes
 * most of a second and cannot be done in parts, so the tokenizer stays on that thread.
 */
import { join } from "node:path";
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from "node:worker_threads";
import type { WeightsGuard } from "../engine/loading.js";
import { closedError, type ErrorCode, GelatoError } from "../support/errors.js";
import type { Finding } from "../support/findings.js";
import { PACKAGE_ROOT } from "../support/package.js";
import { untilAborted } from "../support/stopping.js";
import type { DownloadProgress, Watcher } from "../support/watcher.js";
import type { Checkpoint, CheckpointSettings, LocalCheckpoint } from "./checkpoint.js";

type OwnMethod = "encode" | "decode" | "fingerprint" | "isIdentified" | "firstReleaseFingerprint" | "readAhead";
type Method = OwnMethod | keyof WeightsGuard;

export interface WorkerInput {
  settings: CheckpointSettings;
  env: NodeJS.ProcessEnv;
}

export type CheckpointFacts = Omit<Checkpoint, OwnMethod | "guard">;

export interface MethodCall {
  method: Method;
  args: unknown[];
  /** The worker posts the outcome to this port, and then sets `done`. */
  port: MessagePort;
  done: Int32Array;
}

export type Outcome<T> = { value: T } | { code: ErrorCode; problems: readonly string[] } | { error: unknown };

export type WorkerMessage =
  { notice: string | Finding } | { download: DownloadProgress } | { opened: Outcome<CheckpointFacts> };

/** A caller that waits without its event loop would not hear that the thread has died. */
const LONGEST_WAIT_MS = 60_000;

function unwrap<T>(outcome: Outcome<T>): T {
  if ("value" in outcome) return outcome.value;
  throw "code" in outcome ? new GelatoError(outcome.code, outcome.problems) : outcome.error;
}

/** The thread lasts until the checkpoint's `close`, but does not keep the process alive. */
export async function openCheckpointOffThread(
  settings: CheckpointSettings,
  watcher: Watcher,
): Promise<Omit<LocalCheckpoint, "withSettings">> {
  const cloneable = Object.entries(settings).filter(([, value]) => typeof value !== "function");
  // Given as the option `env`, a NODE_OPTIONS that concerns the whole process would be refused.
  const workerData: WorkerInput = {
    settings: Object.fromEntries(cloneable) as CheckpointSettings,
    env: { ...process.env },
  };
  const worker = new Worker(join(PACKAGE_ROOT, "dist/backends/checkpoint-worker.js"), { workerData, execArgv: [] });
  const crashed = (): GelatoError => new GelatoError("ENGINE_CRASHED", `The thread that holds ${settings.model} died.`);
  let ending: GelatoError | undefined;
  const opening = new Promise<CheckpointFacts>((resolve, reject) => {
    worker.on("error", reject).on("exit", () => {
      ending ??= crashed();
      reject(ending);
    });
    worker.on("message", (message: WorkerMessage) => {
      try {
        if ("opened" in message) resolve(unwrap(message.opened));
        else if ("notice" in message) watcher.notify(message.notice);
        else watcher.onDownload?.(message.download);
      } catch (error) {
        reject(error);
      }
    });
  });
  const close = async (): Promise<void> => {
    ending ??= closedError();
    await worker.terminate();
  };
  const start = (method: Method, args: unknown[]): Pick<MethodCall, "port" | "done"> => {
    if (ending) throw ending;
    const [{ port1, port2 }, done] = [new MessageChannel(), new Int32Array(new SharedArrayBuffer(4))];
    worker.postMessage({ method, args, port: port2, done } satisfies MethodCall, [port2]);
    return { port: port1, done };
  };
  const callSync = <T>(method: Method, args: unknown[]): T => {
    const { port, done } = start(method, args);
    Atomics.wait(done, 0, 0, LONGEST_WAIT_MS);
    const outcome: Outcome<T> = receiveMessageOnPort(port)?.message ?? { error: crashed() };
    port.close();
    return unwrap(outcome);
  };
  const call = async <T>(method: Method, ...args: unknown[]): Promise<T> => {
    const { port } = start(method, args);
    const outcome = await new Promise<Outcome<T>>((resolve, reject) =>
      port.on("message", resolve).on("close", () => reject(ending ?? crashed())),
    );
    port.close();
    return unwrap(outcome);
  };

  try {
    const facts = await untilAborted(watcher.signal, opening);
    worker.unref();
    return {
      ...facts,
      encode: (...args) => callSync("encode", args),
      decode: (...args) => callSync("decode", args),
      fingerprint: () => call("fingerprint"),
      isIdentified: () => call("isIdentified"),
      guard: { stampWeights: () => call("stampWeights"), checkLoaded: (...args) => call("checkLoaded", ...args) },
      readAhead: () => call("readAhead"),
      firstReleaseFingerprint: () => call("firstReleaseFingerprint"),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
