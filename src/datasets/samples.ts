/** From rows to samples, whatever kind of file they came in. */
import { basename, parse } from "node:path";
import type { Size } from "../geometry/shapes.js";
import { isOfficialSet, screenSpotProGroup } from "../scoring/benchmarks.js";
import type { Labels } from "../scoring/labels.js";
import { leavesFolder, sha256 } from "../support/files.js";
import { instructionFault } from "../support/limits.js";
import { someOf } from "../support/text.js";
import type { BoxFormat } from "./boxes.js";
import { Fields, foldName, IMAGE_FIELDS, INSTRUCTION_FIELDS, twinsText } from "./fields.js";
import type { Row } from "./files/rows.js";
import { detectFormat, type Format } from "./formats.js";
import { ImageFinder } from "./image-files.js";
import { Oddities } from "./oddities.js";
import { outlineOf, rivalBox } from "./outline.js";
import type { Benchmark, LANGUAGES, Sample } from "./sample.js";
import { type Draft, withTargets } from "./targets.js";

export interface Reading {
  boxFormat?: BoxFormat;
  language?: (typeof LANGUAGES)[number];
  /** Image paths may not leave the images folder, as befits files that were downloaded. */
  confined?: boolean;
  /** The folder that holds these images. */
  findImages(imagePaths: string[]): Promise<string | undefined>;
}

export interface RowFile {
  path: string;
  rows: readonly Row[];
}

type Origin = Pick<Sample, "id" | "place"> & { file: string };
type Made = Omit<Benchmark, "path" | "name" | "sha256">;

/** Enough to tell what a file's columns hold. */
const ROWS_FOR_COLUMNS = 100;
const TYPE_FIELDS = ["metadata.ui_type", "ui_type", "data_type", "element_type"];

/** Throws an `Error` for a fault of the whole, and lists faulty rows as `problems`. */
export async function makeSamples(files: readonly RowFile[], reading: Reading): Promise<Made> {
  const problems: string[] = [];
  const records = files.map(({ path, rows }) => ({ path, rows: recordsOf(path, rows, problems) }));
  const all = records.flatMap(({ rows }) => rows.map(({ row }) => row));
  if (all.length + problems.length === 0) throw new Error("it holds no samples");
  checkColumns(all, reading);
  const format = detectFormat(all);
  const asked =
    reading.language === "cn"
      ? ["instruction_cn"]
      : INSTRUCTION_FIELDS.filter((name) => all.some((row) => row.mentions(name) || row.has(name)));

  const oddities = new Oddities();
  const drafts: Draft[] = [];
  for (const { path, rows } of records) {
    const [file, stem] = [basename(path), files.length > 1 || format.family ? parse(path).name : "row"];
    for (const [index, { row, place }] of rows.entries()) {
      const origin = { id: row.text("id", "index") ?? `${stem}-${index + 1}`, place, file };
      const field = row.which(asked) ?? asked[0] ?? "instruction";
      const draft = draftOf(row, origin, field, format, reading);
      if (draft && row.faults.length === 0) {
        drafts.push(draft);
        noteOddities(row, draft, field, asked[0], oddities);
        if (!format.family && index < ROWS_FOR_COLUMNS) noteRivals(row, draft, oddities);
      } else problems.push(`${place}: ${[...new Set(row.faults)].join("; ")}`);
    }
  }
  const imagesDir = await reading.findImages(drafts.filter(({ image }) => !image).map(({ imagePath }) => imagePath));
  const finder = new ImageFinder(imagesDir);
  for (const draft of drafts) draft.image ??= finder.find(draft.imagePath);

  const { samples, boxFormat } = await withTargets(drafts, format, reading.boxFormat ?? "auto", problems, oddities);
  makeIdsUnique(samples, oddities);
  // Refined OSWorld-G has one, which nobody may mend.
  if (oddities.has("empty") && isOfficialSet(samples)) oddities.drop("empty");
  return {
    format: format.title,
    family: format.family,
    imagesDir,
    boxFormat,
    samples,
    problems,
    warnings: oddities.warnings,
  };
}

function recordsOf(path: string, rows: readonly Row[], problems: string[]): { row: Fields; place: string }[] {
  return rows.flatMap(({ number, value, fault }) => {
    const place = `${path}, row ${number}`;
    const isRecord = typeof (value ?? {}) === "object" && !Array.isArray(value);
    if (fault || !isRecord) problems.push(`${place}: ${fault ?? "it must be an object with named fields"}`);
    const row = new Fields(isRecord ? (value ?? {}) : {});
    return row.isEmpty ? [] : { row, place };
  });
}

/** A missing column is one fault, not one for each row. */
function checkColumns(rows: readonly Fields[], { language }: Reading): void {
  const [first] = rows;
  if (!first) return;
  const lacks = (what: string): Error =>
    new Error(
      `no row has ${what} filled in. Its fields are: ${someOf(Object.keys(first.row))}. See docs/benchmarks.md`,
    );
  if (!rows.some((row) => row.image().name ?? row.image().bytes)) throw lacks('an "image_path"');
  if (!rows.some((row) => row.which(INSTRUCTION_FIELDS))) throw lacks('an "instruction"');
  if (language === "cn" && !rows.some((row) => row.has("instruction_cn")))
    throw lacks('the "instruction_cn" that --language cn takes');
}

