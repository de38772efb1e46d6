/** Each of the other commands and calls waits seconds for the programs that it has stopped. */
import { TOY_BENCHMARK, toyModel } from "../helpers/files";
import { TOY_FLAGS } from "../helpers/runs";
import { expectAbortEnds, expectSignalEnds } from "./stopping-set-up";

test.each([
  ["a compile", "SIGTERM", ["setup"], { status: 143 }],
  ["an install", "SIGINT", ["setup"], { status: 130 }],
  ["a compile", "SIGINT", ["demo"], { status: 130 }],
  ["a compile", "SIGTERM", ["sweep", ...TOY_FLAGS], { status: 143 }],
  ["a compile", "SIGTERM", ["bench", ...TOY_FLAGS], { signal: "SIGTERM" }],
  ["an install", "SIGINT", ["plan", "-m", toyModel(), "--device", "cuda"], { signal: "SIGINT" }],
])("%s ends with %s, in command %#", expectSignalEnds);

test.each([
  ["evaluate", "an install", { ...TOY_BENCHMARK, promptMode: "gelato", model: toyModel() }],
  ["sweep", "a compile", { ...TOY_BENCHMARK, promptMode: "gelato", model: [toyModel()] }],
])("an abort of %s ends %s", expectAbortEnds);
