// Writes docs/log.schema.json from the log's one declaration.
import { writeFileSync } from "node:fs";
import { z } from "zod";
import { logSchema } from "../dist/runs/log.js";

const schema = z.toJSONSchema(logSchema, { io: "input" });
writeFileSync(new URL("../docs/log.schema.json", import.meta.url), `${JSON.stringify(schema, null, 2)}\n`);
