/** What passes between the coordinator and a rank process. */
import type { Region, Size } from "../../geometry/shapes.js";
import type { ImageSource } from "../../images/decode.js";
import type { ErrorCode } from "../../support/errors.js";
import type { EngineAddon } from "../addons.js";
import type { Preparation } from "../fit-image.js";

export interface RankCalls extends EngineAddon {
  /** Decodes and resizes a screenshot, and keeps it until a step names its id. Files stay for later, up to `keepBytes`. */
  prepare(job: { id: number; image: ImageSource; crop?: Region; size: Size; keepBytes: number }): Promise<Preparation>;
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
