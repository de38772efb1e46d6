import { existsSync } from "node:fs";
import { link, mkdir, rename, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { systemCode } from "../errors.js";
import { withTempPath } from "./temporary.js";

type Chunk = string | Uint8Array;
export type FileData = Chunk | Iterable<Chunk> | AsyncIterable<Chunk>;

/**
 * Writes a file that appears whole or not at all, and makes its folders. `content` is the data, or a function that
 * makes the file at a temporary path. The result is false if the name is taken and `overwrite` is off.
 */
export async function writeWhole(
  path: string,
  content: FileData | ((temp: string) => Promise<void>),
  { overwrite = true } = {},
): Promise<boolean> {
  await mkdir(dirname(path), { recursive: true });
  return withTempPath(dirname(path), async (temp) => {
    await (typeof content === "function" ? content(temp) : writeFile(temp, content, { flag: "wx", flush: true }));
    if (!overwrite) {
      try {
        await link(temp, path); // unlike a rename, it fails if the name is taken
        return true;
      } catch (error) {
        if (systemCode(error) === "EEXIST" || existsSync(path)) return false;
        // The file system has no hard links, so a rename has to do.
      }
    }
    await rename(temp, path);
    return true;
  });
}
