import type { ErrorCode, GelatoError } from "../../support/errors.js";
import type { EngineAddon, EngineRequest, StepInput, StepResult } from "../addons.js";
import type { ImageTiming } from "../fit-image.js";
import type { ScreenshotView } from "../job.js";

export interface FeatureLookup {
  folder: string;
  tower: string;
  bytes: number;
}

export interface PreparedView extends ImageTiming {
  featureFile?: { name: string; found: boolean };
}

/** With `keptBytes`, its owner holds on to the features, which are that long, until `keepFeatures`. */
export type RankRequest = EngineRequest & { keptBytes?: number };

export interface RankCalls extends EngineAddon {
  /**
   * Decodes and resizes a screenshot, and keeps it until a step names its id. Files stay for later, up to `keepBytes`.
   * With `hold`, the decoded screenshot stays for other views of it, until it is released.
   */
  prepare(job: {
    id: number;
    view: ScreenshotView;
    hold: boolean;
    keepBytes: number;
    lookup?: FeatureLookup;
  }): Promise<PreparedView>;
  step(input: Omit<StepInput, "screenshots"> & { screenshots: RankRequest[] }): Promise<StepResult>;
  /** Resolves to why the file could not be written, if it could not. */
  keepFeatures(features: { id: number; path: string }): Promise<string | undefined>;
  /** Forgets a prepared screenshot that no step will name. */
  discard(id: number): Promise<void>;
  release(imageKey: string): Promise<void>;
  peakHostBytes(): Promise<number>;
}

export type RankMethod = keyof RankCalls;

/** It is a process, or the simulation of one. */
export interface Rank {
  /** Resolves, with the reason, once it is gone. */
  readonly ended: Promise<GelatoError>;
  call<M extends RankMethod>(
    method: M,
    argument: Parameters<RankCalls[M]>[0],
    timeoutSeconds?: number,
  ): ReturnType<RankCalls[M]>;
  kill(): Promise<void>;
}

export interface RankCall {
  id: number;
  method: RankMethod;
  argument: unknown;
}

export type RankReply =
  { id: number; result: unknown } | { id: number; error: { code: ErrorCode; message: string } } | "alive";

export const HEARTBEAT_MS = 1000;
