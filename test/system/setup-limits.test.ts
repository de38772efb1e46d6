// @quick
import { cgroupCpuQuota, cgroupFreeBytes } from "../../src/engine/cgroups.js";
import { writeTree } from "../helpers/fake-machine";
import { scratch } from "../helpers/files";

const GIB = 2 ** 30;
const NO_LIMIT_IN_V1 = "9223372036854771712";
const within = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [`sys/fs/cgroup/${folder}/${name}`, `${text}\n`]));
const limitsOf = (files) => {
  const root = writeTree(scratch(), files);
  return { cores: cgroupCpuQuota(root), gib: cgroupFreeBytes(root) / GIB };
};

const V2_MOUNT = "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n";
const v1Mounts = (from) =>
  `36 35 0:31 ${from} /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n` +
  `37 35 0:32 ${from} /sys/fs/cgroup/cpu,cpuacct rw shared:11 - cgroup cgroup rw,cpu,cpuacct\n` +
  `38 35 0:33 ${from} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n` +
  "39 35 0:34 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n";

test("v2: a Slurm job's limits bind its task, less what the whole job holds beyond page cache", () => {
  const job = "system.slice/slurmstepd.scope/job_7";
  const task = `${job}/step_0/user/task_0`;
  expect(
    limitsOf({
      "proc/self/mountinfo": V2_MOUNT,
      "proc/self/cgroup": `0::/${task}\n`,
      ...within(job, {
        "cpu.max": "400000 100000",
        "memory.max": 16 * GIB,
        "memory.current": 12 * GIB,
        // One GiB of `file` is shared memory, which cannot be dropped.
        "memory.stat": `anon ${5 * GIB}\nfile ${7 * GIB}\ninactive_file ${4 * GIB}\nactive_file ${2 * GIB}`,
      }),
      ...within(`${job}/step_0`, { "cpu.max": "800000 100000", "memory.max": 14 * GIB, "memory.current": GIB }),
      ...within(task, { "cpu.max": "max 100000", "memory.max": "max", "memory.current": GIB }),
    }),
  ).toEqual({ cores: 4, gib: 10 });
});

test.each([
  [{ "cpu.max": "150000 100000", "memory.max": 8 * GIB, "memory.high": 6 * GIB, "memory.current": GIB }, 1.5, 5],
  [{ "memory.max": "max", "memory.high": GIB, "memory.current": 2 * GIB }, Infinity, 0],
  [{ "cpu.max": "max 100000", "memory.max": "max", "memory.current": GIB }, Infinity, Infinity],
])("v2: a container sees its own cgroup as the root: %j", (files, cores, gib) => {
  const proc = { "proc/self/mountinfo": V2_MOUNT, "proc/self/cgroup": "0::/\n" };
  expect(limitsOf({ ...proc, ...within(".", files) })).toEqual({ cores, gib });
});

test("v1: each controller has its own path, and its parents count", () => {
  const job = "slurm/uid_1/job_7";
  expect(
    limitsOf({
      "proc/self/mountinfo": v1Mounts("/"),
      "proc/self/cgroup": `5:cpuset:/elsewhere\n4:memory:/${job}/step_0\n3:cpu,cpuacct:/batch/7\n0::/\n`,
      ...within("cpu,cpuacct/batch", { "cpu.cfs_quota_us": 150000, "cpu.cfs_period_us": 50000 }),
      ...within("cpu,cpuacct/batch/7", { "cpu.cfs_quota_us": -1, "cpu.cfs_period_us": 100000 }),
      ...within(`memory/${job}`, {
        "memory.limit_in_bytes": 8 * GIB,
        "memory.usage_in_bytes": 7 * GIB,
        "memory.stat": `inactive_file 0\nactive_file 0\ntotal_inactive_file ${3 * GIB}\ntotal_active_file ${GIB}`,
      }),
      ...within(`memory/${job}/step_0`, { "memory.limit_in_bytes": NO_LIMIT_IN_V1, "memory.usage_in_bytes": GIB }),
    }),
  ).toEqual({ cores: 3, gib: 5 });
});

test("v1: a container has only its own cgroup mounted, under a parent that it cannot see", () => {
  expect(
    limitsOf({
      "proc/self/mountinfo": v1Mounts("/pods/my\\040pod"),
      "proc/self/cgroup": "4:memory:/pods/my pod\n3:cpu,cpuacct:/pods/my pod\n",
      ...within("cpu,cpuacct", { "cpu.cfs_quota_us": 200000, "cpu.cfs_period_us": 100000 }),
      ...within("memory", {
        "memory.limit_in_bytes": NO_LIMIT_IN_V1,
        "memory.usage_in_bytes": GIB,
        "memory.stat": `hierarchical_memory_limit ${4 * GIB}`,
      }),
    }),
  ).toEqual({ cores: 2, gib: 3 });
});

test("without cgroups nothing is limited", () => {
  expect(limitsOf({})).toEqual({ cores: Infinity, gib: Infinity });
});
