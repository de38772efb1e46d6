import { type Input, pinFirstWindows, requireInputs } from "../../eval/preflight.js";
import { parseOptions } from "../../options/parse.js";
import { evaluateOptions } from "../../options/schemas.js";
import type { Variable } from "../../options/vary.js";
import { Findings } from "../../support/findings.js";
import type { Watcher } from "../../support/watcher.js";
import { type Cell, forEachCell } from "./grid.js";

export interface ReadCell extends Cell {
  inputs: Input[];
  findings: Findings;
}

/** Of the options that can vary, these decide what the samples are. */
const READING: readonly Variable[] = ["language", "includeRefusal", "boxFormat", "instructionOnly"];

/** Reads the benchmarks' first windows, once for all the cells that read them alike. */
export async function readCells(
  cells: readonly Cell[],
  own: { model: string | undefined; outputDir: string },
  watcher: Watcher,
): Promise<ReadCell[]> {
  const read = async ({ options }: Cell): Promise<Pick<ReadCell, "inputs" | "findings">> => {
    const settings = parseOptions(evaluateOptions, { ...options, ...own });
    const findings = new Findings(watcher.notify, settings.accept);
    const inputs = await requireInputs(settings, { ...watcher, notify: findings.notify });
    findings.refuseInvalid();
    await pinFirstWindows(inputs, watcher.signal);
    return { inputs, findings };
  };
  const known = new Map<string, Promise<Pick<ReadCell, "inputs" | "findings">>>();
  return forEachCell(cells, async (cell) => {
    const key = JSON.stringify(READING.map((name) => cell.options[name]));
    const inputs = known.get(key) ?? read(cell);
    known.set(key, inputs);
    return { ...cell, ...(await inputs) };
  });
}
