import { format } from "node:util";
import { jest } from "@jest/globals";
import { main } from "../../src/cli/program.js";
import { scratch } from "./files";

const EVENTS = ["SIGINT", "SIGTERM", "beforeExit"];

/** Like `cli`, without the cost of a process. For commands that start no engine, one at a time. */
export async function cliInProcess(args, { cwd = scratch() } = {}) {
  const output = { stdout: "", stderr: "" };
  const into =
    (stream, end) =>
    (...words) => {
      output[stream] += format(...words) + end;
    };
  const spies = [
    jest.spyOn(console, "log").mockImplementation(into("stdout", "\n")),
    jest.spyOn(console, "error").mockImplementation(into("stderr", "\n")),
    jest.spyOn(process.stdout, "write").mockImplementation((text) => into("stdout", "")("%s", text) ?? true),
    jest.spyOn(process.stderr, "write").mockImplementation(into("stderr", "")),
  ];
  const [home, listeners] = [process.cwd(), EVENTS.flatMap((event) => process.listeners(event))];
  process.chdir(cwd);
  try {
    return { status: await main(args), cwd, ...output };
  } finally {
    process.chdir(home);
    for (const spy of spies) spy.mockRestore();
    for (const event of EVENTS) {
      for (const added of process.listeners(event).filter((one) => !listeners.includes(one))) process.off(event, added);
    }
  }
}
