/** The options of `curate`. Those that say how rows are read come from the logs where the user is silent. */
import { z } from "zod";
import { checkOptions, path, paths, unlessLogged } from "./schemas.js";

const logs = paths.default([]);
const rule = (description: string) => ({ description, group: "Rules" });
const { jsonFile, imagesDir, boxFormat, language, split, field, instructionOnly, groupBy, revision, accept } =
  checkOptions.shape;

const asLogged = <T extends z.ZodType>(option: z.ZodDefault<T> | z.ZodOptional<T>, description = option.description) =>
  unlessLogged(option, description).meta({ group: "Data" });

const HITS_FAULT = "must be like 1..7, 1.., ..7 or 3";

export const curateOptions = z.strictObject({
  jsonFile: jsonFile.meta({ description: "The rows: a file, a folder or a Hub dataset", alias: "j", group: "Data" }),
  output: path.meta({ description: "The .parquet or .jsonl file to write", alias: "o" }),
  missedBy: logs.meta(rule("Keep the rows that every answer in this log misses")),
  solvedBy: logs.meta(rule("Keep the rows that some answer in this log hits")),
  log: logs.meta(rule("The log whose hits --hits counts. A folder with one log will do, as for the other rules")),
  hits: z
    .union([z.string().regex(/^(\d+|\d+\.\.\d*|\.\.\d+)$/, HITS_FAULT), z.int().min(0, HITS_FAULT)], HITS_FAULT)
    .optional()
    .meta(rule("Keep the rows with so many hits in --log, ends included: 1..7, 1.., ..7 or 3")),
  accept: accept.meta({ description: "Use a log in spite of its finding with this code" }),
  groupBy: asLogged(groupBy, "Count the rows for each value of this column"),
  imagesDir: asLogged(imagesDir, "The screenshots' folder, if it is not beside the rows"),
  field: asLogged(field),
  instructionOnly: asLogged(instructionOnly),
  boxFormat: asLogged(boxFormat),
  language: asLogged(language),
  split: split.meta({ ...split.meta(), group: "Data" }),
  revision: revision.meta({ description: "The Hub dataset's branch, tag or commit", group: "Data" }),
});

export type CurateSettings = z.output<typeof curateOptions>;
