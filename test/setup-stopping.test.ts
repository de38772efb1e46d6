import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { runStep } from "../src/engine/setup/step.js";
import { findProgram } from "../src/engine/setup/system.js";
import { cmake, fakeMachine, fakeTorch, python, writeTree } from "./helpers/fake-machine";
import { ROOT, scratch, TOY_BENCHMARK, toyModel } from "./helpers/files";
import { family, until } from "./helpers/processes";
import { start, TOY_FLAGS } from "./helpers/runs";

/** A script that never ends by itself, and whose child ignores SIGTERM. */
function hanging() {
  const marker = join(scratch(), "started");
  return {
    script: `sh -c 'trap "" TERM; touch ${marker}; sleep 1000' & wait; exit 1`,
    started: () => until(() => existsSync(marker)),
  };
}

const compiling = (script) => ({
  python3: python({ torch: fakeTorch({ cuda: 12 }) }),
  cmake: cmake(`if [ -n "$torch" ]; then ${script}; fi`),
});
const STAGES = { "a compile": compiling, "an install": (script) => ({ micromamba: script }) };
const records = ({ cache }) => readdirSync(join(cache, "addons")).filter((name) => name.startsWith("gelato_engine"));

test.each([
  ["a compile", "SIGTERM", ["setup"], { status: 143 }],
  ["an install", "SIGINT", ["setup"], { status: 130 }],
  ["a compile", "SIGKILL", ["setup"], { signal: "SIGKILL" }],
  ["a compile", "SIGINT", ["demo"], { status: 130 }],
  ["an install", "SIGTERM", ["run", ...TOY_FLAGS], { status: 143 }],
  ["a compile", "SIGTERM", ["sweep", ...TOY_FLAGS], { status: 143 }],
  ["a compile", "SIGTERM", ["bench", ...TOY_FLAGS], { signal: "SIGTERM" }],
  ["an install", "SIGINT", ["plan", "-m", toyModel(), "--device", "cuda"], { signal: "SIGINT" }],
])("%s ends with %s, in command %#", async (stage, name, args, ending) => {
  const { script, started } = hanging();
  const machine = fakeMachine(STAGES[stage](script));
  const { child, ended } = machine.start(...args);
  await started();
  child.kill(name);
  expect(await ended).toMatchObject(ending);
  await machine.processes.gone();
  expect(records(machine)).toEqual([]); // neither an addon, nor blame for the libtorch
});

const MODEL = { model: toyModel(), promptMode: "gelato" };

test.each([
  ["loadModel", "a compile", MODEL],
  ["evaluate", "an install", { ...MODEL, ...TOY_BENCHMARK }],
  ["sweep", "a compile", { ...MODEL, ...TOY_BENCHMARK, model: [toyModel()] }],
])("an abort of %s ends %s", async (call, stage, options) => {
  const { script, started } = hanging();
  const machine = fakeMachine(STAGES[stage](script));
  const program = `
    const { ${call} } = await import("${join(ROOT, "dist/index.js")}");
    const controller = new AbortController();
    process.on("SIGUSR2", () => controller.abort());
    try {
      await ${call}({ ...${JSON.stringify(options)}, signal: controller.signal });
    } catch (error) {
      console.log(error.code);
    }
    setInterval(() => {}, 1000);`;
  const { child, output, ended } = start(process.execPath, ["--input-type=module", "-e", program], machine);
  await started();
  child.kill("SIGUSR2");
  await until(() => output.stdout.includes("\n"));
  await until(() => machine.processes.members().length === 1, 10); // while the caller lives on
  child.kill();
  expect((await ended).stdout).toBe("ABORTED\n");
});

(findProgram("ninja") ? test : test.skip)(
  "Ninja's jobs end too, though each has a process group of its own",
  async () => {
    const folder = writeTree(scratch(), {
      "build.ninja": "rule hang\n  command = touch started && sleep 1000\nbuild never: hang\n",
    });
    const [processes, controller] = [family(), new AbortController()];
    const step = runStep("ninja", ["-C", folder], processes.env, controller.signal);
    await until(() => existsSync(join(folder, "started")));
    controller.abort(new Error("enough"));
    await expect(step).rejects.toThrow("enough");
    await processes.gone();
  },
);
