/** A sweep has a cell for every combination of the values that `--vary` lists. */

import { flagName } from "../../options/flags.js";
import { findPreset } from "../../options/presets.js";
import { evaluateOptions } from "../../options/schemas.js";
import { type RunSettings, resolveSettings } from "../../options/settings.js";
import type { Axis, Setting, Variable } from "../../options/vary.js";
import { GelatoError, OptionError, Problems } from "../../support/errors.js";
import { printable } from "../../support/text.js";
import type { Notify } from "../../support/watcher.js";

type Options = Record<string, unknown>;

export interface Cell {
  /** A separate run would have these. They have no defaults, which would leave a checkpoint's preset nothing to set. */
  options: Options;
  /** It has the grid's values, by flag. */
  varied: Record<string, string>;
}

/** Where an option is on in some cells and off in others, these apply only to one of the two kinds. */
const DEPENDENTS: { on: Variable; appliesIfOn: boolean; names: Variable[] }[] = [
  { on: "zoom", appliesIfOn: true, names: ["zoomEdge", "zoomEnlarge", "zoomSteps"] },
  { on: "promptFile", appliesIfOn: false, names: ["promptMode"] },
];

/** The last axis changes fastest. Without axes, there is one cell. */
export function listCells(axes: readonly Axis[], given: object): Cell[] {
  const common = Object.entries(given).filter(([name]) => name in evaluateOptions.shape);
  const combinations = axes.reduce<[Variable, Setting][][]>(
    (rows, { name, settings }) => rows.flatMap((row) => settings.map((one) => [...row, [name, one]] as typeof row)),
    [[]],
  );
  const switched = DEPENDENTS.filter(({ on }) =>
    axes.some(({ name, settings }) => name === on && new Set(settings.map(({ value }) => !value)).size > 1),
  );
  const cells = combinations.map((row): Cell => {
    const isOn = (option: Variable): boolean => row.some(([name, { value }]) => name === option && value);
    const idle: string[] = switched.flatMap(({ on, appliesIfOn, names }) => (isOn(on) === appliesIfOn ? [] : names));
    const applies = ([name]: [string, unknown]): boolean => !idle.includes(name);
    const values = row.map(([name, { value }]): [string, unknown] => [name, value]);
    return {
      options: Object.fromEntries([...common, ...values].filter(applies)),
      varied: Object.fromEntries(row.filter(applies).map(([name, { text }]) => [flagName(name), text])),
    };
  });
  return [...new Map(cells.map((cell) => [JSON.stringify(cell.varied), cell])).values()];
}

export function nameCell({ varied }: Pick<Cell, "varied">): string {
  return printable(Array.from(Object.entries(varied), (pair) => pair.join("=")).join(" "));
}

/** `own` is what the sweep knows of one checkpoint. */
export function resolveCell(cell: Cell, own: Options, notify: Notify): Promise<RunSettings> {
  return resolveSettings(evaluateOptions, { ...cell.options, ...own }, notify);
}

/** Calls `make` for each cell. It throws with the problems of them all, each under the first cell that has it. */
export async function forEachCell<One extends Pick<Cell, "varied">, Value>(
  cells: readonly One[],
  make: (cell: One) => Promise<Value>,
): Promise<Value[]> {
  const made: Value[] = [];
  const faults = new Map<string, { cell: One; error: GelatoError; count: number }>();
  for (const cell of cells) {
    try {
      made.push(await make(cell));
    } catch (error) {
      if (!(error instanceof GelatoError) || error.code === "ABORTED") throw error;
      const known = faults.get(error.message) ?? { cell, error, count: 0 };
      faults.set(error.message, { ...known, count: known.count + 1 });
    }
  }
  const problems = new Problems();
  for (const { cell, error, count } of faults.values()) {
    // What befalls every cell is no cell's fault.
    if (count === cells.length) throw error;
    const place = `In the cell ${nameCell(cell)}${count > 1 ? ` and ${count - 1} more` : ""}: `;
    if (!(error instanceof OptionError))
      problems.add(
        error.code,
        Array.from(error.problems, (one) => place + one),
      );
    else problems.addError(new OptionError(error.problems.map((one) => [place + one, error.findFlags(one)])));
  }
  problems.throwIfAny();
  return made;
}

/** Refuses a grid whose cells contradict themselves under the preset of each of these models. */
export async function checkCells(cells: readonly Cell[], models: readonly string[]): Promise<void> {
  const errors: unknown[] = [];
  const ofEachPreset = new Map(models.map((model) => [findPreset(model), model]));
  for (const model of ofEachPreset.values())
    await forEachCell(cells, (cell) => resolveCell(cell, { model }, () => {})).catch((error) => errors.push(error));
  if (errors.length === ofEachPreset.size) throw errors[0];
}
