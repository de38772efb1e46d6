import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { engineBuild } from "../../src/engine/setup/build.js";
import { wantsCuda } from "../../src/engine/setup/driver.js";
import { installedAt } from "../../src/engine/setup/install.js";
import { findLibtorch } from "../../src/engine/setup/libtorch.js";
import { pinnedLibtorch } from "../../src/engine/setup/pins.js";
import { readJson, scratch, scratchFile, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { CLI, cli, expectReferenceAnswers, expectRefusal, referenceAnswers, start, TOY_FLAGS } from "../helpers/runs";

const logsIn = (folder) =>
  readdirSync(folder)
    .filter((name) => name.endsWith(".json"))
    .sort();

test("the demo prints its table on stdout and plain progress on stderr", async () => {
  const { status, stdout, stderr, cwd } = await cli(["demo"]);
  expect(stdout).toMatch(
    /^Benchmark +Evaluated +Official\ntoy-eval +100.00% \(72\/72\) +100.00% \(72\/72\)\n\nLog: results\//,
  );
  expect(stderr).toMatch(/^72\/72 {2}accuracy [\d.]+% {2}[\d.]+ samples\/s {2}0:00 left$/m);
  expect(stderr).not.toContain("\x1b");
  expect(readJson(join(cwd, stdout.match(/Log: (.*)/)[1])).accuracy).toBe(1);
  expect(status).toBe(0);
});

test("a published command runs as it is, short flags included, and writes the Python script's keys", async () => {
  const flags =
    "--model-type qwen2.5 -dm dp -ng 4 -bs 8 -mpx 4000000 --pixel-space-output --prompt-mode gta1 -n 3 -v -o a/b";
  const { status, stdout, stderr, cwd } = await cliInProcess([
    ...TOY_FLAGS,
    "-m",
    `${toyModel("qwen2.5")}/`,
    "--dtype",
    "float32",
    ...flags.split(" "),
  ]);
  expect(status).toBe(0);
  expect(stdout).toContain("none (cut short)");
  expect(stderr.match(/^(hit |miss) {2}screen-00-\d/gm)).toHaveLength(3);
  const [name] = logsIn(join(cwd, "a/b"));
  expect(name).toMatch(/^grounding_eval_toy-eval_qwen2\.5_\d{8}_\d{6}\.json$/);
  const log = readJson(join(cwd, "a/b", name));
  expectReferenceAnswers(log, referenceAnswers("qwen2.5", "gta1").slice(0, 3));
  expect(log).toMatchObject({ format_version: 1, total: 3, errors: 0, official: null });
  expect(log.metadata).toMatchObject({
    model_type: "qwen2.5",
    distributed_mode: "dp",
    dataset: "toy-eval",
    timestamp: name.slice(-20, -5),
    prompt_mode: "gta1",
    pixel_space_output: true,
    batch_size: 8,
    max_pixels: 4_000_000,
    image_factor: 28,
    num_gpus: 4,
  });
});

test("two files of one name give two logs, and share their screenshots", async () => {
  const twin = scratchFile("toy-eval.json", readJson(TOY_BENCHMARK.jsonFile).reverse());
  const { cwd } = await cliInProcess(["run", ...TOY_FLAGS, "-j", twin, "--include-refusal", "--dtype", "float32"]);
  const [first, second] = logsIn(cwd).map((name) => readJson(join(cwd, name)));
  for (const log of [first, second]) expectReferenceAnswers(log, referenceAnswers());
  const sharedTimes = (log) => log.sample_results.map(({ timing_ms }) => [timing_ms.decode, timing_ms.vision]);
  expect(sharedTimes(second).reverse()).toEqual(sharedTimes(first));
});

const testWithTerminal = existsSync("/usr/bin/script") ? test : test.skip;
testWithTerminal("a terminal gets a bar", async () => {
  const env = { NODE: process.execPath, CLI };
  const { stdout } = await start("script", ["-qec", '"$NODE" "$CLI" demo', "/dev/null"], { env }).ended;
  expect(stdout).toMatch(/█{20} 72\/72 {2}accuracy/);
});

test("doctor finds the engine, and says how to mend a wrong LIBTORCH", async () => {
  const healthy = await cli(["doctor"]);
  expect(healthy.stdout).toMatch(/^ok +Engine +built, and loads$/m);
  const broken = await cli(["doctor"], { env: { LIBTORCH: "/no/such/folder" } });
  expect(broken.stdout).toMatch(/^broken +libtorch +\/no\/such\/folder .* Correct LIBTORCH/m);
  expect([healthy.status, broken.status]).toEqual([0, 1]);
});

test("--config gives flags in any spelling, and the command line wins", async () => {
  const config = {
    j: [TOY_BENCHMARK.jsonFile],
    model: toyModel(),
    promptMode: "gelato",
    "--max-samples": 9,
    max_pixels: 5e5,
    "include-refusal": true,
  };
  const { cwd } = await cliInProcess(["--config", scratchFile("flags.json", config), "-n", "2"]);
  const { total, metadata } = readJson(join(cwd, logsIn(cwd)[0]));
  expect({ total, ...metadata }).toMatchObject({
    total: 2,
    prompt_mode: "gelato",
    max_pixels: 5e5,
    include_refusal: true,
  });
  expectRefusal(
    await cliInProcess([...TOY_FLAGS, "--config", scratchFile("a.json", { maxPixel: 5 }), "--typo", "1"]),
    /no flag --typo for run\./,
    /no flag "maxPixel" in \S+a\.json for run\. Did you mean --max-pixels\?/,
  );
  expectRefusal(
    await cliInProcess([...TOY_FLAGS, "--config", scratchFile("a.json", "{\n,")]),
    /a.json: it is not valid JSON .*line 2/,
  );
});

test("a wrong value from --config names its key and file, and one from the command line does not", async () => {
  const config = scratchFile("a.json", { maxPixels: "lots", n: 0, threads: 2 });
  expectRefusal(
    await cliInProcess([...TOY_FLAGS, "--config", config, "--threads", "many"]),
    /--max-pixels .*"lots"\. See "maxPixels" in \S+a\.json\.$/m,
    /--max-samples .* 0\. See "n" in \S+a\.json\.$/m,
    /--threads .*"many"\.$/m,
  );
  expectRefusal(
    await cliInProcess([...TOY_FLAGS, "--config", scratchFile("b.json", { prompt_file: "prompt.txt" })]),
    /only one of --prompt-mode and --prompt-file\. See "prompt_file" in \S+b\.json\./,
  );
});

test("a value of the wrong type in --config is refused, and shown as it is", async () => {
  expectRefusal(
    await cliInProcess([...TOY_FLAGS, "--config", scratchFile("a.json", { n: true, device: { cuda: 1 } })]),
    /--max-samples must be a whole number, not true\./,
    /--device .*, not \{ cuda: 1 \}\./,
  );
});

test("bash completes commands, flags and their choices", async () => {
  const { stdout: script } = await cliInProcess(["completion"]);
  const offered = async (...words) => {
    const complete = `eval "$SCRIPT"; COMP_WORDS=(gelato-eval "$@"); COMP_CWORD=$#
      $(complete -p gelato-eval | grep -o '_[a-z_-]*completions'); echo "\${COMPREPLY[@]}"`;
    const env = { SCRIPT: script };
    return (await start("bash", ["-c", complete, "bash", ...words], { env }).ended).stdout.trim();
  };
  expect(await offered("sw")).toBe("sweep");
  expect(await offered("--max-pi")).toBe("--max-pixels");
  expect(await offered("score", "--answer-format", "a")).toBe("auto");
  expect(await offered("-m", "a", "--preset", "gt")).toBe("gta1");
});

test("a changed libtorch is a new build, not a crash", async () => {
  const { root, ...libtorch } = await findLibtorch();
  const [one, other] = ["1", "22"].map((content) => {
    const copy = scratch();
    mkdirSync(join(copy, "lib"));
    writeFileSync(join(copy, "lib/libtorch_cpu.so"), content);
    return engineBuild({ ...libtorch, root: copy }).path;
  });
  const built = engineBuild({ ...libtorch, root }).path;
  const upgraded = engineBuild({ ...libtorch, root, version: "2.99.0" }).path;
  expect([built, upgraded, one, other].map(existsSync)).toEqual([true, false, false, false]);
  expect(one).not.toBe(other);
});

test("once it is set up, it runs with no compiler, installer or Python on the PATH", async () => {
  const isPinned = process.env.LIBTORCH === installedAt(pinnedLibtorch(wantsCuda()));
  const env = { PATH: scratch(), ...(isPinned && { LIBTORCH: undefined }) };
  expect(await cli([...TOY_FLAGS, "-n", "1"], { env })).toMatchObject({ status: 0 });
});
