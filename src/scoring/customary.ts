/** The table and the headline figures in which each benchmark's results are published. */
import { sum } from "../support/units.js";
import { groupBy, type Scored, type Tally, tally } from "./breakdowns.js";
import type { BenchmarkFamily, Labels } from "./labels.js";

export interface Customary {
  /** By row, then by column. */
  groups: Record<string, Record<string, Tally>> | null;
  /** Figures beside the plain accuracy, as shares. */
  headlines: Record<string, number>;
}

const TABLES: Partial<Record<BenchmarkFamily, [rows: keyof Labels, columns: keyof Labels]>> = {
  "screenspot-pro": ["group", "ui_type"],
  screenspot: ["platform", "ui_type"],
  "ui-vision": ["split", "ui_type"],
  "mmbench-gui": ["platform", "split"],
};

const shareOf = ({ correct, total }: Tally): number => correct / total;
const meanOf = (tallies: Tally[]): number => sum(tallies.map(shareOf)) / tallies.length;

export function customaryOf(family: BenchmarkFamily | undefined, samples: readonly Scored[]): Customary {
  const [rows, columns] = (family && TABLES[family]) ?? [];
  if (!rows || !columns || samples.length === 0) return { groups: null, headlines: {} };
  const groups = groupBy(samples, rows, (row) => groupBy(row, columns, tally));
  const bySplit = groupBy(samples, "split", tally);
  const splits = Object.fromEntries(Object.entries(bySplit).map(([split, counts]) => [split, shareOf(counts)]));
  const headlines: Partial<Record<BenchmarkFamily, Record<string, number>>> = {
    screenspot: {
      "micro average": shareOf(tally(samples)),
      "macro average": meanOf(Object.values(groups).flatMap((row) => Object.values(row))),
    },
    "ui-vision": splits,
    "mmbench-gui": {
      ...splits,
      ...(bySplit.basic &&
        bySplit.advanced && { "mean of basic and advanced": meanOf([bySplit.basic, bySplit.advanced]) }),
    },
  };
  return { groups, headlines: (family && headlines[family]) ?? {} };
}
