import { basename, resolve } from "node:path";

// verl and the Hugging Face trainer write global_step_84, step-255 or checkpoint-1000.
const STEP = /(?<![a-z])(?:steps?|checkpoint|ckpt|iter)[-_=]?(\d+)/gi;

export function parseStep(path: string): number | null {
  const step = [...path.matchAll(STEP)].at(-1)?.[1];
  return step === undefined ? null : Number(step);
}

/** A step in the model's name wins over one in its path. */
export function namedStep({ modelName, model }: { modelName?: unknown; model?: unknown }): number | null {
  return parseStep(String(modelName ?? "")) ?? parseStep(String(model));
}

/** Puts a star for the step's number, so that the path is the same for every checkpoint of one training run. */
export function withAnyStep(path: string): string {
  const step = parseStep(path);
  return path.replace(STEP, (whole, digits) =>
    Number(digits) === step ? `${whole.slice(0, -digits.length)}*` : whole,
  );
}

/** Leaves "sft" of "sft-step-10", and nothing of "global_step_10". */
export function withoutStep(name: string): string {
  return name
    .replace(/global_(?=step)/, "")
    .replace(new RegExp(`[-_. ]*${STEP.source}`, "gi"), "")
    .replace(/^[-_. ]+/, "");
}

/** A snapshot in the Hugging Face cache goes by its model's name, and an `actor` folder by its step's. */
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

/** Gives the part of a path that tells checkpoints apart, which under verl is not the last. */
export function shortName(path: string): string {
  return path.split("/").findLast((part) => parseStep(part) !== null) ?? folderName(path);
}
