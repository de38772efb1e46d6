import { jest } from "@jest/globals";
import { EngineBackend } from "../../src/backends/engine.js";
import { evaluate, sweep } from "../../src/index.js";
import { readJson, scratch, TOY_BENCHMARK, toyModel } from "./files";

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

/**
 * A rank takes longer to start than a toy takes to answer. So this gives a kind of `test` whose checkpoints all run in
 * one sweep, on the same ranks. Each test makes its checkpoint with `makeModel`, and gets its log in `check`.
 */
export function onSharedRanks(options = {}) {
  const makers = [];
  let running: ReturnType<typeof sweepAll> | undefined;

  async function sweepAll() {
    const models = await Promise.all(makers.map(async (make) => make()));
    const { logs, failures, loads } = await countedSweep({
      ...{ promptMode: "gelato", includeRefusal: true, dtype: "float32", maxSamples: undefined },
      ...{ coordinates: "thousandths", featureCache: 0, imageCache: 0 },
      ...options,
      model: models,
    });
    expect(loads).toBeGreaterThanOrEqual(logs.length); // no checkpoint was answered from another's log
    return { models, logs: logs.map(readJson), failures };
  }

  return (title, makeModel, check) => {
    const index = makers.push(makeModel) - 1;
    test(title, async () => {
      running ??= sweepAll();
      const { models, logs, failures } = await running;
      const log = logs.find(({ metadata }) => metadata.model_path === models[index]);
      if (!log) throw new Error(failures.find(({ model }) => model === models[index])?.cause ?? "It has no log.");
      await check(log);
    });
  };
}
