import { mkdir, readFile, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { unpackedOnce } from "../../support/cache.js";
import { inside, leavesFolder, overLimit, sha256 } from "../../support/files.js";
import { LIMITS } from "../../support/limits.js";
import { Fields, foldName } from "../fields.js";
import { numberRows, type Row } from "./rows.js";

export interface Unpacked {
  /** For each file. */
  rows: Row[][];
  /** Unset if no image is embedded. */
  imagesDir?: string;
}

/** Writes embedded images into the cache, once for each `key`, so that they are files like any others. */
export async function unpackParquet(paths: readonly string[], key: string): Promise<Unpacked> {
  const folder = await unpackedOnce(key, async (draft) => {
    const images = new ImageWriter(join(draft, "images"));
    const files: unknown[][] = [];
    for (const path of paths) {
      const rows: unknown[] = [];
      for await (const row of parquetRows(path))
        rows.push(await images.takeFrom(row, `${basename(path)}, row ${rows.length + 1}`));
      files.push(rows);
    }
    const plain = (_: string, value: unknown): unknown => (typeof value === "bigint" ? String(value) : value);
    await writeFile(join(draft, "rows.json"), JSON.stringify({ files, embedded: images.count > 0 }, plain));
  });
  const { files, embedded } = JSON.parse(await readFile(join(folder, "rows.json"), "utf8"));
  return { rows: files.map(numberRows), imagesDir: embedded ? join(folder, "images") : undefined };
}

async function* parquetRows(path: string): AsyncGenerator<Record<string, unknown>> {
  const [{ asyncBufferFromFile, parquetMetadataAsync, parquetReadObjects }, { compressors }] = await Promise.all([
    import("hyparquet"),
    import("hyparquet-compressors"),
  ]);
  const file = await asyncBufferFromFile(path);
  const metadata = await parquetMetadataAsync(file);
  if (metadata.row_groups.some((group) => group.total_byte_size > LIMITS.parquetGroupBytes))
    throw new Error(`a row group is too large: ${overLimit(LIMITS.parquetGroupBytes).message}`);
  let rowStart = 0;
  for (const { num_rows } of metadata.row_groups) {
    const rowEnd = rowStart + Number(num_rows);
    yield* await parquetReadObjects({ file, metadata, compressors, rowStart, rowEnd, utf8: false });
    rowStart = rowEnd;
  }
}

class ImageWriter {
  private readonly hashes = new Map<string, string>();

  constructor(private readonly folder: string) {}

  get count(): number {
    return this.hashes.size;
  }

  /** The row, with its image's name in place of the bytes. */
  async takeFrom(row: Record<string, unknown>, place: string): Promise<object> {
    const fields = new Fields(row);
    const { bytes, name: given } = fields.strictly(() => fields.image());
    if (!bytes) return row;
    if (fields.faults.length > 0) throw new Error(`${place}: ${fields.faults[0]}`);
    const holdsBytes = (cell: unknown): boolean =>
      [cell].flat().some((item) => (Object(item).bytes ?? item) instanceof Uint8Array);
    const rest = Object.entries(row).filter(([key, cell]) => foldName(key) !== "imagepath" && !holdsBytes(cell));
    const hash = sha256(bytes).slice(0, 16);
    // Two images may bear one name.
    const usable = given && !leavesFolder(given) && (this.hashes.get(given) ?? hash) === hash;
    const name = usable ? given : `${hash}.png`;
    if (!this.hashes.has(name)) {
      await mkdir(dirname(inside(this.folder, name)), { recursive: true });
      await writeFile(inside(this.folder, name), bytes);
      this.hashes.set(name, hash);
    }
    return { ...Object.fromEntries(rest), image_path: name };
  }
}
