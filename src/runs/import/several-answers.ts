/** `score --answers`: several responses for each sample. */
import { groups } from "d3-array";
import { GelatoError, optionError } from "../../support/errors.js";
import { printable } from "../../support/text.js";
import { counted } from "../../support/units.js";
import { plain } from "./formats/plain.js";
import type { ResultFile, ResultRow } from "./result-file.js";

/** A row for each sample, with the `others` that answer it too. Without a `count`, the rows stay as they are. */
export function withAnswersJoined(file: ResultFile, count: number | undefined): ResultFile {
  const { path, format, rows } = file;
  if (count === undefined) {
    const listing = rows.find(({ further }) => further?.length);
    if (!listing) return file;
    const length = responsesIn(listing).length;
    throw optionError(
      `${path}, row ${listing.number} lists ${length} responses. Score them with: score --answers ${length}`,
      "answers",
    );
  }
  const makeKey = ({ id, position, image, instruction }: ResultRow): string =>
    format === plain && id !== undefined ? id : JSON.stringify([id, position, image, instruction]);
  const samples = groups(rows, makeKey).map(([, some]) => some.flatMap(responsesIn) as [ResultRow, ...ResultRow[]]);
  const wrong = samples.filter(({ length }) => length !== count);
  const [example] = wrong;
  if (example) {
    const [{ id, number, instruction = "", response }] = example;
    const isAlike = samples.every(({ length }) => length === example.length);
    const remedy =
      example.length === 1 && /^\s*\[\s*["']/.test(response)
        ? "A list within text is one response. Give each a row of its own, or save the file as JSONL"
        : isAlike
          ? `So has every sample: pass --answers ${example.length}`
          : `Every sample needs ${count}, and ${wrong.length} of ${samples.length} ${wrong.length === 1 ? "has" : "have"} another number`;
    const fault = `${printable(JSON.stringify(id ?? instruction))} has ${counted(example.length, "response")}, not ${count}`;
    throw new GelatoError("INVALID_INPUT", `${path}, row ${number}: ${fault}. ${remedy}.`);
  }
  const joined = samples.map(([first, ...others]) => ({ ...first, others }));
  return { ...file, rows: joined };
}

/** What a row says besides a list of responses, such as a verdict, cannot be told to be about any one of them. */
function responsesIn(row: ResultRow): ResultRow[] {
  const { further, response, id, position, number, image, instruction, namesInstruction, annotationFile } = row;
  if (!further?.length) return [row];
  const question = { id, position, number, image, instruction, namesInstruction, annotationFile };
  return [response, ...further].map((text, index) => ({
    ...question,
    response: text,
    finish_reason: row.endings?.[index],
  }));
}
