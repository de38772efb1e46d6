import { realpath, stat } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * Changes whenever one of the files is written, replaced or touched. It has the time of the last change of status,
 * which `cp -p`, `rsync -t` and `touch` cannot set back.
 */
export async function stampFiles(names: readonly string[]): Promise<string> {
  const paths = await Promise.all(names.map((file) => realpath(file)));
  const files = await Promise.all(paths.map((path) => stat(path, { bigint: true })));
  // A write within the same tick of the file system's clock would leave the times as they are.
  const tickMs = files.every(({ ctimeNs }) => ctimeNs % 1_000_000_000n === 0n) ? 2000 : 20;
  const age = Math.max(0, Date.now() - Math.max(...files.map(({ ctimeMs }) => Number(ctimeMs))));
  if (age < tickMs) await sleep(tickMs - age);
  return files.map(({ ino, size, mtimeNs, ctimeNs }, at) => [paths[at], ino, size, mtimeNs, ctimeNs]).join();
}
