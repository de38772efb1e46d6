/** Finds the samples that an address means. What this report does not have is dropped from it. */
import type { Gallery, PageLog } from "../data.js";
import type { Address, Field } from "./address.js";
import { type Answer, DATA, isOffScreenshot, pairLogs, type Sample, unpackAnswers } from "./samples.js";

// Only these are in the page at once, however many samples there are.
export const PER_PAGE = 12;

type Verdict = [text: string, holds: (answer: Answer | undefined, sample: Sample) => unknown];

const VERDICTS = new Map<string, Verdict>([
  ["hit", ["hit", (answer) => answer?.correct]],
  ["miss", ["miss", (answer) => answer && !answer.correct]],
  ["off-screen", ["click off the screen", (answer, { size }) => answer?.click && isOffScreenshot(answer.click, size)]],
  ["refused", ["refused", (answer) => answer && !answer.click && !answer.unparsed]],
  ["unparsed", ["no click in the response", (answer) => answer?.unparsed]],
  ["absent", ["not in this log", (answer) => !answer]],
]);

export type Choices = Partial<Record<Field, [value: string, text: string][]>>;

export interface Selection {
  address: Address;
  /** The address asked for these in vain. */
  dropped: Field[];
  /** The options of each select. */
  choices: Choices;
  /** A, and B if there is one. */
  logs: PageLog[];
  samples: Sample[];
  /** These pass the filters. */
  found: Sample[];
  page: number;
  pages: number;
  open: Sample | undefined;
}

function matches(sample: Sample, address: Address): boolean {
  const { answers, groups, instruction, image } = sample;
  const texts = (): string[] => unpackAnswers(sample).flatMap(({ question, response }) => [question.id, response]);
  const text = address.text.trim().toLowerCase();
  return (
    [address["verdict-a"], address["verdict-b"]].every(
      (verdict, side) => !verdict || VERDICTS.get(verdict)?.[1](answers[side], sample),
    ) &&
    (!address.group || groups.includes(address.group)) &&
    (!text || [instruction, image, ...texts()].join("\n").toLowerCase().includes(text))
  );
}

function chooseLogs({ logs }: Gallery, { a, b }: Address): PageLog[] {
  if (!a && !b && logs.length === 2) return logs;
  const named = (name: string): PageLog | undefined => logs.find((log) => log.name === name);
  const first = named(a) ?? logs.find(({ name }) => name !== b) ?? (logs[0] as PageLog);
  const second = named(b);
  return second && second !== first ? [first, second] : [first];
}

function listChoices(gallery: Gallery, logs: readonly PageLog[], samples: readonly Sample[]): Choices {
  const plain = (values: string[]): [string, string][] => values.map((value) => [value, value]);
  const names = plain(gallery.logs.map(({ name }) => name));
  const verdicts = [...VERDICTS]
    .filter(([value]) => value !== "absent" || logs.length > 1)
    .map(([value, [text]]): [string, string] => [value, text]);
  return {
    benchmark: plain(DATA.galleries.map(({ title }) => title)),
    a: names,
    b: [["", "none"], ...names],
    "verdict-a": [["", "any"], ...verdicts],
    "verdict-b": [["", "any"], ...(logs.length > 1 ? verdicts : [])],
    group: [["", "any"], ...plain([...new Set(samples.flatMap(({ groups }) => groups))].sort())],
  };
}

export function select(wanted: Address): Selection {
  const gallery = DATA.galleries.find(({ title }) => title === wanted.benchmark) ?? (DATA.galleries[0] as Gallery);
  const logs = chooseLogs(gallery, wanted);
  const samples = pairLogs(logs);
  const choices = listChoices(gallery, logs, samples);
  const address = { ...wanted, benchmark: gallery.title, a: logs[0]?.name ?? "", b: logs[1]?.name ?? "" };
  for (const field of ["verdict-a", "verdict-b", "group"] as const)
    if (!choices[field]?.some(([value]) => value === address[field])) address[field] = "";

  const found = samples.filter((sample) => matches(sample, address));
  const open = wanted.sample
    ? (samples.find(({ id }) => id === wanted.sample) ??
      samples.find((sample) => unpackAnswers(sample).some(({ question }) => question.id === wanted.sample)))
    : undefined;
  const pages = Math.max(1, Math.ceil(found.length / PER_PAGE));
  const position = open ? found.indexOf(open) : -1;
  const asked = position >= 0 ? Math.floor(position / PER_PAGE) + 1 : Number.parseInt(wanted.page, 10) || 1;
  const page = Math.min(Math.max(1, asked), pages);
  Object.assign(address, { page: page > 1 ? String(page) : "", sample: open ? wanted.sample : "" });
  const dropped = (Object.keys(wanted) as Field[]).filter(
    (field) => field !== "page" && wanted[field] && wanted[field] !== address[field],
  );
  return { address, dropped, choices, logs, samples, found, page, pages, open };
}
