/** The table and the headline figures in which each benchmark's results are published. */
import { sum } from "../support/units.js";
import { addTallies, groupBy, type Scored, type Tally, tally } from "./breakdowns.js";
import type { BenchmarkFamily, Labels } from "./labels.js";

export interface Customary {
  /** The keys are the rows, and then the columns. */
  groups: Record<string, Record<string, Tally>> | null;
  /** Figures beside the plain accuracy, as shares. */
  headlines: Record<string, number>;
}

const TABLES: Partial<Record<BenchmarkFamily, [rows: keyof Labels, columns: keyof Labels]>> = {
  "screenspot-pro": ["group", "ui_type"],
  screenspot: ["platform", "ui_type"],
  "ui-vision": ["split", "ui_type"],
  "mmbench-gui": ["platform", "split"],
  "venusbench-gd": ["split", "platform"],
  "ui-i2e-bench": ["ui_type", "split"],
};

const VENUS_LEVELS = {
  "basic tasks": ["element", "spatial", "visual"],
  "advanced tasks": ["reasoning", "functional", "refusal"],
};

const toShare = ({ correct, total }: Tally): number => correct / total;
const averageShares = (tallies: Tally[]): number => sum(tallies.map(toShare)) / tallies.length;
const toShares = (tallies: Record<string, Tally>): Record<string, number> =>
  Object.fromEntries(Object.entries(tallies).map(([name, counts]) => [name, toShare(counts)]));

/** A level that lacks a task, as in a run without refusals, would not be the published figure. */
function venusLevels(byTask: Record<string, Tally>): Record<string, Tally> {
  return Object.fromEntries(
    Object.entries(VENUS_LEVELS).flatMap(([level, tasks]) => {
      const tallies = tasks.flatMap((task) => byTask[task] ?? []);
      return tallies.length === tasks.length ? [[level, addTallies(tallies)]] : [];
    }),
  );
}

export function tabulateCustomary(family: BenchmarkFamily | undefined, samples: readonly Scored[]): Customary {
  // Rows of no published benchmark have groups if they came in ScreenSpot-Pro's fields.
  const hasGroups = !family && samples.some(({ labels }) => labels.group);
  const [rows, columns] = (hasGroups ? TABLES["screenspot-pro"] : family && TABLES[family]) ?? [];
  if (!rows || !columns || samples.length === 0) return { groups: null, headlines: {} };
  const groups = groupBy(samples, rows, (row) => groupBy(row, columns, tally));
  const bySplit = groupBy(samples, "split", tally);
  const splits = toShares(bySplit);
  const meanOver = (title: string, names: string[]): Record<string, number> => {
    const tallies = names.flatMap((name) => bySplit[name] ?? []);
    return tallies.length === names.length ? { [title]: averageShares(tallies) } : {};
  };
  const headlines: Partial<Record<BenchmarkFamily, Record<string, number>>> = {
    screenspot: {
      "micro average": toShare(tally(samples)),
      "macro average": averageShares(Object.values(groups).flatMap((row) => Object.values(row))),
    },
    "ui-vision": { ...splits, ...meanOver("mean of the three splits", ["basic", "functional", "spatial"]) },
    "venusbench-gd": toShares(venusLevels(bySplit)),
    "ui-i2e-bench": { ...toShares(groupBy(samples, "platform", tally)), ...splits },
    "mmbench-gui": { ...splits, ...meanOver("mean of basic and advanced", ["basic", "advanced"]) },
  };
  return { groups, headlines: (family && headlines[family]) ?? {} };
}
