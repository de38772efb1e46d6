import { setMaxListeners } from "node:events";
import { range } from "d3-array";
import pLimit, { type LimitFunction } from "p-limit";
import type { Response, Responses } from "../grounding/pass.js";
import type { Sampling } from "../grounding/sampling.js";
import { closedError, GelatoError } from "../support/errors.js";
import { allEnded } from "../support/stopping.js";
import type { Backend, BackendRequest } from "./backend.js";

export interface Responder extends Pick<Backend, "hold" | "drawsItself"> {
  /** One call is asked for at most this many answers. */
  readonly answersAtOnce?: number;
  load?(signal: AbortSignal): Promise<void>;
  /** It may answer only the first of the seeds. It is then called again for the others. */
  answer(request: BackendRequest, signal: AbortSignal): Promise<Responses>;
}

/** Answers each request by a call of its own, a bounded number at a time. */
export class CallBackend implements Backend {
  ending: GelatoError | undefined;
  private readonly limit: LimitFunction;
  private readonly stop = new AbortController();
  private readonly unanswered = new Set<(error: unknown) => void>();
  private readonly waitingForRoom: (() => void)[] = [];

  constructor(
    private readonly responder: Responder,
    private readonly concurrency: number,
  ) {
    this.limit = pLimit(concurrency);
    setMaxListeners(0, this.stop.signal);
  }

  get drawsItself(): boolean | undefined {
    return this.responder.drawsItself;
  }

  async load(): Promise<void> {
    await this.responder.load?.(this.stop.signal).catch((error) => Promise.reject(this.ending ?? error));
  }

  hold(imageKey: string): () => void {
    return this.responder.hold(imageKey);
  }

  room(): Promise<undefined> {
    return new Promise((resolve) => {
      this.waitingForRoom.push(() => resolve(undefined));
      this.offerRoom();
    });
  }

  answer(request: BackendRequest): Promise<Responses> {
    const { sampling } = request;
    return sampling && sampling.seeds.length > 1 ? this.gather(request, sampling) : this.call(request);
  }

  private async gather(request: BackendRequest, sampling: Sampling): Promise<Responses> {
    const { seeds } = sampling;
    const gathered: Response[] = [];
    const part = (start: number, count: number): BackendRequest => ({
      ...request,
      sampling: { ...sampling, seeds: seeds.slice(start, start + count) },
      firstAnswer: (request.firstAnswer ?? 0) + start,
    });
    const most = this.responder.answersAtOnce ?? seeds.length;
    if (most >= seeds.length) gathered.push(...(await this.call(request)));
    // What one call left out is shared among calls no larger than that one turned out.
    const size = gathered.length || most;
    const starts = range(gathered.length, seeds.length, size);
    const rest = await allEnded(starts.map((start) => this.answer(part(start, size))));
    return gathered.concat(...rest) as Responses;
  }

  private call(request: BackendRequest): Promise<Responses> {
    return new Promise((resolve, reject) => {
      if (this.ending) return reject(this.ending);
      this.unanswered.add(reject);
      this.limit(() => this.responder.answer(request, this.stop.signal))
        .then(resolve, (error) => (error?.code === "ENDPOINT_UNUSABLE" ? this.end(error) : reject(error)))
        .finally(() => {
          this.unanswered.delete(reject);
          this.offerRoom();
        });
    });
  }

  /** Does not wait for calls that ignore their signal. */
  async close(): Promise<void> {
    this.end(closedError());
  }

  private end(reason: GelatoError): void {
    this.ending ??= reason;
    this.limit.clearQueue();
    for (const reject of this.unanswered) reject(this.ending);
    this.stop.abort();
    this.offerRoom();
  }

  private offerRoom(): void {
    if (!this.ending && this.unanswered.size >= this.concurrency) return;
    // They resume a turn later, or calls that answer at once would starve the event loop.
    for (const resolve of this.waitingForRoom.splice(0)) setImmediate(resolve);
  }
}

export function failedCall(cause: string): GelatoError {
  return new GelatoError("REQUEST_FAILED", cause);
}
