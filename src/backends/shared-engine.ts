import { closedError, type GelatoError } from "../support/errors.js";
import type { Notify } from "../support/watcher.js";
import type { Backend, BackendRequest, Placement } from "./backend.js";
import { EngineBackend, type RunWorkload } from "./engine.js";
import type { Host } from "./host.js";

/** Runs that come one after another share one load of a checkpoint, with room for the largest of them. */
export class SharedEngine {
  private engine: EngineBackend;
  private loading: Promise<unknown> | undefined;

  /** `storedDtype` is as for `adoptDtype`. Nothing is loaded until a run asks for that. */
  constructor(
    private readonly runs: readonly [RunWorkload, ...RunWorkload[]],
    private readonly storedDtype: string | undefined,
    private readonly host: Host,
    private readonly notify: Notify,
  ) {
    this.engine = this.create();
  }

  get dtype(): string {
    return this.engine.dtype;
  }

  /** Returns the backend of one of the runs. Closing it leaves the weights loaded. */
  async lend(run: RunWorkload): Promise<Backend> {
    // The run that made every replica give up should not take the others with it.
    if (this.engine.ending && this.engine.ending.code !== "ABORTED") {
      const spent = this.engine;
      [this.engine, this.loading] = [this.create(), undefined];
      await spent.close();
    }
    const { engine } = this;
    const load = (): Promise<unknown> => {
      this.loading ??= engine.load();
      return this.loading;
    };
    return new EngineLease(engine, run, load);
  }

  close(): Promise<void> {
    return this.engine.close();
  }

  private create(): EngineBackend {
    const [{ checkpoint, settings, inputLimits }, ...others] = this.runs;
    const engine = new EngineBackend(checkpoint, settings, this.host, inputLimits, this.notify);
    for (const other of others) engine.makeRoomFor(other);
    engine.adoptDtype(this.storedDtype);
    return engine;
  }
}

class EngineLease implements Backend {
  private closure: GelatoError | undefined;
  private readonly stop = new AbortController();

  constructor(
    private readonly engine: EngineBackend,
    private readonly run: RunWorkload,
    readonly load: Backend["load"],
  ) {}

  get dtype(): string {
    return this.engine.dtype;
  }

  get placement(): Placement {
    return this.engine.placement;
  }

  get ending(): GelatoError | undefined {
    return this.closure ?? this.engine.ending;
  }

  room(): ReturnType<Backend["room"]> {
    return this.engine.room();
  }

  hold(imageKey: string): () => void {
    return this.engine.hold(imageKey);
  }

  answer(request: BackendRequest): ReturnType<Backend["answer"]> {
    const { checkpoint, settings } = this.run;
    const maxNewTokens = Math.min(request.maxNewTokens ?? Number.POSITIVE_INFINITY, settings.maxNewTokens);
    return this.engine.answer({ ...request, maxNewTokens, signal: this.stop.signal }, checkpoint);
  }

  /** Withdraws its unanswered questions. */
  async close(): Promise<void> {
    this.closure ??= closedError();
    this.stop.abort();
  }
}
