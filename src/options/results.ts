/** The options of the commands that set runs side by side. They are `score`'s, and speak only of other tools' files. */
import { z } from "zod";
import { scoreOptions } from "./schemas.js";

const { shape } = scoreOptions.omit({ filter: true, categories: true });

function reworded([name, option]: [string, z.ZodType]): [string, z.ZodType] {
  if (name === "accept") return [name, option];
  const description =
    name === "jsonFile"
      ? "Annotations for rows that lack targets or sizes"
      : option.description?.replace("the log says", "the file shows");
  return [name, option.meta({ ...option.meta(), description, group: "For other tools' result files" })];
}

export const resultsOptions = z.strictObject(Object.fromEntries(Object.entries(shape).map(reworded)) as typeof shape);
