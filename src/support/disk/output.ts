import { existsSync, type Stats } from "node:fs";
import { chmod, mkdir, open, realpath, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { writeError } from "../errors.js";
import { leavesFolder, nearestExisting } from "./files.js";
import { withTempFolder } from "./temporary.js";
import { type FileData, writeWhole } from "./write.js";

const ANOTHER_PATH = "Choose another path";
const SHARD_NUMBER = /\d+(?=-of-\d+)/;

const tryStat = (path: string): Promise<Stats | undefined> => stat(path).catch(() => undefined);

/** Follows the links in `path`, as far as it exists. */
async function followLinks(path: string): Promise<string> {
  const existing = nearestExisting(path);
  return join(await realpath(existing), relative(existing, resolve(path)));
}

/** Throws if writing `output` would change `input`, which is a file or a folder of data. */
async function protectInput(input: string, output: string): Promise<void> {
  const [read, written] = [await tryStat(input), await tryStat(output)];
  if (!read?.isFile() && !read?.isDirectory()) return;
  if (read.dev === written?.dev && read.ino === written.ino) throw new Error(`it is ${input}, which the command reads`);
  const withoutShard = (path: string): string => join(dirname(path), basename(path).replace(SHARD_NUMBER, ""));
  for (const locate of [resolve, followLinks]) {
    const [from, to] = [await locate(input), await locate(output)];
    if (read.isDirectory() && !leavesFolder(relative(from, to)))
      throw new Error(`it would become a part of the data in ${input}`);
    if (withoutShard(from) === withoutShard(to)) throw new Error(`it is a shard of the same data as ${input}`);
  }
}

/** Throws unless `path` can be written without harm to a run or to any of `inputs`. It changes nothing. */
export async function checkOutput(path: string, inputs: readonly string[] = [], remedy = ANOTHER_PATH): Promise<void> {
  try {
    // A glob right after the flag would hand it the first log.
    if (/grounding_eval_[^/]*\.json$/.test(path)) throw new Error("it is a log");
    for (const input of inputs) await protectInput(input, path);
    if (/grounding_eval_[^/]*\.journal\.jsonl$/.test(path)) throw new Error("it is named like a journal");
    await tryWriting(path);
  } catch (error) {
    throw writeError(path, error, remedy);
  }
}

/** Checks `path` and writes it whole. A link stays a link, a pipe stays a pipe, and a file keeps its permissions. */
export async function writeOutput(
  path: string,
  data: FileData,
  inputs: readonly string[] = [],
  remedy = ANOTHER_PATH,
): Promise<void> {
  await checkOutput(path, inputs, remedy);
  try {
    const old = await tryStat(path);
    if (old && !old.isFile()) return await writeFile(path, data);
    await writeWhole(await followLinks(path), async (temp) => {
      await writeFile(temp, data, { flag: "wx", flush: true, mode: old?.mode });
      if (old) await chmod(temp, old.mode).catch(() => {}); // some file systems have no permissions
    });
  } catch (error) {
    // Any other error comes from the source of the data.
    throw (error as NodeJS.ErrnoException | undefined)?.syscall ? writeError(path, error, remedy) : error;
  }
}

/** Only the file system knows which names it takes, so a new file is tried in a temporary folder beside its place. */
export async function tryWriting(path: string): Promise<void> {
  if (existsSync(path)) {
    // Closing a pipe would end its reader.
    if (!(await stat(path)).isFIFO()) await (await open(path, "a")).close();
    return;
  }
  const existing = nearestExisting(path);
  await withTempFolder(async (folder) => {
    const trial = join(folder, relative(existing, path), path.endsWith("/") ? "/" : "");
    await mkdir(dirname(trial), { recursive: true });
    await writeFile(trial, "");
  }, existing);
}
