/** These codes are stable, so programs may branch on them. */
export type ErrorCode =
  | "INVALID_OPTION"
  | "INVALID_INPUT"
  | "INVALID_IMAGE"
  | "INVALID_CHECKPOINT"
  | "SETUP_FAILED"
  | "DOWNLOAD_FAILED"
  | "REQUEST_FAILED"
  | "ENDPOINT_UNUSABLE"
  | "QUEUE_FULL"
  | "OUT_OF_MEMORY"
  | "ENGINE_FAILED"
  | "ENGINE_CRASHED"
  | "WRITE_FAILED"
  | "CANNOT_RESUME"
  | "ABORTED";

const MOST_PROBLEMS_SHOWN = 25;

/** Its message tells a user what went wrong and what to do. */
export class GelatoError extends Error {
  override readonly name = "GelatoError";
  readonly code: ErrorCode;
  /** This has every problem found, also those that the message leaves out. */
  readonly problems: readonly string[];

  constructor(code: ErrorCode, problems: string | readonly string[], options?: ErrorOptions) {
    const all = typeof problems === "string" ? [problems] : problems;
    super(listed(all), options);
    this.code = code;
    this.problems = all;
  }
}

/** It knows which flags each problem is about, so that the command line can say who gave them. */
export class OptionError extends GelatoError {
  readonly #flags: ReadonlyMap<string, readonly string[]>;

  constructor(problems: Iterable<[problem: string, flags: readonly string[]]>) {
    const flags = new Map(problems);
    super("INVALID_OPTION", [...flags.keys()]);
    this.#flags = flags;
  }

  findFlags(problem: string): readonly string[] {
    return this.#flags.get(problem) ?? [];
  }
}

export function optionError(problem: string, ...flags: string[]): OptionError {
  return new OptionError([[problem, flags]]);
}

export function checkpointError(problems: string | readonly string[]): GelatoError {
  return new GelatoError("INVALID_CHECKPOINT", problems);
}

export function writeError(what: string, error: unknown, remedy: string): GelatoError {
  return new GelatoError("WRITE_FAILED", `Cannot write ${what}: ${describeError(error)}. ${remedy}.`);
}

export function closedError(): GelatoError {
  return new GelatoError("ABORTED", "The model was closed.");
}

function listed(problems: readonly string[]): string {
  if (problems.length === 1) return problems.join();
  const lines = problems.slice(0, MOST_PROBLEMS_SHOWN).map((problem) => `  - ${problem}`);
  if (problems.length > lines.length) lines.push(`  and ${problems.length - lines.length} more`);
  return [`${problems.length} problems:`, ...lines].join("\n");
}

/** Gathers the failures of several checks, so that a user hears of them all at once. */
export class Problems {
  private readonly found: GelatoError[] = [];

  get any(): boolean {
    return this.found.length > 0;
  }

  add(code: ErrorCode, problems: string | readonly string[]): void {
    if (problems.length > 0) this.found.push(new GelatoError(code, problems));
  }

  addError(error: GelatoError): void {
    this.found.push(error);
  }

  /** Returns the result of `check`, or undefined if it found a problem. */
  async attempt<T>(check: () => T | Promise<T>): Promise<T | undefined> {
    try {
      return await check();
    } catch (error) {
      if (!(error instanceof GelatoError)) throw error;
      this.found.push(error);
      return undefined;
    }
  }

  throwIfAny(): void {
    const [first] = this.found;
    if (!first) return;
    // Short lists come first, or a thousand missing images would hide the one missing shard.
    const lists = this.found.map((error) => error.problems).sort((a, b) => a.length - b.length);
    const code = this.found.every((error) => error.code === first.code) ? first.code : "INVALID_INPUT";
    const problems = [...new Set(lists.flat())];
    if (code !== "INVALID_OPTION") throw new GelatoError(code, problems);
    const refusals = this.found.filter((error) => error instanceof OptionError);
    throw new OptionError(problems.map((problem) => [problem, refusals.flatMap((error) => error.findFlags(problem))]));
  }
}

/** Returns the result of each check, run in turn. Throws with the problems of them all. */
export async function checkAll<Results extends unknown[]>(
  checks: { [I in keyof Results]: () => Results[I] | Promise<Results[I]> },
): Promise<Results> {
  const problems = new Problems();
  const results = [];
  for (const check of checks) results.push(await problems.attempt(check));
  problems.throwIfAny();
  return results as Results;
}

const SYSTEM_CAUSES: Record<string, string> = {
  ENOENT: "no such file or folder",
  EACCES: "permission denied",
  EISDIR: "it is a folder",
  ENOTDIR: "a part of the path is not a folder",
  EEXIST: "a file of that name is in the way",
  ENAMETOOLONG: "the name is too long",
  ENOSPC: "the disk is full",
  EDQUOT: "the disk quota is used up",
  EFBIG: "the file size limit is reached",
  ECONNREFUSED: "nothing listens there",
  ENOTFOUND: "the host is not known",
  EROFS: "the file system is read-only",
};

export function systemCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** Says in a few words what was thrown. */
export function describeError(error: unknown): string {
  const message = String((error as Error | undefined)?.message ?? error).trim();
  // V8 reserves 10 GB of addresses for each WebAssembly module, such as Parquet's decompressor.
  if (/^WebAssembly.*Out of memory/.test(message))
    return "ulimit -v leaves too little address space; raise it, or set NODE_OPTIONS=--disable-wasm-trap-handler";
  return SYSTEM_CAUSES[systemCode(error) ?? ""] ?? message;
}
