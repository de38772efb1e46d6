import { jest } from "@jest/globals";
import { EngineBackend } from "../../src/backends/engine.js";
import { evaluate, sweep } from "../../src/index.js";
import { scratch, TOY_BENCHMARK, toyModel } from "./files";

export const FEW = { ...TOY_BENCHMARK, model: toyModel(), device: "cpu", threads: 1, maxSamples: 6 };

/** A sweep of a few toy samples, with its events, and how often the engine was loaded and asked. */
export async function countedSweep({ onEvent = (_event) => {}, ...options }) {
  const [load, answer] = [jest.spyOn(EngineBackend.prototype, "load"), jest.spyOn(EngineBackend.prototype, "answer")];
  const events = [];
  const all = { ...FEW, outputDir: scratch(), ...options };
  try {
    const result = await sweep({ ...all, onEvent: (event) => events.push(event) && onEvent(event) });
    return {
      ...result,
      outputDir: all.outputDir,
      loads: load.mock.calls.length,
      asked: answer.mock.calls.length,
      events,
      notices: events.flatMap(({ message }) => message ?? []),
      cells: events.flatMap(({ type, logs }) => (type === "checkpoint" ? logs : [])),
    };
  } finally {
    load.mockRestore();
    answer.mockRestore();
  }
}

export async function separateRun(options) {
  const [log] = await evaluate({ ...FEW, ...options });
  return JSON.parse(JSON.stringify(log));
}
