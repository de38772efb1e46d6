// Runs the examples of a manual. docs/internals/development.md says how a page writes them.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { cacheFolder } from "../../src/support/disk/cache.js";
import { writeToyStep } from "../programs/shards.js";
import { asSize, BOX_ROWS, folderWith } from "./benchmarks";
import { ROOT, TOY_BENCHMARK, toyModel } from "./files";
import { cliInProcess } from "./in-process";
import { CLI, referenceAnswers, start } from "./runs";
import { filesOf, serve, serveHub } from "./servers";

export const listPages = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name));

/** These install software or need a cluster. Every other command must run. */
const NOT_RUN = /^(npm (link|test|run)|srun|torchrun|python|PYTHON=)/;

/** The examples of a text in order: a `file` to save, a `command`, or the `code` of a program, with any `shown` output. */
export function readExamples(markdown) {
  const blocks = markdown.matchAll(/^```(\w*) ?(.*)\n([\s\S]*?)^```\n(?:\n```text\n([\s\S]*?)^```\n)?/gm);
  const examples = [...blocks].flatMap(([, language, file, text, shown]) => {
    if (file) return { file, text };
    if (language === "js" || language === "python") return { language, code: text, shown };
    const joined = text.replaceAll("\\\n", "");
    if (language === "sh") return joined.match(/.+/g).map((command) => ({ command }));
    if (language !== "console") return [];
    return [...joined.matchAll(/^\$ (.*)\n((?:(?!\$ ).*\n)*)/gm)].map(([, command, shown]) => ({ command, shown }));
  });
  return examples.filter(({ command = "" }) => !NOT_RUN.test(command));
}

/** What a command must print where the manual shows no output. */
const PRINTED = {
  audit: /missed by/i,
  bench: /p50/,
  check: /\d+ samples?: \d+ with a box/,
  compare: /\d+\.\d\d%/,
  curate: /^Wrote \d+ rows/m,
  doctor: /^ok +Engine/m,
  report: /\.html/,
  score: /^Evaluated +[\d.]+%/m,
  sweep: /\| Average \|/,
  table: /Average/,
};
const PRINTED_BY_A_RUN = /% \(\d+\/\d+\)[\s\S]*^Log: /m;

/** `printed` is all of `shown`, where a line of `...` stands for any lines and a log's name may have any time. */
export function expectShown(printed, shown) {
  const lines = shown.match(/.*\n/g) ?? [];
  const escaped = (line) => line.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replace(/\d{8}_\d{6}/g, "\\d{8}_\\d{6}");
  const pattern = lines.map((line) => (line === "...\n" ? "(?:.*\n)*" : escaped(line))).join("");
  // Comparing the texts makes a failure show their difference.
  if (!new RegExp(`^${pattern}$`).test(printed)) expect(printed).toBe(shown);
}

/** Runs a line as a shell would, but gelato-eval in this process. The toy stands in for 62 GB of random weights. */
export async function runCommand(line, { cwd, env, endpoint }) {
  const command = line
    .replace(/^npm start$/, "gelato-eval demo")
    .replace("http://localhost:8000", endpoint)
    .replace(/scripts\S+ (--random-weights --synthetic) \S+/, "MODEL $1 640x360");
  if (!command.startsWith("gelato-eval ")) return await start("bash", ["-c", command], { cwd, env }).ended;
  const expanded = execFileSync("bash", ["-c", `printf '%s\\0' ${command}`], { cwd, encoding: "utf8" });
  const before = { ...process.env };
  Object.assign(process.env, env);
  try {
    return await cliInProcess(expanded.split("\0").slice(1, -1), { cwd });
  } finally {
    for (const name of Object.keys(env)) delete process.env[name];
    Object.assign(process.env, before);
  }
}

