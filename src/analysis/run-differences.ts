/** Sentences on why the figures of two runs may not be comparable. */
import { groups } from "d3-array";
import { differingAmong, REFUSALS, type Setting, settingText } from "../runs/run-settings.js";
import { methodNotes, type StoredRun, type StoredSample, unaskedCount } from "../runs/stored-run.js";
import { counted } from "../support/units.js";
import { groupRuns, type RunGroup } from "./run-names.js";

const MOST_NAMES = 3;
const prose = new Intl.ListFormat("en-GB");

function listed(names: readonly string[]): string {
  const rest = names.length - MOST_NAMES + 1;
  return prose.format(rest > 1 ? [...names.slice(0, MOST_NAMES - 1), `${rest} others`] : names);
}

const has = (names: readonly string[]): string => `${listed(names)} ${names.length > 1 ? "have" : "has"}`;
const listRefusals = ({ samples }: StoredRun): StoredSample[] =>
  samples.filter(({ box_type }) => box_type === "refusal");
const valuesText = (settings: readonly Setting[], run: StoredRun): string =>
  settings.flatMap((setting) => settingText(setting, run) ?? []).join(", ");

/** The runs are of one benchmark. `figures` are those that the sentence stands beside. */
export function refusalNotes(
  runs: readonly StoredRun[],
  names: readonly string[],
  figures: "official" | "paired",
): string[] {
  const sides = runs.map((run, at) => ({ run, name: names[at] ?? "", refusals: listRefusals(run) }));
  const asked = sides.filter(({ refusals }) => refusals.length > 0);
  const spared = sides.filter(({ run, refusals }) => refusals.length === 0 && !REFUSALS.read(run));
  const [first] = spared;
  if (!first) return [];
  const { benchmark, known } = first.run;
  const isOfficial = figures === "official" && spared.some(({ run }) => run.officialTotal !== null);
  if (asked.length === 0) {
    const count = known ? unaskedCount(first.run) : 0;
    const fate = isOfficial ? "Official accuracy counts them as misses" : "They are not in these figures";
    return count > 0 ? [`No run of ${benchmark} was asked its ${counted(count, "refusal sample")}. ${fate}.`] : [];
  }
  const count = Math.max(...asked.map(({ refusals }) => refusals.length));
  const [who, others] = [asked, spared].map((some) => listed(some.map(({ name }) => name)));
  const right = asked[0]?.refusals.filter(({ is_correct }) => is_correct).length;
  const sample = `the ${counted(count, "refusal sample")} of ${benchmark}`;
  const told =
    asked.length > 1 ? `Only ${who} were asked ${sample}` : `Only ${who} was asked ${sample}, and got ${right} right`;
  if (figures === "paired") return [`${told}. The comparison leaves them out.`];
  return [`${told}.${isOfficial ? ` They count as misses for ${others}.` : ""}`];
}

/** The runs are of one benchmark. `isNamed` says which settings their names already tell. */
function settingNotes(
  runs: readonly StoredRun[],
  names: readonly string[],
  isNamed: (setting: Setting) => boolean,
): string[] {
  const hasRefusals = runs.some((run) => listRefusals(run).length > 0);
  const settings = differingAmong(runs).filter(
    (setting) =>
      !setting.ofModel &&
      !isNamed(setting) &&
      !(setting === REFUSALS && hasRefusals) &&
      !(setting.name === "thinking" && runs.some((run) => methodNotes(run).includes("thinking"))),
  );
  if (settings.length === 0) return [];
  const clauses = groups(runs.entries(), ([, run]) => valuesText(settings, run))
    .filter(([values]) => values)
    .map(([values, alike]) => `${has(alike.map(([at]) => names[at] ?? ""))} ${values}`);
  return [`The settings differ on ${runs[0]?.benchmark}: ${clauses.join("; ")}.`];
}

function columnNotes(rows: readonly RunGroup[], benchmark: string): Record<"refusals" | "settings", string[]> {
  const present = rows.filter(({ runs }) => runs.has(benchmark));
  const [runs, names] = [present.map((row) => row.runs.get(benchmark) as StoredRun), present.map(({ name }) => name)];
  const isNamed = (setting: Setting): boolean => present.every(({ varied }) => varied.includes(setting));
  return { refusals: refusalNotes(runs, names, "official"), settings: settingNotes(runs, names, isNamed) };
}

/** The text is empty where a row has the same settings on every benchmark. */
function rowDifference(row: RunGroup, benchmarks: readonly string[]): string {
  const runs = benchmarks.flatMap((benchmark) => row.runs.get(benchmark) ?? []);
  const settings = differingAmong(runs).filter(({ ofBenchmark, ofModel }) => !ofBenchmark && !ofModel);
  return groups(runs, (run) => valuesText(settings, run))
    .filter(([values]) => values)
    .map(([values, alike]) => `${values} on ${prose.format(alike.map(({ benchmark }) => benchmark))}`)
    .join("; ");
}

/** Says how the runs of each column differ, and those of each row, beyond what the rows' names say. */
export function tableDifferences(runs: readonly StoredRun[], benchmarks: readonly string[]): string[] {
  const rows = groupRuns(runs);
  const columns = benchmarks.map((benchmark) => columnNotes(rows, benchmark));
  return [
    ...columns.flatMap(({ refusals }) => refusals),
    ...columns.flatMap(({ settings }) => settings),
    ...groups(rows, (row) => rowDifference(row, benchmarks))
      .filter(([text]) => text)
      .map(([text, alike]) => `${has(alike.map(({ name }) => name))} ${text}.`),
  ];
}
