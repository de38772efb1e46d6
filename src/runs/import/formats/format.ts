/** What every kind of result file comes to, and the cells that several of them share. */
import { z } from "zod";
import type { Point, Region, Size } from "../../../geometry/shapes.js";
import type { FinishReason } from "../../../grounding/pass.js";
import type { Metadata } from "../../log.js";

export type Cells = Readonly<Record<string, unknown>>;

/** One sample, as another tool recorded it. What the file does not say is unset. */
export interface Answer {
  id?: string;
  /** Its number in the benchmark, from zero. */
  position?: number;
  response: string;
  /** A row may list several responses. These are those after the first, and how each of them all ended. */
  further?: string[];
  endings?: FinishReason[];
  reasoning?: string;
  finish_reason?: FinishReason;
  /** Its question and target, as a row of annotations, as far as the file has them. */
  annotation: Cells;
  /** The name of the file of annotations that the tool took it from. */
  annotationFile?: string;
  /** The tool's own click, in the screenshot's pixels. Null where it found none. */
  click?: Point | null;
  /** The tool's own verdict. */
  isCorrect?: boolean;
  /** It is set where the response is about a part of the screenshot. */
  zoom?: { crop: Region; firstClick?: Point | null; enlarged?: Size };
}

export interface ResultFormat {
  /** Completes "Read as". */
  title: string;
  /** What a row must hold, for the message about one that does not. */
  shape: string;
  /** Only the ids of plain rows are the annotations' own. */
  ids?: "decide";
  matches(row: Cells): boolean;
  row: z.ZodType<Answer>;
  /** The settings that the tool ran with, as a log would record them. */
  recorded(path: string, rows: readonly Cells[]): Partial<Metadata>;
}

export const id = z.union([z.string(), z.number()], "expected text or a number").transform(String);

/** A list holds the responses of several passes. A wrapper may also save its model's answer already parsed. */
export const responseText = z.unknown().transform((value): string => {
  const toText = (one: unknown): string => (typeof one === "string" ? one : one == null ? "" : JSON.stringify(one));
  const isTexts = Array.isArray(value) && value.flat().every((one) => typeof one !== "number");
  return isTexts ? value.flat().map(toText).join("\n") : toText(value);
});

/** A table's cell holds a list as Python prints it. */
function asList(value: unknown): unknown {
  if (Array.isArray(value)) return value.map((one) => (typeof one === "string" && one.trim() ? Number(one) : one));
  if (typeof value !== "string") return value;
  const items = value.match(/[^\s,()[\]]+/g) ?? [];
  return items.length === 0 || value === "None" ? null : items.map(Number);
}

export function numbers<Tuple extends number[]>(count: Tuple["length"], example: string): z.ZodType<Tuple | null> {
  const isSound = (value: unknown): boolean =>
    value === null || (Array.isArray(value) && value.length === count && value.every(Number.isFinite));
  return z.preprocess(asList, z.custom<Tuple | null>(isSound, `expected ${example} or null`));
}

export const point = numbers<Point>(2, "[x, y]");

/** It takes true and false, also as a table or a metric spells them. Anything else is no verdict. */
export const verdict = z
  .union([z.boolean(), z.literal([0, 1]).transform(Boolean), z.stringbool()])
  .optional()
  .catch(undefined);
