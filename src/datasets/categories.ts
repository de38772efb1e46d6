/** OSWorld-G keeps its samples' categories in a file of their own. */
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { readJson } from "../support/json.js";

const classification = z.object({ classified: z.record(z.string(), z.array(z.object({ id: z.string() }))) });

/** Gives a lookup of the categories by id, if a file of them is `given` or lies beside the `annotations`. */
export async function readCategories(
  annotations: string,
  given: string | undefined,
): Promise<((id: string) => string[]) | undefined> {
  const path = given ?? join(dirname(annotations), "classification_result.json");
  if (!given && !existsSync(path)) return undefined;
  const { classified } = await readJson(path, classification, "INVALID_INPUT");
  const members = Object.entries(classified).map(([tag, rows]) => ({ tag, ids: new Set(rows.map(({ id }) => id)) }));
  return (id) => members.filter(({ ids }) => ids.has(id)).map(({ tag }) => tag);
}
