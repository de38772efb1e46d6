import { existsSync } from "node:fs";
import { join } from "node:path";
import { runStep } from "../../src/engine/setup/step.js";
import { findProgram } from "../../src/engine/setup/system.js";
import { writeTree } from "../helpers/fake-machine";
import { scratch, toyModel } from "../helpers/files";
import { family, until } from "../helpers/processes";
import { TOY_FLAGS } from "../helpers/runs";
import { expectAbortEnds, expectSignalEnds } from "./stopping-set-up";

test.each([
  ["a compile", "SIGKILL", ["setup"], { signal: "SIGKILL" }],
  ["an install", "SIGTERM", ["run", ...TOY_FLAGS], { status: 143 }],
])("%s ends with %s, in command %#", expectSignalEnds);

test("an abort of loadModel ends a compile", () =>
  expectAbortEnds("loadModel", "a compile", { model: toyModel(), promptMode: "gelato" }));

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
