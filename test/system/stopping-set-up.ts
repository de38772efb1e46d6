/** Stops set-up halfway on a fake machine, and checks that nothing of it is left. */
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { cmake, fakeMachine, fakeTorch, python } from "../helpers/fake-machine";
import { ROOT, scratch } from "../helpers/files";
import { until } from "../helpers/processes";
import { start } from "../helpers/runs";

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

export async function expectSignalEnds(stage, name, args, ending) {
  const { script, started } = hanging();
  const machine = fakeMachine(STAGES[stage](script));
  const { child, ended } = machine.start(...args);
  await started();
  child.kill(name);
  expect(await ended).toMatchObject(ending);
  await machine.processes.gone();
  expect(records(machine)).toEqual([]); // neither an addon, nor blame for the libtorch
}

export async function expectAbortEnds(call, stage, options) {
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
}
