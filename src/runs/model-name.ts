import { basename, resolve } from "node:path";

// As verl and the Hugging Face trainer name them: global_step_84, step-255, checkpoint-1000.
const STEP = /(?<![a-z])(?:steps?|checkpoint|ckpt|iter)[-_=]?(\d+)/gi;

/** The training step that a checkpoint's path names. */
export function stepOf(path: string): number | null {
  const step = [...path.matchAll(STEP)].at(-1)?.[1];
  return step === undefined ? null : Number(step);
}

/** The step that a run's name for its model names, or else the model's path. */
export function namedStep({ modelName, model }: { modelName?: unknown; model?: unknown }): number | null {
  return stepOf(String(modelName ?? "")) ?? stepOf(String(model));
}

/** With a star for its step's number, so that it is the same for every checkpoint of one training run. */
export function withAnyStep(path: string): string {
  const step = stepOf(path);
  return path.replace(STEP, (whole, digits) =>
    Number(digits) === step ? `${whole.slice(0, -digits.length)}*` : whole,
  );
}

/** What is left of a folder's name without its step: "sft" of "sft-step-10", and nothing of "global_step_10". */
export function withoutStep(name: string): string {
  return name
    .replace(/global_(?=step)/, "")
    .replace(new RegExp(`[-_. ]*${STEP.source}`, "gi"), "")
    .replace(/^[-_. ]+/, "");
}

/** For a snapshot in the Hugging Face cache, its model's name rather than its hash. For an `actor` folder, its step's. */
export function folderName(path: string): string {
  const folder = resolve(path).replace(/(?<=\/global_step_\d+)\/actor$/, "");
  return /--([^/]+?)\/snapshots\/\w+$/.exec(folder)?.[1]?.split("--").at(-1) ?? basename(folder);
}

/** A trainer's step is one model, whether it is named by its own folder or by one within it. */
export function withoutInnerFolders(path: string): string {
  return path.replace(/\/+$/, "").replace(/(?<=global_step_\d+)(\/actor)?(\/model)?(\/huggingface)?$/, "");
}

export function isSameFolder(a: string, b: string): boolean {
  return withoutInnerFolders(resolve(a)) === withoutInnerFolders(resolve(b));
}

/** The part of a path that tells checkpoints apart, which under verl is not the last. */
export function shortName(path: string): string {
  return path.split("/").findLast((part) => stepOf(part) !== null) ?? folderName(path);
}
