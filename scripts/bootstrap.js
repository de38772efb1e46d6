// Makes a fresh checkout runnable: installs the npm packages if they are missing or stale, and compiles TypeScript.
// With --cli, it then runs the command line on the remaining arguments, or the demo if there are none.
import { spawnSync } from "node:child_process";
import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const STAMP = "dist/.compiled";
const root = fileURLToPath(new URL("..", import.meta.url));

/** @type {(path: string) => number} */
const changedAt = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** @type {(program: string, ...args: string[]) => void} */
const run = (program, ...args) => {
  const { status } = spawnSync(program, args, { cwd: root, stdio: ["ignore", 2, 2] }); // stdout is for results
  if (status !== 0) process.exit(status ?? 1);
};

if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
  run("npm", "ci", "--include=dev", "--ignore-scripts");
}
const sources = readdirSync(join(root, "src"), { recursive: true, encoding: "utf8" }).map((name) => join("src", name));
if ([...sources, "tsconfig.json", "package-lock.json"].some((path) => changedAt(path) >= changedAt(STAMP))) {
  run(process.execPath, "node_modules/typescript/bin/tsc");
  writeFileSync(join(root, STAMP), "");
}

const [mode, ...args] = process.argv.slice(2);
if (mode === "--cli") {
  process.chdir(process.env.INIT_CWD ?? "."); // npm moved to the package; paths are the user's
  process.argv.splice(2, Number.POSITIVE_INFINITY, ...(args.length > 0 ? args : ["demo"]));
  await import(pathToFileURL(join(root, "dist/cli/main.js")).href);
}
