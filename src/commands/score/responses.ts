import { z } from "zod";
import { numberRows, parseJsonOrLines } from "../../datasets/files/rows.js";
import { type LogSource, readRun, type StoredRun, type StoredSample } from "../../runs/stored-run.js";
import { GelatoError } from "../../support/errors.js";
import { describeIssue, readParsed } from "../../support/json.js";

/** A stored response. Those from a log come with all else that it recorded. */
export interface StoredResponse {
  id: string | undefined;
  response: string;
  logged?: StoredSample;
}

const row = z.object({
  id: z.union([z.string(), z.number()], "expected text or a number").transform(String),
  response: z
    .string()
    .nullable()
    .transform((text) => text ?? ""),
});

interface Responses {
  responses: StoredResponse[];
  run?: StoredRun;
}

function responsesOf(run: StoredRun): Responses {
  return { run, responses: run.samples.map((logged) => ({ id: logged.id, response: logged.response, logged })) };
}

/** From a log, or from JSON lines (or a JSON list) of `id` and `response`. */
export async function readResponses(path: LogSource): Promise<Responses> {
  if (typeof path !== "string") return responsesOf(await readRun(path));
  const parsed = await readParsed(
    path,
    (text) => (text.trim() ? parseJsonOrLines(text) : { rows: [] }),
    "INVALID_INPUT",
  );
  if ("whole" in parsed && !Array.isArray(parsed.whole) && !row.safeParse(parsed.whole).success)
    return responsesOf(await readRun(Object(parsed.whole), path));
  const rows = "rows" in parsed ? parsed.rows : numberRows([parsed.whole].flat());
  const problems: string[] = [];
  const responses = rows.flatMap(({ number, value, fault: unreadable }) => {
    const result = row.safeParse(value);
    const fault = unreadable ?? result.error?.issues.map(describeIssue).join("; ");
    if (fault) problems.push(`${path}, row ${number}: ${fault}. Each row must be {"id": ..., "response": "..."}.`);
    return result.data ?? [];
  });
  if (responses.length + problems.length === 0) problems.push(`${path} holds no responses.`);
  if (problems.length > 0) throw new GelatoError("INVALID_INPUT", problems);
  return { responses };
}
