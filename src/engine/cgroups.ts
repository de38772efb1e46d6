/**
 * This reads the limits of the process's control groups, v1 and v2. Slurm sets them on the job, several levels above
 * the task, and Node looks only at the innermost. `root` is where the file system begins.
 */
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";

interface Cgroup {
  version: 1 | 2;
  folder: string;
}

const UNLIMITED = Number.POSITIVE_INFINITY;

/** The quota is in processors, and infinite where none is set. */
export function cgroupCpuQuota(root = "/"): number {
  const quotas = listCgroups("cpu", root).map(({ version, folder }) => {
    const [quota, period] =
      version === 2
        ? read(folder, "cpu.max").split(" ")
        : [read(folder, "cpu.cfs_quota_us"), read(folder, "cpu.cfs_period_us")];
    return Number(quota) > 0 && Number(period) > 0 ? Number(quota) / Number(period) : UNLIMITED;
  });
  return Math.min(...quotas);
}

/** Returns what is left under the tightest limit. The page cache counts as free, since the kernel drops it first. */
export function cgroupFreeBytes(root = "/"): number {
  const free = listCgroups("memory", root).map(({ version, folder }) => {
    const stat = read(folder, "memory.stat");
    const counter = (name: string): string => new RegExp(`^${name} (\\d+)$`, "m").exec(stat)?.[1] ?? "";
    // Above memory.high a process is throttled to a crawl. v1's counter covers parents that a container cannot see.
    const [limits, usage, prefix] =
      version === 2
        ? [[read(folder, "memory.max"), read(folder, "memory.high")], "memory.current", ""]
        : [
            [read(folder, "memory.limit_in_bytes"), counter("hierarchical_memory_limit")],
            "memory.usage_in_bytes",
            "total_",
          ];
    const limit = Math.min(...limits.map((text) => (/^\d+$/.test(text) ? Number(text) : UNLIMITED)));
    // `file` and `cache` would include shared memory and tmpfs.
    const reclaimable = Number(counter(`${prefix}active_file`)) + Number(counter(`${prefix}inactive_file`));
    return Math.max(0, limit - Math.max(0, Number(read(folder, usage)) - reclaimable));
  });
  return Math.min(...free);
}

/** Returns our cgroup and each of its parents that is mounted, in the hierarchies that may hold `controller`. */
function listCgroups(controller: string, root: string): Cgroup[] {
  const memberships = [...read(root, "proc/self/cgroup").matchAll(/^\d+:([^:\n]*):(.+)$/gm)];
  const mounts = read(root, "proc/self/mountinfo").matchAll(/^(?:\S+ ){3}(\S+) (\S+) .* - cgroup(2?) \S+ (\S+)$/gm);
  const lists = (names: string): boolean => names.split(",").includes(controller);
  return [...mounts].flatMap(([, mountedCgroup = "", mountPoint = "", isV2, options = ""]) => {
    const own = memberships.find(([, names = ""]) => (isV2 ? names === "" : lists(names) && lists(options)))?.[2];
    if (own === undefined) return [];
    // A container may have only its own cgroup mounted, while /proc gives the path from the host's root.
    const steps = relative(unescaped(mountedCgroup), own).split("/").filter(Boolean);
    if (steps[0] === "..") return [];
    return Array.from({ length: steps.length + 1 }, (_, depth): Cgroup => {
      return { version: isV2 ? 2 : 1, folder: join(root, unescaped(mountPoint), ...steps.slice(0, depth)) };
    });
  });
}

/** mountinfo writes spaces and backslashes in octal. */
function unescaped(path: string): string {
  return path.replace(/\\([0-7]{3})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 8)));
}

/** The text is empty where the file is absent, as it is for a controller that is off. */
function read(folder: string, name: string): string {
  try {
    return readFileSync(join(folder, name), "utf8").trim();
  } catch {
    return "";
  }
}
