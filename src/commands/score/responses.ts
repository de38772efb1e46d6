import { z } from "zod";
import { numberRows, parseJsonOrLines, type Row } from "../../datasets/files/rows.js";
import { finishReason } from "../../grounding/pass.js";
import { type Keep, type LogSource, reading, runOfObject, runsIn } from "../../runs/read-run.js";
import type { StoredRun, StoredSample } from "../../runs/stored-run.js";
import { GelatoError } from "../../support/errors.js";
import { describeIssue } from "../../support/json.js";
import { readWhole } from "../../support/json-stream.js";
import { LIMITS } from "../../support/limits.js";
import { decodeText } from "../../support/text.js";

const row = z.object({
  id: z.union([z.string(), z.number()], "expected text or a number").transform(String),
  response: z
    .string()
    .nullable()
    .transform((text) => text ?? ""),
  // Other tools have these keys too, with other values.
  instruction: z.string().optional().catch(undefined),
  reasoning: z.string().optional().catch(undefined),
  finish_reason: finishReason.optional().catch(undefined),
});
export type ResponseRow = z.infer<typeof row>;

/** A stored response. Those from a log come with all else that it recorded. */
export type StoredResponse = (ResponseRow & { logged?: undefined }) | { id: string | undefined; logged: StoredSample };

/** Our logs and journals begin so. They alone may be of any size. */
const OWN_START = /^\s*\{\s*"format_version"/;

/** The runs of a log or a journal, or else JSON lines (or a JSON list) of `id` and `response`. */
export async function readResponses(
  source: LogSource,
  keep: Keep,
): Promise<{ runs: StoredRun[]; rows: ResponseRow[] }> {
  if (typeof source !== "string") return { runs: [runOfObject(source)], rows: [] };
  return reading(source, async (file) => {
    if (OWN_START.test(file.head.toString("latin1", 0, 64))) return { runs: await runsIn(file, keep), rows: [] };
    const text = decodeText(await readWhole(file, LIMITS.jsonBytes));
    const parsed = text.trim() ? parseJsonOrLines(text) : { rows: [] };
    if ("whole" in parsed && !Array.isArray(parsed.whole) && !row.safeParse(parsed.whole).success)
      return { runs: [runOfObject(Object(parsed.whole), source)], rows: [] };
    return { runs: [], rows: checkRows("rows" in parsed ? parsed.rows : numberRows([parsed.whole].flat()), source) };
  });
}

function checkRows(rows: readonly Row[], path: string): ResponseRow[] {
  const problems: string[] = [];
  const responses = rows.flatMap(({ number, value, fault: unreadable }) => {
    const result = row.safeParse(value);
    const fault = unreadable ?? result.error?.issues.map(describeIssue).join("; ");
    if (fault) problems.push(`${path}, row ${number}: ${fault}. Each row must be {"id": ..., "response": "..."}.`);
    return result.data ?? [];
  });
  if (responses.length + problems.length === 0) problems.push(`${path} holds no responses.`);
  if (problems.length > 0) throw new GelatoError("INVALID_INPUT", problems);
  return responses;
}
