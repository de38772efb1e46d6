import { truncateSync } from "node:fs";
import { openRows } from "../../src/formats/open.js";
import { scratchFile } from "../helpers/files";

test.each([
  ['{"a": 1}\n{"a": 2}\n{"a": "', 2],
  ['[{"a": 1}, {"a": "', 1],
  ["image_path,instruction\n", 0],
])("a row past the limit ends the file: %j", async (start, count) => {
  const path = scratchFile("long.json", Buffer.concat([Buffer.from(start), Buffer.alloc(129 << 20, "x")]));
  const rows = [];
  const read = async () => {
    for await (const batch of (await openRows(path)).batches()) rows.push(...batch);
  };
  await expect(read()).rejects.toThrow(/: the next row is too long: it is over the limit of 128.0 MiB/);
  truncateSync(path);
  expect(rows).toHaveLength(count);
});