function draftOf(
  row: Fields,
  { id, place, file }: Origin,
  field: string,
  format: Format,
  reading: Reading,
): Draft | undefined {
  // These decide the score.
  const [{ name, bytes }, instruction, outline] = row.strictly(
    () => [row.image(), row.verbatim(field) ?? (row.mentions(field) ? "" : undefined), outlineOf(row)] as const,
  );
  // Bytes go by their content, since two images may bear one name.
  const imagePath = bytes ? `${sha256(bytes).slice(0, 16)}${name ? `/${name}` : ""}` : name;
  const faults = [
    imagePath === undefined && '"image_path": is missing',
    reading.confined && leavesFolder(imagePath ?? "") && '"image_path" leaves the images folder',
    instruction === undefined ? `"${field}": is missing` : instructionFault(instruction),
    typeof outline === "string" && outline,
  ];
  for (const fault of faults) if (fault) row.faults.push(fault);
  if (imagePath === undefined || instruction === undefined || typeof outline === "string") return undefined;
  const size = row.strictly(() => statedSizeOf(row));
  const types = row.which(TYPE_FIELDS);
  return {
    id,
    place,
    imagePath: (!bytes && format.imagePath?.(row, imagePath)) || imagePath,
    image: bytes,
    statedSize: size,
    size,
    instruction: format.trims ? instruction.trim() : instruction,
    outline,
    labels: labelsOf(row, format.labels?.(row, file) ?? {}),
    tags: row.words(types && row.isList(types) && !row.has("GUI_types") ? types : "GUI_types"),
    fields: row.values,
  };
}

/** `field` gave the instruction, and `usual` does so where it is filled in. */
function noteOddities(
  row: Fields,
  { place, instruction, outline }: Draft,
  field: string,
  usual: string | undefined,
  oddities: Oddities,
): void {
  for (const [key, twins] of row.twins) {
    const outcome = twins.differ ? `, and "${twins.names[1]}" is taken` : "";
    oddities.add(`twins ${key} ${twins.differ}`, place, `${twinsText(twins)}${outcome}`);
  }
  if (instruction.trim() === "") oddities.add("empty", place, `"${field}" is empty, and is asked as it is`);
  else if (field !== usual) oddities.add(`${field} instead`, place, `"${usual}" is empty, so "${field}" is asked`);
  if (outline.kind === "refusal" && outline.implied)
    oddities.add("zeros", place, "the box [0, 0, 0, 0] is read as an absent target");
}

/** Two names for one thing, with two values. */
function noteRivals(row: Fields, { place, outline, image }: Draft, oddities: Oddities): void {
  const note = (taken: string | undefined, other: string | undefined): void => {
    if (other) oddities.add(`rival ${other}`, place, `"${taken}" and "${other}" differ, and the first is taken`);
  };
  if (outline.kind === "box") note(outline.field, rivalBox(row, outline));
  const paths = IMAGE_FIELDS.map((name) => ({ name, path: row.values.get(foldName(name)) })).flatMap(
    ({ name, path }) =>
      typeof path === "string" && path.trim() ? { name, file: path.trim().replace(/.*[/\\]/, "") } : [],
  );
  if (!image) note(paths[0]?.name, paths.find(({ file }) => file !== paths[0]?.file)?.name);
}

function statedSizeOf(row: Fields): Size | undefined {
  const pair = row.numbers("image_size") ?? row.numbers("img_size");
  const [width, height] = pair ?? [row.number("image_width"), row.number("image_height")];
  return width && height ? { width, height } : undefined;
}

function labelsOf(row: Fields, customary: Partial<Labels>): Labels {
  const { platform, split } = customary;
  const dataset_type = row.label("dataset_type") ?? customary.dataset_type ?? "unknown";
  const application =
    row.label("metadata.application", "application", "app_name") ?? customary.application ?? "unknown";
  const group = dataset_type === "screenspot-pro" && (row.label("group") ?? screenSpotProGroup(application));
  const types = row.which(TYPE_FIELDS);
  const labels: Labels = {
    dataset_type,
    source_file: row.label("source_file") ?? customary.source_file ?? "unknown",
    application,
    // Several types overlap, so they are categories instead.
    ui_type: (types && !row.isList(types) && row.text(types)?.toLowerCase()) || "unknown",
    data_source: row.label("metadata.data_source", "data_source") ?? "unknown",
  };
  if (group) labels.group = group;
  if (platform) labels.platform = platform;
  if (split) labels.split = split;
  return labels;
}

/** The Python script ignores ids and scores every row, so a repeated id is renamed rather than refused. */
function makeIdsUnique(samples: Sample[], oddities: Oddities): void {
  const taken = new Set(samples.map((sample) => sample.id));
  const uses = new Map<string, number>();
  for (const sample of samples) {
    const { id } = sample;
    let use = (uses.get(id) ?? 0) + 1;
    if (use > 1) {
      while (taken.has(`${id}#${use}`)) use += 1;
      sample.id = `${id}#${use}`;
      oddities.add("repeated", sample.place, `the id "${id}" is repeated, and is logged as "${sample.id}"`);
    }
    uses.set(id, use);
  }
}
