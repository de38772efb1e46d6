import type { Backend } from "../backends/backend.js";
import type { RunSettings } from "../options/settings.js";
import type { RunSpec } from "../runs/run-spec.js";
import type { Findings } from "../support/findings.js";
import type { RunEvent } from "./events.js";
import type { History } from "./history.js";
import type { Leader } from "./nodes/leader.js";
import type { RunPlan } from "./preflight.js";
import type { ResponseCache } from "./response-cache.js";

export interface Run {
  settings: RunSettings;
  plan: RunPlan;
  spec: RunSpec;
  /** It has all that the run has been told so far, and takes what it is told later. */
  findings: Findings;
  backend: Backend;
  /** Loads the backend at its first call. Resolves to the seconds that took. */
  load(): Promise<number>;
  cache?: ResponseCache;
  /** It is set when other nodes share the work. */
  leader?: Leader;
  nodes: number;
  /** A run without an output folder has none. */
  history?: History;
  /** The logs' file names contain it. */
  modelName: string;
  signal?: AbortSignal;
  onEvent(event: RunEvent): void;
}
