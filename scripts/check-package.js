// Installs the package as users do, outside the checkout: from a tarball and from a git URL, with npm and with pnpm.
import { match, ok, strictEqual } from "node:assert";
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { PACKAGE_ROOT } from "../dist/support/package.js";

const scratch = mkdtempSync(join(tmpdir(), "gelato-package-"));
const PNPM = ["npx", "--yes", "pnpm@10.34.10"];
// What `npm run` sets would steer the installs inside.
const environment = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name)),
);

/** @type {(cwd: string, command: string[], env?: object) => string} */
function run(cwd, [program = "", ...args], env = {}) {
  const { status, stdout, stderr } = spawnSync(program, args, {
    cwd,
    encoding: "utf8",
    env: { ...environment, ...env },
  });
  strictEqual(status, 0, `${program} ${args.join(" ")} failed:\n${stdout}${stderr}`);
  return stdout;
}

/** @type {(name: string, install: string[], env?: object) => string} */
function project(name, install, env) {
  const folder = join(scratch, name);
  mkdirSync(folder);
  writeFileSync(join(folder, "package.json"), '{"name": "user", "private": true}');
  run(folder, install, env);
  return folder;
}

const COMMAND = "node_modules/.bin/gelato-eval";
const TOY = "node_modules/gelato-eval/toy";
const LOCATE = `loadModel({ model: "${TOY}/checkpoints/qwen3-moe", promptMode: "gelato", dtype: "float32" })
  .then((model) => model.locate("${TOY}/benchmark/images/screen-00.png", "Click the purple button."))
  .then(({ point }) => console.log(point.x > 168 && point.x < 231 && point.y > 111 && point.y < 143))`;

/** @type {(name: string, install: string[]) => string} */
function checkInstall(name, install) {
  const folder = project(name, install);
  match(run(folder, [COMMAND, "demo"]), /toy-eval +100.00% \(72\/72\)/);
  match(run(folder, ["node", "-e", `const { loadModel } = require("gelato-eval"); ${LOCATE}`]), /true/);
  match(
    run(folder, ["node", "--input-type=module", "-e", `import { loadModel } from "gelato-eval"; ${LOCATE}`]),
    /true/,
  );
  console.log(`ok  ${name}`);
  return folder;
}

/** @type {(folder: string) => void} */
function checkTypes(folder) {
  const use = `import { evaluate, type Location, loadModel } from "gelato-eval";
    export async function use(): Promise<Location> {
      await using model = await loadModel({ model: "a", promptMode: "gelato" });
      for await (const event of evaluate({ model, jsonFile: "b" })) console.log(event.benchmark);
      interface Row { image: string; instruction: string; bbox_xyxy: number[] }
      await evaluate({ model, samples: [] as Row[], parseAnswer: (text) => text.split(",").map(Number) });
      // @ts-expect-error
      await loadModel({ model: "a", promptMode: "misspelt" });
      return model.locate(Buffer.alloc(0), "c");
    }`;
  for (const name of ["use.mts", "use.cts"]) writeFileSync(join(folder, name), use);
  const types = ["--typeRoots", join(PACKAGE_ROOT, "node_modules/@types"), "--types", "node"];
  const flags = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022", ...types];
  run(folder, [join(PACKAGE_ROOT, "node_modules/.bin/tsc"), ...flags, "use.mts", "use.cts"]);
  console.log("ok  types, for import and require");
}

/** @type {(tarball: string) => void} */
function checkWithoutEngine(tarball) {
  const env = { GELATO_CACHE: join(scratch, "empty-cache"), LIBTORCH: join(scratch, "no-libtorch") };
  for (const flag of ["--ignore-scripts", "--foreground-scripts"]) {
    const folder = project(`bare${flag}`, ["npm", "install", flag, tarball], env);
    match(run(folder, [COMMAND, "check", `${TOY}/benchmark`], env), /72 samples/);
    match(run(folder, [COMMAND, "score", join(PACKAGE_ROOT, "test/fixtures/format-1/log.json")], env), /Evaluated/);
    match(run(folder, [COMMAND, "setup"]), /The engine is built/);
    console.log(`ok  no libtorch, ${flag}`);
  }
}

/** The working tree as a repository of its own, so that uncommitted work is checked too. */
function makeRepository() {
  const folder = join(scratch, "repository");
  const files = run(PACKAGE_ROOT, ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]).split("\0");
  for (const file of files.filter((name) => name && existsSync(join(PACKAGE_ROOT, name))))
    cpSync(join(PACKAGE_ROOT, file), join(folder, file));
  const git = ["git", "-c", "user.name=check", "-c", "user.email=", "-c", "commit.gpgsign=false"];
  for (const command of [["init"], ["add", "."], ["commit", "-m", "Check"]]) run(folder, [...git, ...command]);
  return `git+file://${folder}#${run(folder, [...git, "rev-parse", "HEAD"]).trim()}`;
}

try {
  const tarball = join(scratch, run(PACKAGE_ROOT, ["npm", "pack", "--silent", "--pack-destination", scratch]).trim());
  const { size } = statSync(tarball);
  ok(size < 10e6, `The tarball has ${size} bytes`);
  run(PACKAGE_ROOT, ["npx", "publint", "--strict", tarball]);
  run(PACKAGE_ROOT, ["npx", "attw", tarball, "--exclude-entrypoints", "log.schema.json"]);
  console.log(`ok  a tarball of ${(size / 1e6).toFixed(1)} MB, clean for publint and attw`);

  const installed = checkInstall("npm-tarball", ["npm", "install", tarball]);
  checkTypes(installed);
  // Node's own headers, which node-gyp would otherwise download.
  const inPackage = join(installed, "node_modules/gelato-eval");
  run(inPackage, ["npm", "exec", "--call", `node-gyp rebuild --nodedir="${dirname(dirname(process.execPath))}"`]);
  ok(existsSync(join(inPackage, "build/Release/gelato_engine.node")));
  console.log("ok  node-gyp rebuild");

  const url = makeRepository();
  checkInstall("pnpm-tarball", [...PNPM, "add", tarball]);
  checkInstall("npm-git", ["npm", "install", url]);
  checkInstall("pnpm-git", [...PNPM, "add", `--allow-build=gelato-eval@${url}`, url]);
  checkWithoutEngine(tarball);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
