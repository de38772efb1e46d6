/** The options that say what a file's columns mean. */
import { z } from "zod";

/** A sample as a program gives it. It may have any field that a row of a file may. */
export interface SampleRow {
  id?: string | number;
  /** A path, or the file's bytes. */
  image?: string | Uint8Array;
  instruction: string;
  /** Left, top, right and bottom, in the image's pixels. */
  bbox_xyxy?: readonly number[];
  polygon_xy?: readonly number[];
  box_type?: "bbox" | "polygon" | "refusal";
  // biome-ignore lint/suspicious/noExplicitAny: with `unknown`, a row that is declared as an interface would not fit
  [field: string]: any;
}

/** The column that the user named for each field. */
export type Mapping = Partial<Record<"instruction" | "image" | "box" | "id", string>>;

const FIELD = /^\s*(instruction|image|box|id)\s*=\s*(\S.*?)\s*$/s;
const FIELD_FORM = "must be instruction=COLUMN, image=COLUMN, box=COLUMN or id=COLUMN";

const TEXTS = [z.string().transform((one) => [one]), z.array(z.string())] as const;
const fieldName = (field: string): string => FIELD.exec(field)?.[1] ?? field;
/** They are sorted so that `--resume` does not mind their order. */
const inOneOrder = (fields: string[]): string[] =>
  [...new Set(fields.map((field) => field.replace(FIELD, "$1=$2")))].sort();

/** Gives the values of `--field` that spell this mapping. */
export function spellMapping(mapping: object): string[] {
  return Object.entries(mapping).map((pair) => pair.join("="));
}

export function parseMapping({ field = [] }: ColumnSettings): Mapping {
  return Object.fromEntries(field.map((one) => FIELD.exec(one)?.slice(1) ?? []));
}

export const columnOptions = z.object({
  field: z
    .union([...TEXTS, z.record(z.string(), z.string()).transform(spellMapping)], FIELD_FORM)
    .refine((fields) => fields.every((field) => FIELD.test(field)), FIELD_FORM)
    .overwrite(inOneOrder)
    .refine((fields) => new Set(fields.map(fieldName)).size === fields.length, "must give each field one column")
    .default([])
    .meta({
      description: "Which column holds the instruction, image, box or id. An example is instruction=question",
      format: "FIELD=COLUMN",
      affects: "response",
    }),
  instructionOnly: z.boolean("must be true or false").default(false).meta({
    description: "Where a row holds a whole prompt, take only its instruction, and ask that in the model's own prompt",
    affects: "response",
  }),
  groupBy: z
    .union(TEXTS, "must be a column's name")
    .refine((columns) => columns.every((column) => column.trim() !== ""), "must be a column's name")
    .overwrite((columns) => [...new Set(columns)])
    .default([])
    .meta({
      description: "Also give the accuracy for each value of this column",
      format: "COLUMN",
      affects: "response",
    }),
});

export type ColumnSettings = Partial<z.output<typeof columnOptions>>;
