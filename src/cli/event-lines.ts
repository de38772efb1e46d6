/** The lines of `--events`. Programs read them, so a field may be added but never changed. */

import { pickFigures, stepOfLog } from "../analysis/figures.js";
import type { RunEvent } from "../eval/events.js";
import { GelatoError } from "../support/errors.js";

export type EventLine = { type: string } & Record<string, unknown>;

export type Ending = { outcome: "done" | "stopped" } | { outcome: "failed"; code: string; message: string };

/** The command ended, but could not run some samples or checkpoints. */
export const incomplete = (message: string): Ending => ({ outcome: "failed", code: "INCOMPLETE", message });

export function toFailure(error: unknown): Ending {
  const message = error instanceof Error ? error.message : String(error);
  return { outcome: "failed", code: error instanceof GelatoError ? error.code : "INTERNAL", message };
}

export function toEventLine(event: RunEvent): EventLine | undefined {
  const { type } = event;
  switch (type) {
    case "notice":
      return { type, message: event.message, finding: event.finding };
    case "start":
      return {
        type,
        total: Number.isFinite(event.total) ? event.total : null,
        done: event.done,
        correct: event.correct,
      };
    case "sample": {
      const { benchmark } = event;
      if ("failure" in event) return { type: "failure", benchmark, id: event.failure.id, cause: event.failure.cause };
      const { id, is_correct, predicted_click } = event.result;
      return { type, benchmark, id, is_correct, predicted_click };
    }
    case "log":
      return { type, model: event.log.metadata.model_path, step: stepOfLog(event), ...pickFigures(event) };
    case "checkpoint": {
      const { model, logs } = event;
      const benchmarks = logs.map((stored) => ({ ...pickFigures(stored), varied: stored.varied }));
      const [first] = logs;
      return {
        type,
        model,
        label: first?.log.metadata.label ?? null,
        step: first ? stepOfLog(first) : null,
        benchmarks,
      };
    }
    // A download tells of every chunk, and a table repeats all the checkpoints before it.
    case "download":
    case "table":
      return undefined;
  }
}
