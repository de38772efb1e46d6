/** What passes between the coordinator and a rank process. */
import type { ErrorCode } from "../../support/errors.js";
import type { EngineAddon, EngineRequest, StepInput, StepResult } from "../addons.js";
import type { Preparation } from "../fit-image.js";
import type { Picture } from "../job.js";

/** Where a screenshot's features may be, and their size. */
export interface FeatureLookup {
  folder: string;
  tower: string;
  bytes: number;
}

export interface Prepared extends Preparation {
  /** After a lookup. */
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
    picture: Picture;
    hold: boolean;
    keepBytes: number;
    lookup?: FeatureLookup;
  }): Promise<Prepared>;
  step(input: Omit<StepInput, "screenshots"> & { screenshots: RankRequest[] }): Promise<StepResult>;
  /** Resolves to why the file could not be written, if it could not. */
  keepFeatures(features: { id: number; path: string }): Promise<string | undefined>;
  /** Forgets a prepared screenshot that no step will name. */
  discard(id: number): Promise<void>;
  release(imageKey: string): Promise<void>;
  /** The most memory that the process has had resident. */
  peakHostBytes(): Promise<number>;
}

export type Method = keyof RankCalls;

export interface Call {
  id: number;
  method: Method;
  argument: unknown;
}

export type Reply =
  { id: number; result: unknown } | { id: number; error: { code: ErrorCode; message: string } } | "alive";

export const HEARTBEAT_MS = 1000;
