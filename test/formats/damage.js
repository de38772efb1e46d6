// Makes damaged parquet and Arrow files from sound ones, and reads them.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { openArrow } from "../../dist/formats/arrow/rows.js";
import { FormatError } from "../../dist/formats/byte-ranges.js";
import { openParquet } from "../../dist/formats/parquet/rows.js";

const FIXTURES = fileURLToPath(new URL("../fixtures", import.meta.url));
const FILES = [
  ...["columnar/arrow", "columnar/parquet"].flatMap((folder) =>
    readdirSync(join(FIXTURES, folder)).map((name) => `${folder}/${name}`),
  ),
  ...["types.parquet", "types.arrow", "types-file.arrow", "pages-1.parquet", "pages-2.parquet"]
    .concat("saved/train/data-00000-of-00001.arrow", "verl/train.parquet")
    .concat(["zstd", "gzip", "brotli"].map((codec) => `large-pages-${codec}.parquet`))
    .map((name) => `datasets/${name}`),
];
/** A sound reading of these takes a tenth of a second, so they are drawn less often. */
const SLOW = /dense|large-pages/;
const SEEDS = FILES.flatMap((name) =>
  Array(SLOW.test(name) ? 1 : 20).fill({ name, bytes: readFileSync(join(FIXTURES, name)) }),
);

/** @type {(value: number) => number[]} */
const asVarint = (value) => (value < 128 ? [value] : [(value % 128) | 128, ...asVarint(Math.floor(value / 128))]);

/** @type {(bytes: Buffer, below: (count: number) => number) => Buffer} */
function mutate(bytes, below) {
  const at = below(bytes.length);
  const large = 2 ** (8 + below(25)) - below(2);
  const put = (/** @type {ArrayLike<number>} */ piece, start = at, replaced = piece.length) =>
    Buffer.concat([bytes.subarray(0, start), Uint8Array.from(piece), bytes.subarray(start + replaced)]);
  const piece = bytes.subarray(below(bytes.length)).subarray(0, 1 + below(40));
  const kind = below(16);
  if (kind < 6) return put([(bytes[at] ?? 0) ^ (1 << below(8))]);
  if (kind < 8) return put([below(256)]);
  if (kind < 10) return put(asVarint(large));
  if (kind < 12) return put(new Uint8Array(Uint32Array.of(large).buffer), at - (at % 4));
  if (kind === 12) return put(Buffer.alloc(1 + below(8), below(2) * 255));
  if (kind === 13) return put(piece);
  return kind === 14 ? put(piece, at, below(40)) : bytes.subarray(0, at);
}

/** Gives a sound file with one to three flips, large counts, splices or cuts. A round depends on no other. */
export function drawDamagedFile(/** @type {string} */ seed, /** @type {number} */ round) {
  let draws = 0;
  const below = (/** @type {number} */ count) =>
    createHash("sha1").update(`${seed} ${round} ${draws++}`).digest().readUInt32LE() % (count || 1);
  /** @type {{ name: string, bytes: Buffer }} */
  let { name, bytes } = SEEDS[below(SEEDS.length)];
  for (let changes = 1 + below(3); changes > 0; changes -= 1) bytes = mutate(bytes, below);
  return { name, bytes };
}

/** Resolves to the number of rows, or to the message that refuses the file. Any other error is thrown. */
export async function readOrRefuse(/** @type {string} */ path) {
  try {
    const source = await (path.endsWith(".arrow") ? openArrow(path) : openParquet(path));
    let rows = 0;
    for await (const batch of source.batches()) rows += batch.length;
    return rows;
  } catch (error) {
    if (error instanceof FormatError) return error.message;
    throw error;
  }
}

/** How many rows the sound file has. */
export function countRows(/** @type {string} */ name) {
  return readOrRefuse(join(FIXTURES, name));
}
