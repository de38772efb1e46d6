// Runs clang-format and clang-tidy on the C++, at pinned versions that it installs into the user's cache.
// With --fix, it only formats, in place. Other arguments narrow clang-tidy to the paths that contain them.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { usableCores } from "../dist/engine/resources.js";
import { engineBuild, imageBuild, runCmakeJs } from "../dist/engine/setup/build.js";
import { install } from "../dist/engine/setup/install.js";
import { ensureLibtorch } from "../dist/engine/setup/libtorch.js";
import { runProgram } from "../dist/engine/setup/system.js";

const pip = { packages: ["clang-tidy==23.1.7", "clang-format==23.1.5"], size: "about 50 MB to download" };
const tools = await install(
  { name: "clang-tools-23", pip },
  { notify: console.error },
  "The linters come only from PyPI.",
);
const filters = process.argv.slice(2);
const fix = filters.includes("--fix");

const sources = ["native", "test/native", "test/fuzz", "test/programs"]
  .flatMap((root) => readdirSync(root, { recursive: true, encoding: "utf8" }).map((file) => join(root, file)))
  .filter((file) => /\.(h|cpp|cu)$/.test(file));
const formatArguments = [...(fix ? ["-i"] : ["--dry-run", "--Werror"]), ...sources];
const formatted = spawnSync(join(tools, "clang_format/data/bin/clang-format"), formatArguments, { stdio: "inherit" });
if (fix || formatted.status !== 0) process.exit(formatted.status ?? 1);

/** @type {{ file: string, directory?: string }[]} */
const units = [{ file: "test/fuzz/fuzz.cpp" }];
for (const addon of [imageBuild(), engineBuild(await ensureLibtorch({ notify: console.error }))]) {
  const definitions = { ...addon.definitions, CMAKE_UNITY_BUILD: "OFF" };
  const build = { ...addon, definitions, workFolder: `${addon.workFolder}-lint` };
  await runCmakeJs(["configure"], build);
  units.push(...JSON.parse(readFileSync(join(build.workFolder, "compile_commands.json"), "utf8")));
}
const queue = units.filter(({ file }) => filters.length === 0 || filters.some((filter) => file.includes(filter)));
const checked = queue.length;
let faulty = 0;

async function work() {
  for (let unit = queue.pop(); unit; unit = queue.pop()) {
    // Without OpenMP, whose header clang-tidy does not ship.
    const flags = unit.directory ? ["-p", unit.directory] : ["--", "-std=c++20", "-Inative"];
    const args = ["--quiet", "--extra-arg=-fno-openmp", unit.file, ...flags];
    const { ok, output } = await runProgram(join(tools, "clang_tidy/data/bin/clang-tidy"), args);
    if (!ok) console.error(output);
    faulty += ok ? 0 : 1;
  }
}

await Promise.all(Array.from({ length: usableCores() }, work));
console.log(`clang-format: ${sources.length} files clean. clang-tidy: ${checked - faulty} of ${checked} clean.`);
process.exitCode = faulty > 0 ? 1 : 0;
