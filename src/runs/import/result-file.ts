/** The rows of another tool's result file. Their answers are held, and their annotations are read again on demand. */
import { z } from "zod";
import { isRecord } from "../../datasets/rows/cells.js";
import { Fields, fieldsText, INSTRUCTION_FIELDS } from "../../datasets/rows/fields.js";
import { readRawTarget } from "../../datasets/rows/raw-target.js";
import { rowsOfColumns } from "../../formats/json.js";
import { openRows } from "../../formats/open.js";
import { numberRows, type Row } from "../../formats/rows.js";
import { GelatoError } from "../../support/errors.js";
import { type Finding, finding } from "../../support/findings.js";
import { describeIssue } from "../../support/json.js";
import { listSome } from "../../support/text.js";
import type { Metadata } from "../log.js";
import { openJsonList } from "../reading/json-list.js";
import type { SourceFile } from "../reading/source-file.js";
import { checkSummary } from "../reading/stored-log.js";
import type { Answer, Cells, ResultFormat } from "./formats/format.js";
import { plain } from "./formats/plain.js";
import { detectFormat } from "./formats/registry.js";
import { isSpreadsheet, spreadsheetRows } from "./spreadsheet.js";

export interface ResultRow extends Omit<Answer, "annotation"> {
  /** The number is the one that an editor shows. */
  number: number;
  image?: string;
  instruction?: string;
  /** Its instruction stands under that very name, and not under one such as "prompt". */
  namesInstruction: boolean;
  language?: unknown;
  /** With --answers, these are the sample's further responses. */
  others?: ResultRow[];
}

export interface ResultFile {
  path: string;
  kind: "rows";
  format: ResultFormat;
  recorded: Partial<Metadata>;
  rows: ResultRow[];
  holdsTargets: boolean;
  /** Gives the question and the target of every row, as a file of annotations would have them. */
  annotations(): AsyncIterable<{ number: number; value: Cells }[]>;
  findings: Finding[];
}

type Batches = () => AsyncIterable<Row[]> | Iterable<Row[]>;

/** ScreenSpot-Pro's file, and the early lmms-eval's, keep their rows under these keys. */
const LISTS = ["details", "logs"];
const RESPONSE_COLUMN = /^\s*"?(response|raw_response|generated_texts|prediction)"?\s*$/i;
/** So many rows tell the settings that the tool ran with. */
const TELLING_ROWS = 2000;

export async function readResultFile(file: SourceFile): Promise<ResultFile> {
  return readRows(await openBatches(file), file.path);
}

/** The result is undefined for what is rather meant as a log. */
export async function findResultRows(whole: unknown, path: string): Promise<ResultFile | undefined> {
  const rows = findRows(whole, path);
  return rows && readRows(() => [rows], path);
}

async function openBatches(file: SourceFile): Promise<Batches> {
  const { path } = file;
  if (isSpreadsheet(await file.read(0, 4))) {
    const rows = withPlainNames(await spreadsheetRows(await file.readWhole(), isHeader));
    return () => [rows];
  }
  const options = {
    bytes: file.isCopy ? await file.readWhole() : undefined,
    rowsOfDocument: (whole: unknown): Row[] => findRows(whole, path) ?? refuseLog(whole, path),
  };
  let source = await openRows(path, { ...options, isHeader }).catch(throwCause);
  // A file that is named as a table is read as one even without responses, so that the error can list its columns.
  if (source.kind !== "csv" && /\.[ct]sv$/i.test(path)) source = await openRows(path, options).catch(throwCause);
  for (const key of source.text?.shape === "document" ? LISTS : []) {
    const list = await openJsonList(file, key).catch(() => undefined); // the document's reader says what is wrong
    if (!list || !isRecord(list.rest) || detectFormat([list.rest])) continue;
    return async function* () {
      let number = 0;
      for await (const values of list.items()) yield values.map((value) => ({ number: ++number, value }));
    };
  }
  return async function* () {
    try {
      for await (const rows of source.batches()) yield source.kind === "csv" ? withPlainNames(rows) : rows;
    } catch (error) {
      throwCause(error);
    }
  };
}

/** The readers of rows speak of annotations, which these are not. */
function throwCause(error: unknown): never {
  throw (error instanceof GelatoError && error.cause) || error;
}

function isHeader(names: readonly string[]): boolean {
  return names.length > 1 && names.some((one) => RESPONSE_COLUMN.test(one));
}

/** "Prediction " is `prediction`, in a header that someone has tidied. */
function withPlainNames(rows: readonly Row[]): Row[] {
  const plainName = (name: string): string => name.trim().toLowerCase().replace(/\s+/g, "_");
  return rows.map((row) => {
    const cells = Object.entries(row.value ?? {}).map(([name, cell]) => [plainName(name), cell]);
    return { ...row, value: Object.fromEntries(cells) };
  });
}

