import { optionError } from "../support/errors.js";
import { listSome } from "../support/text.js";
import type { BenchmarkFacts } from "./benchmark.js";
import { fieldsText, foldName } from "./rows/fields.js";
import type { Sample } from "./sample.js";

type Filtered = Pick<Sample, "labels" | "fields" | "tags">;

/** A message lists some of a field's values, which may be millions. */
const MOST_SEEN_VALUES = 1000;

function readValues({ labels, fields, tags }: Filtered, key: string): string[] {
  const label = Object.entries(labels).find(([name, value]) => foldName(name) === key && value !== "unknown")?.[1];
  const value = label ?? fields.get(key) ?? fields.get(`metadata${key}`) ?? (key === "category" ? tags : []);
  return [value].flat().map((one) => String(one).trim().toLowerCase());
}

/** Applies `--filter`. Filters on one field widen the slice, and filters on several narrow it. */
export class SampleFilter {
  private readonly wanted: { text: string; name: string; key: string; value: string; seen: Set<string> }[];
  private hasPassed = false;

  constructor(
    private readonly benchmark: Pick<BenchmarkFacts, "path" | "fieldNames">,
    private readonly filters: readonly string[],
  ) {
    this.wanted = filters.map((text) => {
      const [name = "", value = ""] = text.split(/=(.*)/s).map((part) => part.trim());
      return { text, name, key: foldName(name), value: value.toLowerCase(), seen: new Set() };
    });
  }

  passes(sample: Filtered): boolean {
    const matched = this.wanted.filter(({ key, value, seen }) => {
      const values = readValues(sample, key);
      for (const one of values) if (seen.size < MOST_SEEN_VALUES || one === value) seen.add(one);
      return values.includes(value);
    });
    const isPassed = this.wanted.every(({ key }) => matched.some((one) => one.key === key));
    this.hasPassed ||= isPassed;
    return isPassed;
  }

  /** Throws if a filter matches none of the samples so far. Until `isLast`, only a missing field is refused. */
  check(isLast = true): void {
    const { path, fieldNames } = this.benchmark;
    const idle = this.wanted.find(({ value, seen }) => (isLast ? !seen.has(value) : seen.size === 0));
    if (idle) {
      const hint =
        idle.seen.size > 0
          ? `Its values are: ${listSome([...idle.seen].sort(), 30)}`
          : `It has no field "${idle.name}"${fieldNames ? `. ${fieldsText(fieldNames)}` : ""}`;
      throw optionError(`--filter ${idle.text} matches nothing in ${path}. ${hint}.`, "filter");
    }
    if (isLast && this.filters.length > 0 && !this.hasPassed)
      throw optionError(`No sample of ${path} passes all of --filter ${this.filters.join(", ")}.`, "filter");
  }
}
