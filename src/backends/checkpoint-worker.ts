/** The thread that `openCheckpointOffThread` starts. */
import { parentPort, workerData } from "node:worker_threads";
import type { StoredTensor } from "../engine/checkpoint/stored-tensor.js";
import { GelatoError } from "../support/errors.js";
import { type Slices, sliced } from "../support/slices.js";
import { inspectCheckpoint } from "./checkpoint.js";
import type { Assignment, Report } from "./checkpoint-thread.js";

const { settings, env } = workerData as Assignment;
process.env = env; // the caller's may be a sandbox's, as under Jest

const tell = (report: Report): void => parentPort?.postMessage(report);
const inSlices = (tensors: readonly StoredTensor[]): Slices<StoredTensor> =>
  sliced(tensors, ({ pieces, scale }) => 1 + pieces.length + (scale?.values.pieces.length ?? 0));

try {
  const { facts, processor, sets } = await inspectCheckpoint(settings, {
    notify: (notice) => tell({ notice }),
    onDownload: (download) => tell({ download }),
  });
  tell({
    inspection: {
      facts: { ...facts, files: { ...facts.files, tensors: [] } },
      tensors: inSlices(facts.files.tensors),
      processor: processor.pack(),
      sets: sets.map((set) => ({ ...set, tensors: inSlices(set.tensors) })),
    },
  });
} catch (error) {
  if (!(error instanceof GelatoError)) throw error;
  tell({ refusal: { code: error.code, problems: error.problems } });
}
