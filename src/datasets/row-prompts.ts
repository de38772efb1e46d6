/** What a run says and records when a benchmark's rows hold whole prompts. */

import { ROWS_MODE } from "../grounding/prompt-modes.js";
import { printable } from "../support/text.js";
import type { Benchmark } from "./benchmark.js";

/** This is the mode of a function, which is given a row's prompt and may ignore it. */
const NO_MODE = "none";

type Asked = { benchmark: Pick<Benchmark, "path" | "promptColumn"> };

export function choosePromptMode({ benchmark }: Asked, promptMode: string): string {
  return benchmark.promptColumn === undefined || promptMode === NO_MODE ? promptMode : ROWS_MODE;
}

export function promptsText(selections: readonly Asked[], promptMode: string): string {
  const modes = new Set(selections.map((selection) => choosePromptMode(selection, promptMode)));
  if (!modes.has(ROWS_MODE)) return promptMode;
  return modes.size > 1 ? `${promptMode}, or a row's own` : "each row's own";
}

/** Gives a notice for each benchmark whose prompts replace that of a flag or a preset. */
export function rowPromptNotices(
  selections: readonly Asked[],
  { promptMode, dropFullStop }: { promptMode: string; dropFullStop?: boolean },
): string[] {
  if (promptMode === ROWS_MODE) return [];
  const unused = `${promptMode === "custom" ? "your own" : `the ${promptMode}`} prompt${dropFullStop ? " and --drop-full-stop" : ""}`;
  return selections
    .filter((selection) => choosePromptMode(selection, promptMode) === ROWS_MODE)
    .map(({ benchmark: { path, promptColumn } }) =>
      printable(
        `${path} holds whole prompts in "${promptColumn}", which are asked in place of ${unused}. ` +
          "To ask only their instructions in that prompt, pass --instruction-only.",
      ),
    );
}
