/** What a run settles about its prompt and its answers, once it knows its benchmarks. */

import type { Selection } from "../datasets/select.js";
import { ROWS_MODE } from "../grounding/prompt-modes.js";
import { listParts, type Prompt } from "../grounding/prompts.js";
import { missingPrompt, type RunSettings } from "../options/settings.js";
import { finding, type Notify } from "../support/findings.js";

/** Prompts say in these words that a target may be absent. */
const OFFERS_REFUSAL =
  /refus|infeasible|terminate|absent|-1,\s*-1|(?:not|n't) (?:be )?(?:exist|f[io]u?nd|present|visible)|found["']|拒绝|不存在|找不到/i;

/** Refuses a run that has no prompt for some benchmark. Rows with whole prompts may ask for any format. */
export function withPrompts(settings: RunSettings, selections: readonly Selection[], notify: Notify): RunSettings {
  const asked = selections.filter(({ benchmark }) => benchmark.promptColumn === undefined);
  if (settings.promptMode === ROWS_MODE && asked.length > 0) throw missingPrompt(settings.model);
  for (const { benchmark, first } of settings.includeRefusal ? asked : []) {
    if (offersRefusal(settings.prompt) || !first.samples.some(({ target }) => target.kind === "refusal")) continue;
    const fault = "--include-refusal asks for absent targets, but the prompt offers no way to refuse.";
    const remedy = "Use one that does, such as --prompt-mode gelato-refusal.";
    notify({ ...finding("no-way-to-refuse", fault, remedy), benchmark: benchmark.name });
  }
  const hasRowPrompts = asked.length < selections.length;
  return hasRowPrompts && settings.formatFollowsPrompt ? { ...settings, answerFormat: "auto" } : settings;
}

/** A function keeps its prompt to itself. */
function offersRefusal(prompt: Prompt): boolean {
  const texts = prompt.flatMap(listParts).flatMap((part) => (part.type === "text" ? part.text : []));
  return prompt.length === 0 || texts.some((text) => OFFERS_REFUSAL.test(text));
}