/** Runs one example in `world`, and checks its exit status and output. Python's are left to the caller. */
export async function checkExample({ file, text, command, language, code, shown }, world) {
  if (file) return writeFileSync(join(world.cwd, file), text);
  if (language === "python") return;
  const { status, stdout, stderr } = command
    ? await runCommand(command, world)
    : await start(process.execPath, ["--input-type=module", "-e", code], world).ended;
  const expected = /Invalid \(/.test(shown ?? "") ? 1 : 0;
  expect({ example: command ?? code, status, stderr }).toEqual({
    example: command ?? code,
    status: expected,
    stderr: command && status === expected ? stderr : "",
  });
  if (shown !== undefined) expectShown(stdout, shown);
  else expect(stdout).toMatch(command ? (PRINTED[command.split(" ")[1]] ?? PRINTED_BY_A_RUN) : /\d/);
}

const ROWS = BOX_ROWS.slice(0, 4);
const SCREENSPOT_PRO = ROWS.map(({ id, image_path, instruction, bbox_xyxy }) => ({
  ...{ id, instruction, instruction_cn: instruction, img_filename: image_path, bbox: bbox_xyxy },
  ...{ application: "blender", ui_type: "text", group: "Creative" },
}));
const OSWORLD_G = ROWS.map(({ id, image_path, instruction, box_type, bbox_xyxy }) => ({
  ...{ id, image_path, instruction, box_type },
  box_coordinates: asSize(bbox_xyxy),
}));

/** A folder and servers in which everything that the manual names exists, made of the toy material. */
export async function manualWorld() {
  const responses = referenceAnswers().filter(({ id }) => ROWS.some((row) => row.id === id));
  const annotations = ["a.json", "screenspot-pro-eval.json", "osworld-g-eval.json"].map((name) => [name, ROWS]);
  const cwd = folderWith(
    {
      ...Object.fromEntries(annotations),
      "b.json": BOX_ROWS.slice(4, 8),
      "responses.jsonl": responses.map((row) => JSON.stringify(row)).join("\n"),
      "ScreenSpot-Pro/annotations/blender.json": SCREENSPOT_PRO,
    },
    ...["images", "ScreenSpot-Pro/images"],
  );
  for (const name of ["A.json", "B.json", "LOG", "logs/stored.json"])
    cpSync("test/fixtures/format-1/log.json", join(cwd, name));
  for (const name of ["bin", "node_modules", "run", "work"]) mkdirSync(join(cwd, name));
  const links = {
    ...{ toy: join(ROOT, "toy"), scripts: join(ROOT, "scripts"), "node_modules/gelato-eval": ROOT },
    ...{ MODEL: toyModel(), ANNOTATIONS: join(cwd, "a.json"), IMAGES: TOY_BENCHMARK.imagesDir },
    ...{ "my-checkpoint": toyModel(), "GTA1-7B-2507": toyModel("qwen2.5"), "work/ninth-30b": toyModel() },
    ...{ "run/global_step_1": toyModel("qwen3"), "run/global_step_2": toyModel() },
    "my-adapter": join(ROOT, "test/fixtures/adapters/qwen3.5"),
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(cwd, name));
  writeToyStep(join(cwd, "run/global_step_84"));
  const program = `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`;
  writeFileSync(join(cwd, "bin/gelato-eval"), program, { mode: 0o755 });

  const dataset = filesOf(join(cwd, "ScreenSpot-Pro"));
  const hub = await serveHub({
    "mlfoundations/Gelato-30B-A3B": filesOf(toyModel()),
    "mlfoundations/Gelato-UI-TARS-1.5-7B": filesOf(toyModel("qwen2.5")),
    "likaixin/ScreenSpot-Pro": dataset,
  });
  const site = await serve(({ method, url }, response) => {
    if (method === "POST") return response.json({ choices: [{ message: { content: "(500,500)" } }] });
    if (url.includes("OSWorld-G")) return response.json(OSWORLD_G);
    return url.endsWith(".json") ? response.json({ classified: {} }) : response.end(dataset[url.slice(1)]);
  });
  const env = {
    PATH: [join(cwd, "bin"), process.env.PATH].join(delimiter),
    ...{ HF_ENDPOINT: hub.url, HF_HOME: join(cwd, "hub"), HF_HUB_CACHE: "", HF_HUB_OFFLINE: "" },
    ...{ GELATO_OSWORLD_URL: site.url, GELATO_CACHE: cacheWithOwnBenchmarks(join(cwd, "cache")) },
  };
  return { cwd, env, endpoint: site.url };
}

/** The built engine is shared, but the stand-in for OSWorld-G must not reach the user's cache. */
function cacheWithOwnBenchmarks(folder) {
  mkdirSync(folder);
  for (const name of readdirSync(cacheFolder()).filter((entry) => entry !== "benchmarks"))
    symlinkSync(join(cacheFolder(), name), join(folder, name));
  return folder;
}
