/**
 * A temporary file or folder is named after the process that owns it, so a later one can clear what a killed one left.
 * A lock could not tell the owner's fate, because some shared file systems grant it on every node at once.
 */
import { randomBytes } from "node:crypto";
import { openSync, readFileSync, readlinkSync, rmSync, unlinkSync } from "node:fs";
import { lstat, lutimes, mkdir, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { systemCode } from "../errors.js";
import { sha256 } from "./files.js";

const TEMP_NAME = /^\.gelato-(?<machine>[0-9a-f]{12})-(?<owner>(?<pid>\d+)-\d+)-[0-9a-f]{12}\.tmp$/;
const REMOVAL = { recursive: true, force: true, maxRetries: 3 };
const HOUR_MS = 3_600_000;
/** Another machine's processes cannot be seen from here, but a live one touches its files every hour. */
const ABANDONED_AFTER_MS = 7 * 24 * HOUR_MS;
/** A folder with more entries is cleared only once, or filling it would take quadratic time. */
const CROWDED = 500;

const crowdedFolders = new Set<string>();
const inUse = new Set<string>();
let self: { machine: string; owner?: string } | undefined;

/** Returns a running process's id and start time, which no other process shares. */
function identifyProcess(pid: string): string | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return fields[0] === "Z" ? undefined : `${Number.parseInt(stat, 10)}-${fields[19]}`;
  } catch (error) {
    if (systemCode(error) === "ENOENT") return undefined;
    throw error;
  }
}

/** Processes count as one machine's if they see each other: they share a boot, a container and a user. */
function identifySelf(): NonNullable<typeof self> {
  try {
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8");
    const machine = sha256(`${boot} ${readlinkSync("/proc/self/ns/pid")} ${process.getuid?.()}`).slice(0, 12);
    return { machine, owner: identifyProcess("self") };
  } catch {
    return { machine: randomBytes(6).toString("hex") }; // a sandbox may hide /proc
  }
}

/** Returns a free name in `folder`, which `clearAbandoned` removes once this process has ended. */
export function tempPath(folder = tmpdir()): string {
  self ??= identifySelf();
  return join(folder, `.gelato-${self.machine}-${self.owner ?? "0-0"}-${randomBytes(6).toString("hex")}.tmp`);
}

async function removeIfAbandoned(folder: string, name: string): Promise<void> {
  const { machine, owner, pid } = TEMP_NAME.exec(name)?.groups ?? {};
  if (!pid) return;
  self ??= identifySelf();
  const path = join(folder, name);
  const isAbandoned =
    machine === self.machine && self.owner
      ? identifyProcess(pid) !== owner
      : Date.now() - (await lstat(path)).mtimeMs > ABANDONED_AFTER_MS;
  if (isAbandoned) await rm(path, REMOVAL);
}

/** Removes what killed processes left in `folder`. It never fails, since the files may be another user's. */
export async function clearAbandoned(folder: string): Promise<void> {
  if (crowdedFolders.has(folder)) return;
  const names = await readdir(folder).catch(() => []);
  if (names.length > CROWDED) crowdedFolders.add(folder);
  await Promise.allSettled(names.filter((name) => TEMP_NAME.test(name)).map((name) => removeIfAbandoned(folder, name)));
}

function removeAllInUse(): void {
  try {
    for (const path of inUse) rmSync(path, REMOVAL);
  } catch {
    // A later process clears the rest, and this one keeps its exit status.
  }
}

/** Gives `work` a free name in `folder`, and removes whatever has that name when `work` ends or the process exits. */
export async function withTempPath<T>(folder: string, work: (path: string) => Promise<T>): Promise<T> {
  await clearAbandoned(folder);
  const path = tempPath(folder);
  const heartbeat = setInterval(() => lutimes(path, new Date(), new Date()).catch(() => {}), HOUR_MS).unref();
  if (inUse.size === 0) process.on("exit", removeAllInUse);
  inUse.add(path);
  try {
    return await work(path);
  } finally {
    clearInterval(heartbeat);
    await rm(path, REMOVAL).catch(() => {}); // a later process clears it, and the error of `work` matters more
    inUse.delete(path);
    if (inUse.size === 0) process.off("exit", removeAllInUse);
  }
}

/** Gives `work` an empty private folder, which lasts as long as `work` does. */
export function withTempFolder<T>(work: (folder: string) => Promise<T>, parent = tmpdir()): Promise<T> {
  return withTempPath(parent, async (folder) => {
    await mkdir(folder, { mode: 0o700 });
    return work(folder);
  });
}

/** Opens a file to append to and read. It has no name, so the system frees it once it is closed. */
export function openTempFile(folder = tmpdir()): number {
  const path = tempPath(folder);
  const descriptor = openSync(path, "ax+", 0o600);
  unlinkSync(path);
  return descriptor;
}
