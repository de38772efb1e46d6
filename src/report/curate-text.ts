import {
  type Curation,
  type CurationCounts,
  type Drop,
  type DropReason,
  type Gap,
  isGap,
  type Misfires,
} from "../analysis/curation.js";
import { quoted } from "../support/shell.js";
import { printable } from "../support/text.js";
import { counted, percent, sum } from "../support/units.js";
import { textTable } from "./text-table.js";

const MOST_GROUPS_SHOWN = 50;
const MANY = 0.1;

const WORDS: Record<DropReason, [title: string, beforeLog: string]> = {
  unreadable: ["Unreadable", ""],
  refusal: ["Refusal target", ", not asked in "],
  failed: ["Failed", " in "],
  not_asked: ["Not asked", " in "],
  bad_target: ["Impossible target", " in "],
  solved: ["Solved", " by "],
  missed: ["Missed", " by "],
  too_few_hits: ["Too few hits", " in "],
  too_many_hits: ["Too many hits", " in "],
};

function nameDrop({ reason, log }: Drop): string {
  return printable(`${WORDS[reason].join("")}${log ?? ""}`);
}

/** Gives a line for each kind of row that was dropped with no verdict. */
export function gapWarnings(dropped: readonly Drop[], firstFault = ""): string[] {
  return dropped.flatMap(({ reason, log, rows }) => {
    const causes: Record<Gap, string> = {
      unreadable: `for being unreadable. The first is ${firstFault}`,
      refusal: `for an absent target, which ${log} did not ask about. A run with --include-refusal does`,
      failed: `for failing in ${log}, whose "failed" says why. --resume tries them again`,
      not_asked: `for having no answer in ${log}. Its run is unfinished, or had -n or --filter`,
      bad_target: `for a box in ${log} that is inverted, off its image or under a pixel. gelato-eval check names them`,
    };
    return isGap(reason) ? `${counted(rows, "row")} dropped unjudged, ${causes[reason]}.` : [];
  });
}

/** Such answers are misses, but they may say more about a setting than about a row. */
export function noClickWarnings(log: string, { samples, cutOff, noClick }: Misfires): string[] {
  if (cutOff === 0 && noClick < MANY * samples) return [];
  const advice =
    cutOff > 0 ? `, ${cutOff} of them cut off. Raise --max-new-tokens` : '. Each has an "error_msg" in that log';
  return noClick === 0
    ? []
    : [`In ${log}, ${noClick} of ${samples} rows have an answer with no click${advice}. They count as misses.`];
}

function groupTable(column: string, groups: Curation["groups"][string], whole: CurationCounts): string {
  const ruled = ({ dropped }: CurationCounts): Drop[] => dropped.filter(({ reason }) => !isGap(reason));
  const hasGaps = ruled(whole).length < whole.dropped.length;
  // Two logs under one rule are told apart by their order.
  const titles = ruled(whole).map((drop, _, all) => {
    const alike = all.filter(({ reason }) => reason === drop.reason);
    return `${WORDS[drop.reason][0]}${alike.length > 1 ? ` ${alike.indexOf(drop) + 1}` : ""}`;
  });
  const rows = groups.slice(0, MOST_GROUPS_SHOWN).map((group) => {
    const unjudged = sum(group.dropped.map(({ reason, rows }) => (isGap(reason) ? rows : 0)));
    const counts = [group.rows, ...(hasGaps ? [unjudged] : []), ...ruled(group).map(({ rows }) => rows), group.kept];
    return [printable(group.value ?? ""), ...counts.map(String)];
  });
  const table = textTable([[printable(column), "Rows", ...(hasGaps ? ["Unjudged"] : []), ...titles, "Kept"], ...rows]);
  return groups.length > rows.length ? `${table}\nand more groups, which --json gives` : table;
}

function flagsText({ imagesDir, field = [], boxFormat, language }: Curation["read_with"]): string {
  return [
    ["-i", imagesDir],
    ...field.map((one) => ["--field", one]),
    ["--box-format", boxFormat],
    ["--language", language],
  ]
    .flatMap(([flag, value]) => (value ? `${flag} ${quoted(value)}` : []))
    .join(" ");
}

function outcomeLines({ output, kept, read_with }: Curation): string[] {
  if (output === null) return [];
  const flags = flagsText(read_with);
  return [
    `Wrote ${counted(kept, "row")} to ${output}`,
    ...(read_with.imagesDir ? [`Its image paths are unchanged, and start from ${read_with.imagesDir}`] : []),
    ...(flags ? [`To run on it, add: ${flags}`] : []),
  ].map(printable);
}

export function curateText(curation: Curation): string {
  const { rows, kept, dropped, groups } = curation;
  const line = (title: string, count: number): string[] => [title, String(count), percent(count / rows)];
  return [
    textTable([
      ["Rows", String(rows), ""],
      ...dropped.map((drop) => line(nameDrop(drop), drop.rows)),
      line("Kept", kept),
    ]),
    ...Object.entries(groups).map(([column, values]) => groupTable(column, values, curation)),
    outcomeLines(curation).join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}