function findRows(whole: unknown, path: string): Row[] | undefined {
  if (Array.isArray(whole)) return whole[0]?.sample_results ? undefined : numberRows(whole);
  if (!isRecord(whole) || "sample_results" in whole) return undefined;
  const columns = Object.entries(whole);
  const responses = columns.find(([name]) => RESPONSE_COLUMN.test(name))?.[1];
  if (isRecord(responses) && columns.every(([, column]) => isRecord(column))) return rowsOfColumns(columns, responses);
  if (detectFormat([whole])) return numberRows([whole]);
  const list = LISTS.map((key) => whole[key]).find(Array.isArray);
  if (list) return numberRows(list);
  throw new GelatoError(
    "INVALID_INPUT",
    `${path} has no "sample_results" or "details", so it is not an evaluation log. ${fieldsText(Object.keys(whole))}. ` +
      "If it is a tool's summary, such as a _results.json or a _score.json, give the file of samples beside it.",
  );
}

/** A document that looks like a log has no list of samples, or it would not be here. */
function refuseLog(whole: unknown, path: string): never {
  checkSummary(whole, path);
  throw new Error("its samples cannot be found");
}

function isBlank({ value, fault }: Row): boolean {
  return !fault && typeof value === "object" && Object.values(value ?? {}).every((cell) => cell === null);
}

/** The format is that of all the rows, so it starts again where a late row tells of another than `assumed`. */
async function readRows(batches: Batches, path: string, assumed?: ResultFormat): Promise<ResultFile> {
  const [rows, problems, telling]: [ResultRow[], string[], Cells[]] = [[], [], []];
  let [detected, holdsTargets] = [assumed, false];
  let schema: ResultFormat["row"] | undefined;
  for await (const batch of batches()) {
    const filled = batch.filter((row) => !isBlank(row));
    if (filled.length === 0) continue;
    const records = filled.map(({ value }) => value).filter(isRecord);
    const found = detectFormat(records, detected);
    if (schema && (found ?? plain) !== (detected ?? plain)) return readRows(batches, path, found);
    detected = found;
    const format = detected ?? plain;
    schema ??= z.compile(format.row);
    if (telling.length < TELLING_ROWS) telling.push(...records.slice(0, TELLING_ROWS));
    for (const { number, value, fault: unparsed } of filled) {
      const { data, error } = schema.safeParse(value);
      let fault = unparsed ?? error?.issues.map(describeIssue).join("; ");
      if (data) {
        const fields = new Fields(data.annotation);
        const row = makeRow(data, number, fields);
        rows.push(row);
        if (row.id === undefined && row.instruction === undefined) fault ??= '"id": is missing';
        holdsTargets ||= !!row.image && row.instruction !== undefined && typeof readRawTarget(fields) !== "string";
      }
      if (fault) problems.push(`${path}, row ${number}: ${fault}. Each row must be ${format.shape}.`);
    }
  }
  if (!schema) throw new GelatoError("INVALID_INPUT", `${path} holds no responses.`);
  if (!detected && telling[0]) refuseFields(telling[0], path);
  if (problems.length > 0) throw new GelatoError("INVALID_INPUT", problems);
  const [format, checked] = [detected ?? plain, schema];
  async function* annotations(): AsyncGenerator<{ number: number; value: Cells }[]> {
    for await (const batch of batches())
      yield batch
        .filter((row) => !isBlank(row))
        .map(({ number, value }) => ({ number, value: checked.parse(value).annotation }));
  }
  const recorded = format.recorded(path, telling);
  return { path, kind: "rows", format, recorded, rows, holdsTargets, annotations, findings: [] };
}

function makeRow(answer: Answer, number: number, fields: Fields): ResultRow {
  const { id, position, response, reasoning, finish_reason, click, isCorrect, annotation, annotationFile } = answer;
  const field = fields.which(INSTRUCTION_FIELDS) ?? INSTRUCTION_FIELDS.find((name) => fields.mentions(name));
  const [text, image] = [field && (fields.verbatim(field) ?? ""), fields.image().name];
  const instruction = fields.faults.length > 0 ? undefined : text;
  const row: ResultRow = {
    number,
    id,
    position,
    image,
    instruction,
    namesInstruction: typeof annotation.instruction === "string",
    language: annotation.lang,
    annotationFile,
    response,
    reasoning,
    finish_reason,
    click,
    isCorrect,
  };
  const { further, endings, zoom } = answer;
  return further || zoom ? { ...row, further, endings, zoom } : row;
}

function refuseFields(first: Cells, path: string): never {
  throw new GelatoError(
    "INVALID_INPUT",
    `${path} is not an evaluation log, and its rows hold no responses. Their fields are: ${listSome(Object.keys(first))}. ` +
      `Each row must be ${plain.shape}, or in a format of docs/reference/results.md.`,
  );
}

/** ScreenSpot-Pro's script can ask every sample in both languages, which are two benchmarks. */
export function inOneLanguage(file: ResultFile, language: "en" | "cn" = "en"): ResultFile {
  if (!["en", "cn"].every((one) => file.rows.some((row) => row.language === one))) return file;
  const rows = file.rows.filter((row) => row.language === language);
  const note = `Its rows are in two languages, and only the ${rows.length} in "${language}" are scored.`;
  return {
    ...file,
    rows,
    recorded: { ...file.recorded, language },
    findings: [finding("imported", note, "--language chooses.")],
  };
}
